"""The kinds of value that workspace files hold, each read as a person means it."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from difflib import get_close_matches
from typing import Annotated, Any, Literal, get_args

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic_core import core_schema

from threatmodel.core.errors import did_you_mean
from threatmodel.core.masking import mask
from threatmodel.core.words import shortened
from threatmodel.policy.commands.table import ANYTHING, MOST_WORDS

UNANSWERED = "unanswered"

_MOST_PARTS = 5
_COMMAND_WORD = re.compile(r"[^-*|,][^*|,]*(\|[^-*|,][^*|,]*){0,20}")
_NO_ANSWER = (UNANSWERED, "unknown", "?", "")
_YES = ("yes", "y", "x", "true", "on", "1", "\N{CHECK MARK}", "\N{HEAVY CHECK MARK}")
_NO = ("no", "n", "false", "off", "0")


@dataclass(frozen=True, eq=False)
class WrittenRules:
    """Rules written in place, kept as YAML nodes for the policy reader."""

    node: yaml.Node

    def copy_of_node(self) -> yaml.Node:
        """A tree with its aliases written out, so that it can stand anywhere in another file."""
        return _copied(self.node)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        """Pydantic's own `InstanceOf` would parse this file once for each model with rules."""
        return core_schema.is_instance_schema(cls)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, WrittenRules) and _content(self.node) == _content(other.node)

    def __hash__(self) -> int:
        return hash(_content(self.node))


def needs_quotes(text: str) -> bool:
    """Double quotes keep text on one line, and show that a curly quote in it is no typo."""
    return not text.isprintable() or "\u201c" in text


def _copied(node: yaml.Node) -> yaml.Node:
    if isinstance(node, yaml.MappingNode):
        return yaml.MappingNode(node.tag, [tuple(map(_copied, pair)) for pair in node.value])
    if isinstance(node, yaml.SequenceNode):
        return yaml.SequenceNode(node.tag, list(map(_copied, node.value)))
    return yaml.ScalarNode(node.tag, node.value, style='"' if needs_quotes(node.value) else None)


def _content(node: yaml.Node) -> object:
    if isinstance(node, yaml.MappingNode):
        return node.tag, tuple((_content(key), _content(value)) for key, value in node.value)
    if isinstance(node, yaml.SequenceNode):
        return node.tag, tuple(map(_content, node.value))
    return node.tag, node.value


@dataclass(frozen=True)
class KnownKeys:
    """Stands in for the value of an unknown key, so that its error can name the nearest one."""

    keys: tuple[str, ...]


class Entry(BaseModel):
    """A mapping with fixed keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _prepare(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return {} if data is None else cls.from_shorthand(data)
        fields = cls.__pydantic_fields__
        if data.keys() <= fields.keys():
            return data
        known = KnownKeys(tuple(fields))
        return {key: value if key in fields else known for key, value in data.items()}

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        """Expands a short form, such as a bare name, to the full mapping."""
        return value


def quoted(value: object) -> str:
    """A user's value, as a message shows it."""
    if value is None:
        return "nothing"
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list | tuple | WrittenRules):
        return "a list"
    return f"'{shortened(mask(str(value)), 60)}'"


def loosely(text: str) -> str:
    """The form in which `Dry run` and `dry_run` are the same."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", text).strip().lower())


def spellings(names: Collection[str]) -> dict[str, str]:
    """Each name, by its exact spelling and by its loose one. An exact spelling wins."""
    return {loosely(name): name for name in names} | {name: name for name in names}


def _word(value: Any, words: tuple[str, ...], blanks: tuple[str, ...] = ("",)) -> Any:
    if value is None or value in words:
        return value
    word = loosely(value).removesuffix(".") if isinstance(value, str) else None
    if word in words:
        return word
    if word in blanks:
        return None
    raise ValueError(
        f"{quoted(value)} is not a valid value.{did_you_mean((word or '')[:100], words)}"
    )


def one_of(choices: Any, *, may_be_unanswered: bool = False) -> BeforeValidator:
    """Reads one of a Literal's words, whatever its capitals and spacing."""
    words, blanks = get_args(choices), _NO_ANSWER if may_be_unanswered else ("",)
    return BeforeValidator(lambda value: _word(value, words, blanks))


def _answer(value: Any) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    word = loosely(value) if isinstance(value, str) else None
    if word in _NO_ANSWER:
        return None
    if word not in _YES + _NO:
        raise ValueError(f"{quoted(value)} is not a valid value. Expected yes or no.")
    return word in _YES


def _flag(value: Any) -> bool:
    answer = _answer(value)
    if answer is None:
        raise ValueError("Expected yes or no.")
    return answer


def _text(value: Any) -> Any:
    return (value.strip() or None) if isinstance(value, str) else value


def split_names(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, re.split(r"[,;\n]", text))))


def rejoined(parts: Sequence[str], is_known: Callable[[str], object]) -> list[str]:
    """Undoes `split_names` where it cut a known name, such as `quotes, orders`, in two."""
    names, start = [], 0
    while start < len(parts):
        ends = range(min(len(parts), start + _MOST_PARTS), start + 1, -1)
        joined = ((by.join(parts[start:end]), end) for end in ends for by in (", ", ",", "; "))
        name, start = next((j for j in joined if is_known(j[0])), (parts[start], start + 1))
        names.append(name)
    return names


def _names(value: Any) -> Any:
    """A list, or one name, or names with commas between them."""
    if value is None:
        return ()
    if isinstance(value, str):
        return split_names(value)
    return list(map(_text, value)) if isinstance(value, list | tuple) else value


def names_or_entries(value: Any) -> Any:
    return [value] if isinstance(value, dict) else _names(value)


def command_names(value: Any) -> Any:
    """Deeds of the table of commands, and programs with up to two subcommands."""
    names = _names(value)
    if not isinstance(names, list | tuple):
        return names
    return [_command_name(name) if isinstance(name, str) else name for name in names]


def _command_name(name: str) -> str:
    if deeds := get_close_matches(loosely(name), ANYTHING, 1, 0.9):
        return str(_word(name, tuple(deeds)))
    program, *rest = name.split()
    words = [program.rpartition("/")[2], *rest]
    if len(words) > MOST_WORDS or not all(map(_COMMAND_WORD.fullmatch, words)):
        raise ValueError(
            f"{quoted(name)} is no command's name. Write a program with up to two subcommands, "
            "such as 'gh issue view', with no option or star, or a deed such as 'brings_in'."
        )
    return " ".join(words)


def _stated_names(value: Any) -> Any:
    if value is None:
        raise ValueError("The list is missing. Write [] for an empty one, or remove the key.")
    return _names(value)


def _at_least_one(read: Callable[[Any], Any]) -> BeforeValidator:
    def read_some(value: Any) -> Any:
        if not (values := read(value)):
            raise ValueError("At least one value is needed.")
        return values

    return BeforeValidator(read_some)


def as_list(value: Any) -> Any:
    """A list, or its only item."""
    if value is None:
        return ()
    return value if isinstance(value, list | tuple) else [value]


def _names_or_unanswered(value: Any) -> Any:
    unanswered = value is None or (isinstance(value, str) and loosely(value) in _NO_ANSWER)
    return None if unanswered else _names(value)


def some_of(choices: Any) -> BeforeValidator:
    """Reads a list of a Literal's words. An empty list must be written as `[]`."""

    def read(value: Any) -> Any:
        names = _stated_names(value)
        if not isinstance(names, list | tuple):
            return names
        return [_word(name, get_args(choices)) for name in names]

    return BeforeValidator(read)


def read_day(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    with suppress(ValueError):
        return datetime.fromisoformat(value.strip()).date()
    from dateutil import parser

    # A part that is left out, or that could be the day or the month, makes the two readings differ.
    swap = not re.match(r"\s*\d{4}", value)
    try:
        (day,) = {
            parser.parse(value[:60], default=default, dayfirst=first, ignoretz=True).date()
            for default, first in ((datetime(2000, 1, 1), False), (datetime(2004, 3, 3), swap))
        }
    except (ValueError, OverflowError):
        raise ValueError(
            f"{quoted(value)} is not a date, or could be more than one. Write it as YYYY-MM-DD."
        ) from None
    return day


def _share(value: Any) -> float | None:
    if value is None:
        return None
    text = str(value).strip().replace(",", ".")
    with suppress(ValueError):
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 <= share <= 1:
            return share
    raise ValueError(f"{quoted(value)} is not a share. Write it as 20% or as 0.2.")


def _moment(value: Any) -> str | None:
    """A day stands for its start, and a time with no zone is in UTC."""
    if value is None:
        return None
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(str(value).strip())
        moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
        return moment.isoformat().replace("+00:00", "Z")
    raise ValueError(f"{quoted(value)} is not a time. Write it as 2027-01-31 or 2027-01-31T09:30Z.")


def _per_hundred(value: Any) -> float | None:
    if value is None:
        return None
    with suppress(ValueError):
        if 0 <= (number := float(str(value).strip().replace(",", "."))) <= 100:
            return number
    raise ValueError(f"{quoted(value)} is not a number from 0 to 100.")


def _count(value: Any) -> int | None:
    if value is None:
        return None
    if not re.fullmatch(r"\d{1,3}([ ,_]?\d{3}){0,4}", text := str(value).strip()):
        raise ValueError(f"{quoted(value)} is not a whole number.")
    return int(re.sub("[ ,_]", "", text))


def or_empty(value: Any) -> Any:
    return {} if value is None else value


Version = Annotated[Literal["1"], BeforeValidator(str)]
Text = Annotated[str | None, BeforeValidator(_text)]
Flag = Annotated[bool, BeforeValidator(_flag)]
Answer = Annotated[bool | None, BeforeValidator(_answer)]
"""Yes, no, or None for a question that was asked and not answered."""
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
StatedNames = Annotated[tuple[str, ...] | None, BeforeValidator(_stated_names)]
"""For a list that replaces another, where empty and absent differ."""
AskedNames = Annotated[tuple[str, ...] | None, BeforeValidator(_names_or_unanswered)]
Day = Annotated[date | None, BeforeValidator(read_day)]
Share = Annotated[float | None, BeforeValidator(_share)]
Moment = Annotated[str | None, BeforeValidator(_moment)]
PerHundred = Annotated[float | None, BeforeValidator(_per_hundred)]
Count = Annotated[int | None, BeforeValidator(_count)]
SomeNames = Annotated[tuple[str, ...], _at_least_one(_names)]
Globs = Annotated[tuple[str, ...], _at_least_one(as_list)]
