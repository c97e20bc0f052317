"""Tool spans in the GenAI and OpenInference conventions. One trace may be in many files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from threatmodel.policy.languages.engine.names import engine_tool
from threatmodel.runtimes.harness import harness_named_in
from threatmodel.traces.batches import Call, Format
from threatmodel.traces.formats.otel_spans import Span, is_empty_export, is_export, spans_in
from threatmodel.traces.records import records
from threatmodel.traces.source import Source
from threatmodel.traces.turns import mark_turns
from threatmodel.traces.values import dig, name_of, object_in

_ARGUMENTS = (
    *("gen_ai.tool.call.arguments", "input.value", "gcp.vertex.agent.tool_call_args"),
    *("gen_ai.tool.arguments", "gen_ai.tool.input", "tool.arguments", "tool_arguments"),
    "ai.toolCall.args",
)
_OTHER_KINDS = (
    "traceloop.span.kind",
    "langsmith.span.kind",
    "langfuse.observation.type",
    "mlflow.spanType",
)
_LONGEST_ANCESTRY = 200


@dataclass(slots=True)
class _Node:
    """What is kept of a span: its place in the tree, and what its descendants inherit."""

    trace: str
    id: str
    parent: str | None
    session: str | None
    agent: str | None
    agent_id: str | None
    is_agent: bool
    call: Call | None
    end: int | None


def _read(sources: Sequence[Source]) -> Iterable[Call]:
    nodes: dict[tuple[str, str | None], _Node] = {}
    for source in sources:
        for line, record, _ in records(source):
            spans = list(spans_in(record))
            if not spans and not is_empty_export(record):
                source.skip("holds no spans that can be read.", line)
            for span in spans:
                node = _node(span, len(nodes), source, line)
                if not node.call and str(_named(span, *_OTHER_KINDS)).strip('"').lower() == "tool":
                    source.skip("has a tool's span in a convention that we do not read.", line)
                # A span that is exported twice is the same; two under one id are not.
                known = nodes.setdefault((node.trace, node.id), node)
                if node.call and not (known.call and _same(known.call, node.call)):
                    nodes[node.trace, f"{node.id} {len(nodes)}"] = node
    sessions = {node.trace: node.session for node in reversed(nodes.values()) if node.session}
    timed = [
        (node.call, node.call.time or 0, node.end or 0)
        for node in nodes.values()
        if node.call and _place(node.call, _ancestry(node, nodes), sessions.get(node.trace))
    ]
    # Without every start time, the order written is the best that there is.
    untimed = {call.session for call, start, _ in timed if not start}
    timed.sort(key=lambda each: 0 if each[0].session in untimed else each[1])
    mark_turns(each for each in timed if each[0].session not in untimed)
    return (call for call, _, _ in timed)


def _same(one: Call, other: Call) -> bool:
    return (one.tool, one.time) == (other.tool, other.time)


def _node(span: Span, number: int, source: Source, line: int) -> _Node:
    operation, kind = _named(span, "gen_ai.operation.name"), _named(span, "openinference.span.kind")
    is_tool = operation == "execute_tool" or str(kind).upper() == "TOOL"
    if not operation and not kind:
        is_named = _named(span, "gen_ai.tool.name", "ai.toolCall.name") is not None
        is_tool = is_named or str(span.name).startswith("execute_tool ")
    # Google's ADK adds a span that sums up calls made in parallel.
    is_tool &= not str(span.name).endswith(("(merged)", "(merged tools)"))
    return _Node(
        trace=span.trace or source.name,
        id=span.id or f"span {number}",
        parent=span.parent,
        session=_named(span, "gen_ai.conversation.id", "session.id"),
        agent=_named(span, "gen_ai.agent.name", "agent.name"),
        agent_id=_named(span, "gen_ai.agent.id"),
        is_agent=operation == "invoke_agent" or str(kind).upper() == "AGENT",
        call=_call(span, source, line) if is_tool else None,
        end=source.time(span.end, line) if is_tool else None,
    )


def _call(span: Span, source: Source, line: int) -> Call:
    service = _named(span, "service.name")
    arguments, cut = _arguments(span)
    return Call(
        source=source,
        line=line,
        session=None,
        service=service,
        project=_named(span, "process.working_directory"),
        harness=harness_named_in(f"{_named(span, 'gen_ai.harness.name')} {service} {span.scope}"),
        id=_named(span, "gen_ai.tool.call.id", "tool.id", "tool_call.id") or span.id,
        tool=_named(span, "gen_ai.tool.name", "tool.name", "ai.toolCall.name")
        or (span.name and span.name.removeprefix("execute_tool ")),
        args=arguments,
        args_cut=cut,
        ok=not span.has_failed,
        time=source.time(span.start, line),
    )


def _arguments(span: Span) -> tuple[dict[str, Any] | None, bool]:
    found = (object_in(_attribute(span, key)) for key in _ARGUMENTS)
    arguments, cut = next((each for each in found if each[0] is not None), (None, False))
    # One instrumentation puts the schema here and another the values.
    parameters = object_in(_attribute(span, "tool.parameters"))[0] or {}
    is_schema = "properties" in parameters or any(dig(each, "type") for each in parameters.values())
    if arguments is None:
        return (None if is_schema else parameters or None), False
    if isinstance(arguments.get("kwargs"), dict) and isinstance(arguments.get("args", []), list):
        positional, names = arguments.get("args", []), parameters.get("properties", parameters)
        named = dict(zip(names if isinstance(names, dict) else (), positional, strict=False))
        return named | arguments["kwargs"], cut or len(named) < len(positional)
    return arguments, cut


def _attribute(span: Span, key: str) -> Any:
    """Some stores nest attributes at their dots."""
    return span.attributes[key] if key in span.attributes else dig(span.attributes, *key.split("."))


def _named(span: Span, *keys: str) -> str | None:
    return next(filter(None, (name_of(_attribute(span, key)) for key in keys)), None)


def _ancestry(node: _Node, nodes: dict[tuple[str, str | None], _Node]) -> list[_Node]:
    """From the outermost span that we have down to this one."""
    line = {node.id: node}
    while len(line) < _LONGEST_ANCESTRY:
        parent = nodes.get((node.trace, node.parent))
        if parent is None or parent.id in line:
            break
        line[parent.id] = node = parent
    return list(reversed(line.values()))


def _place(call: Call, ancestry: list[_Node], trace_session: str | None) -> bool:
    """Give a call its session and agent, or say False if an outer span is the same call."""
    named = next((node.session for node in ancestry if node.session), trace_session)
    call.session = named = named or ancestry[0].trace
    caller: _Node | None = None
    for node in ancestry:
        # An agent that runs inside a tool call is a sub-agent, with a session of its own.
        if caller and (node.is_agent or (node.call and _delegates(caller))):
            call.parent_session, call.session = call.session, f"{named}/{caller.id}"
            caller = None
        if node.session and node.session != named:
            call.parent_session = call.parent_session or named
            call.session = named = node.session
        call.agent = node.agent or call.agent
        if node.call is call:
            break
        caller = node if node.call else caller
    # A harness that sends no span for the sub-agent names it on the call.
    child = ancestry[-1].agent_id
    if call.harness and not call.parent_session and child and child != named:
        call.parent_session, call.session = named, call.harness.sub_agent(named, child)
    return not (
        caller and caller.call and (caller.call.tool, caller.call.args) == (call.tool, call.args)
    )


def _delegates(node: _Node) -> bool:
    call = node.call
    return bool(call and call.harness and engine_tool(call.harness, str(call.tool)) == "task")


FORMAT = Format.of_calls("OpenTelemetry spans", is_export, _read)
