"""Pydantic AI's messages, as `all_messages_json()` and `new_messages_json()` give them."""

from typing import Any

from threatmodel.traces.formats.saved_messages import Message, message_format
from threatmodel.traces.values import objects

_ROLES = {"user-prompt": "user", "system-prompt": "system"}
# An interrupted or skipped call may have run, so it is not among these.
_FAILURES = ("failed", "denied", "retried")


def _messages_of(value: Any) -> list[Message] | None:
    if not isinstance(value, dict) or value.get("kind") not in ("request", "response"):
        return None
    parts = [part for part in objects(value.get("parts")) if "part_kind" in part]
    if not parts:
        return None
    time = value.get("timestamp") or parts[0].get("timestamp")
    shared = {"session": value.get("conversation_id"), "time": time}
    if value["kind"] == "response":
        content = list(filter(None, map(_block, parts)))
        return [{"role": "assistant", "content": content, "id": _id(time, content), **shared}]
    return [_request(part) | shared for part in parts]


def _request(part: dict[str, Any]) -> Message:
    content = list(filter(None, [_block(part)]))
    role = _ROLES.get(str(part["part_kind"]), "tool" if content else "system")
    return {"role": role, "content": content, "id": _id(part.get("timestamp"), content)}


def _id(time: Any, content: list[dict[str, Any]]) -> str | None:
    """Messages have no id, but their times are to the microsecond."""
    return f"{time} {[block['id'] for block in content]}" if time else None


def _block(part: dict[str, Any]) -> dict[str, Any] | None:
    kind, tool = str(part["part_kind"]), part.get("tool_name")
    call_id = part.get("tool_call_id")
    if kind.endswith("tool-call"):
        # A call with no arguments has null or empty text here.
        arguments = part.get("args") or ({} if "args" in part else None)
        call_type = "tool_use" if kind == "tool-call" else "server_tool_use"
        return {"type": call_type, "id": call_id, "name": tool, "input": arguments}
    if kind.endswith("tool-return") or (kind == "retry-prompt" and tool):
        has_failed = kind == "retry-prompt" or part.get("outcome") in _FAILURES
        result = part.get("content")
        return {"type": "tool_result", "id": call_id, "is_error": has_failed, "result": result}
    if kind == "user-prompt":
        return {"type": "text", "id": None, "text": part.get("content")}
    return None


FORMAT = message_format("Pydantic AI messages", _messages_of)
