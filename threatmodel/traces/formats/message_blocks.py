"""Calls and results among the blocks of a message, as each provider and SDK spells them."""

from typing import Any, NamedTuple

from threatmodel.traces.formats import response_items as items
from threatmodel.traces.texts import plain_text
from threatmodel.traces.values import dig, objects

# Bedrock and Gemini put the call under one of these keys, where others give it a type.
_CALL_KEYS = ("toolUse", "functionCall", "function_call")
_RESULT_KEYS = ("toolResult", "functionResponse", "function_response")
_CALL_TYPES = ("tool_use", "tool_call", "tool-call", "toolCall")
_RESULT_TYPES = ("tool_result", "tool_call_response", "tool-result", "tool-error")
_TEXT_TYPES = ("text", "input_text")
_RETURNED = ("content", "output", "result", "response")
_IDS = ("tool_use_id", "toolUseId", "tool_call_id", "toolCallId", "call_id", "id")


class Request(NamedTuple):
    id: Any
    tool: Any
    arguments: Any


def first_of(record: dict[str, Any], *keys: str) -> Any:
    return next((record[key] for key in keys if record.get(key) is not None), None)


def request_in(entry: dict[str, Any]) -> Request:
    """An entry of `tool_calls`, or a block that is known to be a call."""
    inner = first_of(entry, "function", "custom")
    function = inner if isinstance(inner, dict) else entry
    arguments = first_of(function, "arguments", "args", "input")
    if "custom" in entry:
        arguments = {"input": arguments}
    return Request(first_of(entry, *_IDS), first_of(function, "name", "toolName"), arguments)


def call_in(block: dict[str, Any]) -> Request | None:
    if isinstance(inner := first_of(block, *_CALL_KEYS), dict):
        return request_in(inner)
    if str(block.get("type")).endswith(_CALL_TYPES):
        return request_in(block)
    if is_item(block):
        return Request(first_of(block, *_IDS), *items.tool_and_arguments(block))
    return None


def is_item(block: dict[str, Any]) -> bool:
    """Whether a block is a call of OpenAI's Responses API."""
    return items.is_call(block) and not str(block["type"]).endswith(_CALL_TYPES)


def is_hosted(block: dict[str, Any]) -> bool:
    """Whether the provider ran the call itself, in mid-reply."""
    kind = str(block.get("type"))
    return (is_item(block) and items.is_hosted(block)) or kind.startswith("server_")


def result_in(block: dict[str, Any]) -> tuple[Any, bool, Any] | None:
    """The id of the call that a block answers, whether that call finished, and its result."""
    if isinstance(inner := first_of(block, *_RESULT_KEYS), dict):
        block = inner
    elif not str(block.get("type")).endswith(_RESULT_TYPES):
        return None
    has_failed = (
        first_of(block, "is_error", "isError") is True
        or block.get("status") == "error"
        or block.get("type") == "tool-error"
        or str(dig(block, "content", "type")).endswith("_error")
        or dig(block, "output", "type") in ("error-text", "error-json", "execution-denied")
    )
    return first_of(block, *_IDS), not has_failed, first_of(block, *_RETURNED)


def typed_in(message: dict[str, Any]) -> str | None:
    """The words in a user's message, without the results and documents that travel in it."""
    content = first_of(message, "content", "parts", "contents")
    if isinstance(content, str):
        return content
    texts = (each for each in objects(content) if each.get("type", "text") in _TEXT_TYPES)
    return plain_text([first_of(each, "text", "content") for each in texts])
