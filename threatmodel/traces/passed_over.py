"""A last check on what readers pass over, so that what is plainly a call is never lost quietly."""

import re
from collections.abc import Iterator
from typing import Any

from threatmodel.traces.values import name_of

_CALL = re.compile(r"(tool|function)[-_. ]?(use|call|invocation|request)s?$|^tool$", re.IGNORECASE)
_TOOL_NAMES = ("tool_name", "toolName", "tool")
_ARGUMENTS = ("input", "args", "arguments", "parameters", "tool_input", "toolArgs")
_IDS = ("call_id", "callID", "toolCallId", "tool_call_id", "tool_use_id", "toolUseID", "id")
_DEEPEST = 8


def plain_calls(value: Any, key: str = "", depth: int = 0) -> Iterator[str | None]:
    """The id, if it has one, of each thing in a record that anyone would take for a tool call."""
    if depth > _DEEPEST:
        return
    if isinstance(value, list):
        for item in value:
            yield from plain_calls(item, key, depth + 1)
    elif isinstance(value, dict) and _is_call(value, key):
        yield next(filter(None, (name_of(value.get(name)) for name in _IDS)), None)
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from plain_calls(inner, str(name), depth + 1)


def _is_call(value: dict[str, Any], key: str) -> bool:
    has_arguments = any(name in value for name in _ARGUMENTS)
    if has_arguments and any(isinstance(value.get(name), str) for name in _TOOL_NAMES):
        return True
    # A tool's definition has `parameters` too, and a description of the tool.
    if "description" in value and "parameters" in value:
        return False
    is_marked = any(_CALL.search(text) for text in (key, str(value.get("type"))))
    return is_marked and (has_arguments or any(name in value for name in ("function", *_IDS)))
