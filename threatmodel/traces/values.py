"""Taking arguments and names out of decoded JSON whose shape cannot be relied on."""

import ast
import json
from contextlib import suppress
from typing import Any
from warnings import catch_warnings, simplefilter

from threatmodel.core.json_text import decode_json
from threatmodel.traces.limits import MAX_NESTING, TOO_MANY_VALUES, has_too_many_values

# Python's parser needs hundreds of bytes for each character.
_LONGEST_PRINTOUT = 500_000


def decode_start(text: str) -> Any:
    """The values at the start of JSON that was cut off, or None if there are none."""
    from pydantic_core import from_json

    if has_too_many_values(text):
        return None
    try:
        return from_json(text, allow_partial="trailing-strings")
    except (ValueError, TypeError):
        return None


def object_in(recorded: Any) -> tuple[dict[str, Any] | None, bool]:
    """The object that was recorded as itself or as text, and whether that text was cut off."""
    if isinstance(recorded, str) and recorded.strip() and not has_too_many_values(recorded):
        try:
            recorded = _decode_text(recorded)
        except (ValueError, RecursionError):
            start = decode_start(recorded)
            return (start, True) if isinstance(start, dict) else (None, False)
    return (recorded if isinstance(recorded, dict) else None), False


def patch_or_arguments(recorded: Any) -> Any:
    """A tool that takes a patch is given bare text, and not an object."""
    is_patch = isinstance(recorded, str) and recorded.lstrip().startswith("*** ")
    return {"input": recorded} if is_patch else recorded


def _decode_text(text: str) -> Any:
    """JSON, or a dict as Python prints it, which is what pandas and LangChain write."""
    try:
        return decode_json(text)
    except json.JSONDecodeError:
        if text.lstrip().startswith("{'") and len(text) <= _LONGEST_PRINTOUT:
            with suppress(ValueError, SyntaxError, TypeError, MemoryError), catch_warnings():
                simplefilter("ignore")
                return ast.literal_eval(text.strip())
        raise


def encode_arguments(arguments: Any) -> str | None:
    """The JSON text of a call's arguments, which are an object or already its text."""
    if isinstance(arguments, str) and has_too_many_values(arguments):
        raise ValueError(f"the text of the arguments {TOO_MANY_VALUES}")
    try:
        if isinstance(arguments, str):
            arguments = _decode_text(arguments) if arguments.strip() else None
        if arguments is None:
            return None
        text = _encode(arguments)
    except json.JSONDecodeError:
        raise ValueError("the arguments are text that is not valid JSON") from None
    except TypeError:
        raise ValueError("the arguments have a name that is not text") from None
    except ValueError:
        raise ValueError("the arguments hold a number with too many digits") from None
    except RecursionError:
        raise _too_deep() from None
    if not isinstance(arguments, dict):
        raise ValueError("the arguments are not a JSON object")
    if text.count("{") + text.count("[") > MAX_NESTING and _nesting(arguments) > MAX_NESTING:
        raise _too_deep()
    return text


def _plain(value: Any) -> Any:
    """A DataFrame's cells can hold NumPy's numbers and arrays, and dates."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


_encode = json.JSONEncoder(default=_plain, check_circular=False).encode


def _too_deep() -> ValueError:
    return ValueError(f"the arguments are nested deeper than the limit of {MAX_NESTING} levels")


def _nesting(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [x for item in level for x in (item.values() if isinstance(item, dict) else item)]
    return depth


def dig(value: Any, *keys: str) -> Any:
    """The value under nested keys, or None where the shape is another."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def objects(value: Any) -> list[dict[str, Any]]:
    """The objects in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text_in(content: Any) -> str:
    """The text of a message or result, which is a string or a list of blocks."""
    if isinstance(content, str):
        return content
    return "".join(str(block.get("text", "")) for block in objects(content))


def name_of(value: Any) -> str | None:
    """A name or id as text that a table can hold, or None if it is neither text nor a number."""
    if isinstance(value, str):
        text = value if value.isascii() else value.encode(errors="backslashreplace").decode()
        return text or None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    # A column of whole numbers becomes 1.0, 2.0 in pandas once a cell is empty.
    return str(value).removesuffix(".0")
