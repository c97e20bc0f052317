"""One payload that a hook received, from Claude Code, Codex, Cursor or Gemini CLI."""

import re
from typing import Any, NamedTuple

from threatmodel.runtimes.harness import Harness, harness
from threatmodel.traces.batches import Call
from threatmodel.traces.formats.claude_code import is_exit_code
from threatmodel.traces.source import Source
from threatmodel.traces.values import dig, name_of, object_in

_BEFORE = {"pretooluse", "beforetool"}
_AFTER = {"posttooluse", "aftertool"}
_FAILED = {"posttoolusefailure", "permissiondenied"}
_ABOUT_A_CALL = {"permissionrequest", "notification"}
# Cursor fires these as well for the same call, with no id: the tool, and the telling argument.
_DEDICATED = {
    "beforeshellexecution": ("Shell", "command"),
    "aftershellexecution": ("Shell", "command"),
    "beforereadfile": ("Read", "file_path"),
    "afterfileedit": ("Write", "file_path"),
}
_DEDICATED_TO_MCP = {"beforemcpexecution", "aftermcpexecution"}
_HOME_OF_TRANSCRIPT = re.compile(
    r"(.+?)[/\\]\.(claude|codex|cursor|gemini)[/\\](projects|sessions|tmp)[/\\]"
)


class Event(NamedTuple):
    call: Call
    is_before: bool
    is_dedicated: bool

    @property
    def gist(self) -> tuple[str | None, str, str]:
        """What a dedicated event has in common with the general one for the same call."""
        tool = str(self.call.tool).removeprefix("MCP:")
        key = dict(_DEDICATED.values()).get(tool)
        return self.call.session, tool, str(dig(self.call.args, key) if key else "")


def payload_in(record: dict[str, Any]) -> dict[str, Any] | None:
    """A logging script may wrap the payload, say to add the time."""
    for value in (record, *record.values()):
        if isinstance(value, dict) and "hook_event_name" in value:
            return value if value is record else {**record, **value}
    return None


def event_in(payload: dict[str, Any], source: Source, line: int) -> Event | None:
    """The event, if it is about a tool call."""
    name = str(payload["hook_event_name"]).strip().lower()
    tool, arguments = payload.get("tool_name"), payload.get("tool_input")
    if name in _DEDICATED:
        tool, key = _DEDICATED[name]
        arguments = {key: payload.get(key)}
    elif name not in _BEFORE | _AFTER | _FAILED | _DEDICATED_TO_MCP:
        if tool and name not in _ABOUT_A_CALL:
            source.skip("is about a tool, in a hook event that we do not know.", line)
        return None
    sender = _sender(payload)
    session = name_of(payload.get("conversation_id") or payload.get("session_id")) or source.name
    child = name_of(payload.get("agent_id"))
    roots = payload.get("workspace_roots")
    arguments, cut = object_in(arguments)
    top = name_of(roots[0]) if isinstance(roots, list) and roots else None
    cwd = name_of(payload.get("cwd")) or top
    home = _HOME_OF_TRANSCRIPT.match(str(payload.get("transcript_path")))
    call = Call(
        source=source,
        line=line,
        session=sender.sub_agent(session, child) if child else session,
        parent_session=session if child else None,
        project=top or cwd,
        cwd=cwd,
        top=top,
        home=name_of(home[1]) if home else None,
        # Codex sends a mode too, but in Claude Code's words, which leave out its sandbox.
        permission_mode=None if sender.name == "codex" else name_of(payload.get("permission_mode")),
        harness=sender,
        id=name_of(payload.get("tool_use_id")),
        tool=name_of(tool),
        args=arguments,
        args_cut=cut,
        time=source.time(payload.get("timestamp"), line),
        ok=_has_finished(name, payload),
    )
    is_before = name in _BEFORE or name.startswith("before")
    return Event(call, is_before, name in _DEDICATED or name in _DEDICATED_TO_MCP)


def _has_finished(name: str, payload: dict[str, Any]) -> bool:
    if name in _FAILED:
        return is_exit_code(payload.get("error"))
    response = payload.get("tool_response")
    return not (
        dig(response, "isError") is True or (name == "aftertool" and dig(response, "error"))
    )


def _sender(payload: dict[str, Any]) -> Harness:
    name = str(payload["hook_event_name"])
    if "cursor_version" in payload or name[:1].islower():
        return harness("cursor")
    if name in ("BeforeTool", "AfterTool"):
        return harness("gemini-cli")
    return harness("codex" if "turn_id" in payload else "claude-code")
