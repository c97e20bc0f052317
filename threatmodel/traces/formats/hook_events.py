"""One payload that a hook received."""

from typing import Any, NamedTuple

from threatmodel.runtimes.harness import harness
from threatmodel.traces.batches import Call
from threatmodel.traces.formats.claude_code import is_exit_code
from threatmodel.traces.formats.hook_senders import home_in, sender_of
from threatmodel.traces.formats.message_blocks import first_of
from threatmodel.traces.source import Source
from threatmodel.traces.values import dig, name_of, object_in, patch_or_arguments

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


_PROMPTS = {"userpromptsubmit", "beforesubmitprompt", "beforeagent"}
_RESULTS = (
    "tool_response",
    "tool_output",
    "toolResult",
    "result_json",
    "output",
    "content",
    "error",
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
        if isinstance(value, dict) and {"toolName", "toolArgs"} <= value.keys():
            return _respelled({**record, **value})
    return None


def _respelled(payload: dict[str, Any]) -> dict[str, Any]:
    """Copilot CLI's own payloads have other keys, and do not name their event."""
    outcome = dig(payload, "toolResult", "resultType")
    has_failed = "error" in payload or outcome not in (None, "success")
    after = "PostToolUseFailure" if has_failed else "PostToolUse"
    return payload | {
        "hook_event_name": after if has_failed or "toolResult" in payload else "PreToolUse",
        "session_id": payload.get("sessionId"),
        "tool_name": payload["toolName"],
        "tool_input": patch_or_arguments(payload["toolArgs"]),
    }


def session_in(payload: dict[str, Any], source: Source) -> str:
    return name_of(payload.get("conversation_id") or payload.get("session_id")) or source.name


def typed_in(payload: dict[str, Any]) -> Any:
    is_prompt = str(payload["hook_event_name"]).strip().lower() in _PROMPTS
    return payload.get("prompt") if is_prompt else None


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
        elif not tool:
            source.pass_over(payload, line)
        return None
    try:
        sender = sender_of(payload)
    except ValueError as error:
        source.skip(f"is from a harness that we do not know, which {error}.", line)
        return None
    session = session_in(payload, source)
    child = name_of(payload.get("agent_id"))
    roots = payload.get("workspace_roots")
    arguments, cut = object_in(arguments)
    top = name_of(roots[0]) if isinstance(roots, list) and roots else None
    cwd = name_of(payload.get("cwd")) or top
    call = Call(
        source=source,
        line=line,
        session=(sender or harness("claude-code")).sub_agent(session, child) if child else session,
        parent_session=session if child else None,
        project=top or cwd,
        cwd=cwd,
        top=top,
        home=home_in(payload),
        # Codex sends a mode too, but in Claude Code's words, which leave out its sandbox.
        permission_mode=None if "turn_id" in payload else name_of(payload.get("permission_mode")),
        harness=sender,
        id=name_of(payload.get("tool_use_id")),
        tool=name_of(tool),
        args=arguments,
        args_cut=cut,
        time=source.time(payload.get("timestamp"), line),
        ok=_has_finished(name, payload),
        result=source.text(first_of(payload, *_RESULTS)),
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
