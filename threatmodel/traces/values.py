"""Taking arguments and names out of decoded JSON whose shape cannot be relied on."""

import json
from typing import Any

from threatmodel.core.json_text import decode_json
from threatmodel.traces.limits import MAX_NESTING


def decode_start(text: str) -> Any:
    """The values at the start of JSON that was cut off, or None if there are none."""
    from pydantic_core import from_json

    try:
        return from_json(text, allow_partial="trailing-strings")
    except (ValueError, TypeError):
        return None


def arguments_from(recorded: Any) -> tuple[dict[str, Any] | None, bool]:
    """The arguments in an object or in its JSON text, and whether that text was cut off."""
    if isinstance(recorded, str) and recorded.strip():
        try:
            recorded = decode_json(recorded)
        except (ValueError, RecursionError):
            start = decode_start(recorded)
            return (start, True) if isinstance(start, dict) else (None, False)
    return (recorded if isinstance(recorded, dict) else None), False


def encode_arguments(arguments: Any) -> str | None:
    """The JSON text of a call's arguments, which are an object or already its text."""
    try:
        if isinstance(arguments, str):
            arguments = decode_json(arguments) if arguments.strip() else None
        if arguments is None:
            return None
        text = json.dumps(arguments, default=str)
    except json.JSONDecodeError:
        raise ValueError("the arguments are text that is not valid JSON") from None
    except ValueError:
        raise ValueError("the arguments hold a number with too many digits") from None
    except RecursionError:
        raise _too_deep() from None
    if not isinstance(arguments, dict):
        raise ValueError("the arguments are not a JSON object")
    if text.count("{") + text.count("[") > MAX_NESTING and _nesting(arguments) > MAX_NESTING:
        raise _too_deep()
    return text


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


def name_of(value: Any) -> str | None:
    """A name or id as text that a table can hold, or None if it is neither text nor a number."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode() or None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    # A column of whole numbers becomes 1.0, 2.0 in pandas once a cell is empty.
    return str(value).removesuffix(".0")
