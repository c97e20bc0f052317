"""Reading only the fields that a reader uses. Most of a transcript is text that no rule sees.

A reader states its fields as a `Shape`. A line that fits is decoded straight into it, and the rest
of the line is stepped over. Any other record is read whole, and then fitted to the shape.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import inspect

from threatmodel.traces.limits import MAX_VALUES
from threatmodel.traces.records import Record, Strays, in_lines, plain_lines, records
from threatmodel.traces.source import Source
from threatmodel.traces.values import name_of

Name = Annotated[str, msgspec.Meta(min_length=1)] | None
"""What `name_of` gives."""
Unread = msgspec.Raw
"""A value that is seldom wanted. `value_of` decodes it."""
ABSENT = Unread(b"null")


class Shape(msgspec.Struct, gc=False):
    """A field whose value is of another type holds None. A `Literal` lists the usual names only."""

    whole: Any = msgspec.field(default=None, name="")
    """All of an object that was not of the usual kind."""


_Shaped = TypeVar("_Shaped", bound=Shape)


def shaped_records(
    source: Source, shape: type[_Shaped], is_usual: Callable[[_Shaped], object]
) -> Iterator[tuple[int, _Shaped]]:
    """`records`, each with its line. A usual one is surely of this format, and of a known kind."""
    decode, info = _decoder(shape)

    def fitted(found: Iterable[Record]) -> Iterator[tuple[int, _Shaped]]:
        return ((line, _fitted(value, info)) for line, value, _ in found)

    strays = Strays(source)
    with plain_lines(source) as lines:
        for number, line in enumerate(lines or (), 1):
            try:
                record = decode(line) if len(line) <= MAX_VALUES else None
            except (ValueError, RecursionError):
                record = None
            if record is not None and record.whole is None and is_usual(record):
                yield number, record
            else:
                yield from fitted(strays.without(in_lines([line], number, source)))
    if lines is None:
        yield from fitted(records(source))


def value_of(field: Unread) -> Any:
    """Bytes that are not UTF-8 are replaced, so that a result does not cost its whole record."""
    if not isinstance(field, Unread):
        return field
    try:
        return msgspec.json.decode(field)
    except ValueError:
        return json.loads(bytes(field).decode(errors="replace"), parse_int=str)
    except RecursionError:
        return None


@cache
def _decoder(shape: type[Shape]) -> tuple[Callable[[bytes], Any], inspect.Type]:
    return msgspec.json.Decoder(shape).decode, inspect.type_info(shape)


def _fitted(value: Any, info: inspect.Type) -> Any:
    match info:
        case inspect.AnyType() | inspect.RawType():
            return value
        case inspect.UnionType():
            fits = (_fitted(value, each) for each in info.types)
            return next((each for each in fits if each is not None), None)
        case inspect.LiteralType() | inspect.StrType(min_length=1):
            return name_of(value)
        case inspect.StrType() if isinstance(value, str):
            return value
        case inspect.StructType() if isinstance(value, dict):
            given = (field for field in info.fields if field.encode_name in value)
            fields = {each.name: _fitted(value[each.encode_name], each.type) for each in given}
            return info.cls(**fields | {"whole": value})
        case inspect.ListType() if isinstance(value, list):
            items = (_fitted(item, info.item_type) for item in value)
            return [item for item in items if item is not None]
    return None
