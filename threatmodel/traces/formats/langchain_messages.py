"""LangChain's messages, alone or anywhere in a LangGraph state, checkpoint or stream."""

import re
from typing import Any

from threatmodel.traces.formats.saved_messages import Message, message_format
from threatmodel.traces.values import object_in, objects

_ROLES = {"ai": "assistant", "human": "user"} | {
    role: role for role in ("system", "tool", "function")
}
_OWN_FIELDS = ("additional_kwargs", "response_metadata", "tool_calls", "tool_call_id")
_KEPT = ("id", "name", "content", "tool_calls", "additional_kwargs", "tool_call_id", "status")
_PRINTED = re.compile(r"(?:\w+Message\w*\()?(content=['\"\[].*?)\)?", re.DOTALL)
_QUOTED_OR_FIELD = re.compile(r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|,? (\w++)=""")


def as_message(value: dict[str, Any]) -> Message | None:
    """From `dumpd`, `messages_to_dict` or `model_dump`, in Python or JavaScript."""
    kind, fields = value.get("type"), value
    if "lc" in value and isinstance(path := value.get("id"), list) and path:
        kind, fields = path[-1], value.get("kwargs") or {}
    elif isinstance(value.get("data"), dict):
        fields = value["data"]
    elif "role" in value or value.keys().isdisjoint(_OWN_FIELDS):
        return None
    role = _ROLES.get(str(kind).removesuffix("Chunk").removesuffix("Message").lower())
    if (
        not role
        or not isinstance(fields, dict)
        or fields.keys().isdisjoint(("content", *_OWN_FIELDS))
    ):
        return None
    message = {key: fields.get(key) for key in _KEPT} | {"role": role}
    if invalid := objects(fields.get("invalid_tool_calls")):
        message["tool_calls"] = objects(fields.get("tool_calls")) + invalid
    pieces = (object_in(piece.get("args")) for piece in objects(fields.get("tool_call_chunks")))
    if any(arguments is None or is_cut for arguments, is_cut in pieces):
        return _unread("holds a piece of a streamed call. Save whole messages.")
    return message


def _messages_of(value: Any) -> list[Message] | None:
    if isinstance(value, str):
        return _from_text(value)
    message = as_message(value) if isinstance(value, dict) else None
    return [message] if message else None


def _from_text(text: str) -> list[Message] | None:
    """`json.dump(..., default=str)` prints each message."""
    if printed := _PRINTED.fullmatch(text):
        as_keys = _QUOTED_OR_FIELD.sub(lambda m: f",'{m[1]}':" if m[1] else m[0], f" {printed[1]}")
        fields, is_cut = object_in(f"{{{as_keys[1:]}}}")
        if fields and not is_cut:
            kind = (
                "tool" if "tool_call_id" in fields else "ai" if "tool_calls" in fields else "human"
            )
            return _messages_of(fields | {"type": kind})
    if " tool_calls=[{" in text and (printed or "AIMessage(" in text):
        return [_unread("holds calls in printed messages that cannot be read. Save with dumpd.")]
    return None


def _unread(reason: str) -> Message:
    return {"role": "assistant", "unread": reason}


FORMAT = message_format("LangChain messages", _messages_of)
