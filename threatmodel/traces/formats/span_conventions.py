"""What one span says, whichever convention names its attributes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from threatmodel.runtimes.harness import harness, harness_named_in
from threatmodel.traces.batches import Call
from threatmodel.traces.formats import span_messages
from threatmodel.traces.formats.otel_spans import Span
from threatmodel.traces.source import Source
from threatmodel.traces.values import dig, name_of, object_in, objects

_KINDS = (
    *("gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind", "span.type"),
    *("langsmith.span.kind", "langfuse.observation.type", "mlflow.spanType"),
)
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_CALL_IDS = ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id", "tool_use_id")
_ARGUMENTS = (
    *("gen_ai.tool.call.arguments", "input.value", "gcp.vertex.agent.tool_call_args"),
    *("gen_ai.tool.arguments", "gen_ai.tool.args", "gen_ai.tool.input", "tool.arguments"),
    *("tool_arguments", "ai.toolCall.args", "ai.toolCall.input", "langfuse.observation.input"),
    *("traceloop.entity.input", "mlflow.spanInputs", "gen_ai.prompt"),
    "event:gen_ai.tool.message.content",
)
_OUTPUTS = ("output.value", "langfuse.observation.output")
_RESULTS = (
    *("gen_ai.tool.call.result", *_OUTPUTS, "gcp.vertex.agent.tool_response", "tool_response"),
    *("gen_ai.tool.output", "gen_ai.tool.result", "tool.output", "tool.result", "new_context"),
    *("ai.toolCall.result", "ai.toolCall.output", "traceloop.entity.output", "mlflow.spanOutputs"),
    *("gen_ai.completion", "event:gen_ai.choice.message", "event:tool.output"),
)
_SESSIONS = (
    *("gen_ai.conversation.id", "session.id", "langfuse.session.id"),
    "traceloop.association.properties.session_id",
)
_METADATA = (
    *("metadata", "langfuse.observation.metadata", "langsmith.metadata", "ai.telemetry.metadata"),
    "traceloop.association.properties",
)
_MODEL_KINDS = {"llm", "chat", "chat_model", "generation", "generate_content", "text_completion"}
# Claude Code records only a call's main argument, under a name of its own.
_CLAUDE_ARGUMENTS = {
    "full_command": "command",
    "file_path": "file_path",
    "skill_name": "skill",
    "subagent_type": "subagent_type",
}


@dataclass(slots=True, eq=False)
class Step:
    """What is kept of a span: its place in the tree, and what its descendants inherit."""

    trace: str
    id: str
    parent: str | None
    start: int = 0
    end: int = 0
    session: str | None = None
    agent: str | None = None
    agent_id: str | None = None
    # The name of an agent's own span, which is all that some libraries record of it.
    agent_span: str | None = None
    call: Call | None = None
    has_output: bool = False
    is_mcp: bool = False
    # Claude Code puts a refusal or an error on a span inside the call's.
    fails_parent: bool = False
    # Of a model's span: the calls in its reply, and those in the messages that it was sent.
    requests: list[Call] = field(default_factory=list)
    history: list[Call] = field(default_factory=list)
    # What the user typed, from a model's span or that of a whole run.
    prompts: Sequence[str] = ()
    asked: int = 0


def step_of(span: Span, number: int, source: Source, line: int) -> Step:
    kinds = {name.strip('"').lower() for key in _KINDS if (name := span.named(key))}
    step = Step(
        trace=span.trace or source.name,
        id=span.id or f"span {number}",
        parent=span.parent,
        session=span.named(*_SESSIONS)
        or _metadata(span, "thread_id", "session_id", "conversation_id", "sessionId"),
        agent=span.named("gen_ai.agent.name", "agent.name") or _metadata(span, "lc_agent_name"),
        agent_id=span.named("gen_ai.agent.id", "agent_id"),
        is_mcp=span.named("mcp.method.name") == "tools/call",
        fails_parent=_is_claude_failure(span),
    )
    if kinds & {"agent", "invoke_agent"}:
        name = span.named("graph.node.id", "traceloop.entity.name") or span.name or ""
        step.agent_span = name.removeprefix("invoke_agent").strip()
    if _is_tool(span, kinds) or (step.is_mcp and span.named(*_TOOL_NAMES)):
        step.call = _call(span, source, line)
        step.has_output = span.get(*_OUTPUTS) is not None
    elif kinds & _MODEL_KINDS or span_messages.has_reply(span):
        step.history, step.requests = span_messages.calls_in(span, source, line)
    is_model = kinds & _MODEL_KINDS or step.requests
    if source.with_text and not step.call and (is_model or not span.parent):
        step.prompts = span_messages.prompts_in(span, is_root=not is_model)
        step.asked = source.time(span.start, line) or 0
    if calls := [step.call] if step.call else step.history + step.requests:
        step.start, step.end = (source.time(time, line) or 0 for time in (span.start, span.end))
        _add_origin(calls, span)
    return step


def hand_over(agent: str) -> str:
    """The tool by which the OpenAI Agents SDK hands a conversation to this agent."""
    return re.sub(r"[^a-z0-9_]", "_", f"transfer_to_{agent}".lower())


def _metadata(span: Span, *keys: str) -> str | None:
    """What an application adds to a span: one object, or an attribute for each of its keys."""
    whole = object_in(span.get("metadata"))[0] or {}
    apart = span.named(*(f"{prefix}.{key}" for key in keys for prefix in _METADATA))
    return (
        apart.strip('"') if apart else next(filter(None, map(name_of, map(whole.get, keys))), None)
    )


def _is_tool(span: Span, kinds: set[str]) -> bool:
    name = span.name or ""
    # Google's ADK adds a span that sums up calls made in parallel.
    if name.endswith(("(merged)", "(merged tools)")):
        return False
    if kinds & {"tool", "execute_tool"}:
        return True
    is_named = span.named("gen_ai.tool.name", "ai.toolCall.name") or name == "claude_code.tool"
    is_other = kinds & _MODEL_KINDS or span.named(
        "gen_ai.operation.name", "openinference.span.kind"
    )
    return not is_other and bool(is_named or name.startswith("execute_tool "))


def _is_claude_failure(span: Span) -> bool:
    if span.name == "claude_code.tool.blocked_on_user":
        return span.named("decision") == "reject"
    # A command that exits non-zero has finished.
    is_exit = str(span.get("error")).startswith(("Shell", "Exit code"))
    has_failed = str(span.get("success")).lower() == "false" and not is_exit
    return span.name == "claude_code.tool.execution" and has_failed


def _add_origin(calls: list[Call], span: Span) -> None:
    service = span.named("service.name")
    named = harness_named_in(f"{span.named('gen_ai.harness.name')} {service} {span.scope}")
    if span.name == "claude_code.tool":
        named = harness("claude-code")
    for call in calls:
        call.service, call.project = service, span.named("process.working_directory")
        call.harness = call.harness or named


def _call(span: Span, source: Source, line: int) -> Call:
    name = (span.name or "").removeprefix("execute_tool ")
    if name.startswith("handoff to "):
        name = hand_over(name.removeprefix("handoff to "))
    tool = span.named(*_TOOL_NAMES, "tool_name", "traceloop.entity.name") or name
    arguments, cut = _arguments(span)
    if arguments is None and span.name == "claude_code.tool":
        arguments, cut = _claude_arguments(span, tool)
    return Call(
        source=source,
        line=line,
        session=None,
        id=span.named(*_CALL_IDS) or _metadata(span, "tool_call_id", "lc_tool_call_id"),
        tool=tool,
        args=arguments,
        args_cut=cut,
        ok=not (span.has_failed or _returned_error(span)),
        result=source.text(span.get(*_RESULTS)) if source.with_text else None,
    )


def _returned_error(span: Span) -> bool:
    """LangChain can catch a tool's error, and end its span well with a message that says so."""
    output = object_in(span.get(*_OUTPUTS))[0] or {}
    output = objects([output.get("output"), output])[0]
    message = objects([output.get("data"), output.get("kwargs"), output])[0]
    statuses = span.get("gen_ai.tool.status"), "tool_call_id" in message and message.get("status")
    return "error" in statuses or span.get("langfuse.observation.level") == "ERROR"


def _arguments(span: Span) -> tuple[dict[str, Any] | None, bool]:
    found = (object_in(span.get(key)) for key in _ARGUMENTS)
    arguments, cut = min(found, key=lambda each: (each[0] is None, each[1]))
    # One instrumentation puts the schema here and another the values.
    parameters = object_in(span.get("tool.parameters"))[0] or {}
    is_schema = "properties" in parameters or any(dig(each, "type") for each in parameters.values())
    if arguments is None:
        in_event = span_messages.arguments_in_event(span)
        return in_event if in_event[0] is not None or is_schema else (parameters or None, False)
    # LangChain's tools may be given the model's whole request, or record their own call.
    if arguments.get("type") == "tool_call" and "args" in arguments:
        return object_in(arguments["args"])
    if "input_str" in arguments:
        return object_in(arguments.get("inputs") or arguments["input_str"])
    if isinstance(arguments.get("kwargs"), dict) and isinstance(arguments.get("args", []), list):
        positional, names = arguments.get("args", []), parameters.get("properties", parameters)
        named = dict(zip(names if isinstance(names, dict) else (), positional, strict=False))
        return named | arguments["kwargs"], cut or len(named) < len(positional)
    return arguments, cut


def _claude_arguments(span: Span, tool: str) -> tuple[dict[str, Any] | None, bool]:
    detailed = object_in(re.sub(r"^\[TOOL INPUT: .*\]", "", span.named("tool_input") or ""))
    if detailed[0] is not None:
        return detailed
    main = {name: value for key, name in _CLAUDE_ARGUMENTS.items() if (value := span.named(key))}
    return main or None, tool not in ("Bash", "Read")
