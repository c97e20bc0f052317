"""Which harness sent a hook payload. Claude Code's fields tell nothing, as many copy them."""

import re
from collections.abc import Collection
from typing import Any

from threatmodel.runtimes.harness import Harness, harness
from threatmodel.traces.values import dig, name_of

_TRANSCRIPT = re.compile(r"(.+?)[/\\]\.([\w-]+)[/\\](?:projects|sessions|session-state|tmp)[/\\]")
_BY_FOLDER = {
    "claude": "claude-code",
    "codex": "codex",
    "cursor": "cursor",
    "gemini": "gemini-cli",
    "copilot": "copilot-cli",
}


def home_in(payload: dict[str, Any]) -> str | None:
    found = _TRANSCRIPT.match(str(payload.get("transcript_path")))
    return name_of(found[1]) if found else None


def sender_of(payload: dict[str, Any]) -> Harness | None:
    """The harness that a payload has a mark of. Raises ValueError if it is one that we lack."""
    event, tool = str(payload["hook_event_name"]), payload.get("tool_name")
    transcript, call_id = str(payload.get("transcript_path")), str(payload.get("tool_use_id"))
    has_path = dig(payload, "tool_input", "path") and not dig(payload, "tool_input", "file_path")
    marks = {
        "cursor": "cursor_version" in payload
        or (event[:1].islower() and "conversation_id" in payload),
        "gemini-cli": event in ("BeforeTool", "AfterTool"),
        "codex": "turn_id" in payload,
        "vscode-copilot": "__vscode-" in call_id or "copilot-chat" in transcript,
        "copilot-cli": "toolArgs" in payload
        or dig(payload, "tool_result", "result_type")
        or (tool in ("Read", "Write", "Edit") and has_path),
    }
    name = next((name for name, is_marked in marks.items() if is_marked), None)
    if name is None and (found := _TRANSCRIPT.match(transcript)):
        name = next((each for word, each in _BY_FOLDER.items() if word in found[2]), None)
        if name is None:
            raise ValueError(f"keeps its files in .{found[2]}")
    return harness(name) if name else None


def owner_of(tools: Collection[str]) -> Harness | None:
    """The harness whose own tools these are, for a session whose payloads have no other mark."""
    for each in map(harness, ("vscode-copilot", "claude-code", "cursor", "gemini-cli")):
        if (each.tools.keys() - {*each.common_names, "apply_patch"}).intersection(tools):
            return each
    return harness("claude-code") if all(name.startswith("mcp__") for name in tools) else None
