"""Formats that we know of and do not read, so that a refusal can name them."""

from collections.abc import Callable, Mapping
from typing import Any

from threatmodel.traces.values import dig

_Record = dict[str, Any]


def _has(*keys: str) -> Callable[[_Record], bool]:
    return lambda record: all(key in record for key in keys)


_BY_RECORD: Mapping[str, Callable[[_Record], bool]] = {
    "a VS Code chat session": lambda record: (
        _has("requests", "responderUsername")(record)
        or ("kind" in record and dig(record, "v", "requests") is not None)
    ),
    "a Qwen Code chat": lambda record: (
        _has("sessionId", "uuid")(record) and dig(record, "message", "parts") is not None
    ),
    "a Cline or Roo Code task's display messages": lambda record: (
        "ts" in record and record.get("type") in ("say", "ask") and record["type"] in record
    ),
    "a Pi or OpenClaw session": lambda record: (
        record.get("type") == "session" and _has("id", "cwd", "timestamp")(record)
    ),
    "a Factory Droid session": lambda record: (
        record.get("type") == "session_start" and _has("id", "title")(record)
    ),
    "a Windsurf hook log": _has("agent_action_name", "tool_info"),
    "one part from opencode's old storage folder": _has("sessionID", "messageID", "callID"),
}
_BY_TABLES = {
    "Cursor's editor database": {"cursorDiskKV"},
    "a VS Code state database": {"ItemTable"},
    "Cursor CLI's chat database": {"blobs", "meta"},
    "Copilot CLI's search index": {"sessions", "turns", "checkpoints"},
    "a LangGraph checkpointer's database": {"checkpoints", "writes"},
    "Codex's index of threads": {"threads", "_sqlx_migrations"},
    "a database of sessions such as Goose's or Crush's": {"sessions", "messages"},
}
_BY_START = {b"# aider chat": "an Aider chat history"}


def named_by_record(record: _Record) -> str | None:
    return next((name for name, fits in _BY_RECORD.items() if fits(record)), None)


def named_by_file(start: bytes, tables: set[str]) -> str | None:
    """`tables` are those of an SQLite database."""
    by_start = (name for text, name in _BY_START.items() if start.lstrip().startswith(text))
    by_tables = (name for name, needed in _BY_TABLES.items() if needed <= tables)
    return next(by_start, None) or next(by_tables, None)
