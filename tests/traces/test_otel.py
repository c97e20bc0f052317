import base64

import pytest

from threatmodel.traces.read import read_traces

TRACE = "ab" * 16
NOW = 1_800_000_000 * 10**9


def span(span_id, attributes, start=0, end=None, parent=None, **fields):
    times = {"start_time": NOW + start * 10**6, "end_time": NOW + (end or start) * 10**6}
    ids = {"trace_id": TRACE, "span_id": span_id, "parent_span_id": parent}
    return {"name": "span", **ids, **times, "attributes": attributes, **fields}


def tool(name, **more):
    return {"openinference.span.kind": "TOOL", "tool.name": name, **more}


def otlp(trace=TRACE, service="shop", arguments=None, **fields):
    attributes = {
        "gen_ai.operation.name": {"stringValue": "execute_tool"},
        "gen_ai.tool.name": {"stringValue": "Bash"},
        "gen_ai.tool.call.arguments": arguments or {"stringValue": '{"n": 25}'},
    }
    pairs = [{"key": key, "value": value} for key, value in attributes.items()]
    one = {"traceId": trace, "spanId": "1", "startTimeUnixNano": str(NOW), "attributes": pairs}
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": service}}]}
    return [{"resource": resource, "scopeSpans": [{"spans": [one | fields]}]}]


@pytest.mark.parametrize(
    "export",
    [
        {"resourceSpans": otlp()},
        [{"resourceSpans": otlp()}],
        {"batches": otlp()},
        {"resourceSpans": otlp(base64.b64encode(bytes.fromhex(TRACE)).decode())},
        {"resourceSpans": otlp() + otlp()},
        {
            "resourceSpans": otlp(
                arguments={"kvlistValue": {"values": [{"key": "n", "value": {"intValue": "25"}}]}}
            )
        },
    ],
)
def test_wrappers_and_encodings_mean_the_same(read, column, export):
    found = column(read(export), "session", "engine_tool", "args", "service")
    assert found == [(TRACE, "Bash", {"n": 25}, "shop")]


def test_the_console_exporters_spans_are_read(read, column):
    context = {"trace_id": f"0x{TRACE}", "span_id": "0x1"}
    printed = {
        "name": "x",
        "context": context,
        "attributes": tool("t"),
        "status": {"status_code": "ERROR"},
    }
    assert column(read(printed), "session", "ok") == [(TRACE, False)]


def test_a_known_harnesss_names_are_translated(read, column):
    assert column(read({"resourceSpans": otlp(service="claude-code")}), "engine_tool") == ["bash"]


@pytest.mark.parametrize(("code", "ok"), [(2, False), ("STATUS_CODE_ERROR", False), (1, True)])
def test_the_status_gives_failure(read, column, code, ok):
    assert column(read({"batches": otlp(status={"code": code})}), "ok") == [ok]


SCHEMA = '{"query": {"type": "string"}}'


@pytest.mark.parametrize(
    ("attributes", "arguments"),
    [
        ({}, None),
        ({"input.value": "__REDACTED__"}, None),
        ({"input.value": "{'a': True, 'b': None}"}, {"a": True, "b": None}),
        ({"input.value": '{"args": [], "kwargs": {"a": 1}}'}, {"a": 1}),
        (
            {"input.value": '{"args": ["q"], "kwargs": {}}', "tool.parameters": SCHEMA},
            {"query": "q"},
        ),
        ({"tool.parameters": SCHEMA}, None),
        ({"tool.parameters": '{"a": 1}'}, {"a": 1}),
        ({"gcp.vertex.agent.tool_call_args": '{"a": 1}'}, {"a": 1}),
    ],
)
def test_arguments_are_found_or_left_unrecorded(read, column, attributes, arguments):
    assert column(read(span("1", tool("t", **attributes))), "args") == [arguments]


def test_spans_are_sorted_by_start_and_those_that_overlap_share_a_turn(read, column):
    traces = read(
        span("3", tool("c"), 6, 7), span("2", tool("b"), 2, 3), span("1", tool("a"), 1, 5)
    )
    assert column(traces, "tool", "turn") == [("a", 1), ("b", 1), ("c", 2)]


def test_session_and_agent_come_from_an_ancestor_in_another_file(jsonl, column, tmp_path):
    jsonl(span("2", tool("a"), parent="1"), name="a.jsonl")
    jsonl(span("1", {"session.id": "s", "gen_ai.agent.name": "buyer"}), name="b.jsonl")
    assert column(read_traces(tmp_path), "session", "agent") == [("s", "buyer")]


def test_an_agent_inside_a_tool_call_is_a_sub_agent(read, column):
    agent = span("2", {"openinference.span.kind": "AGENT"}, 1, parent="1")
    traces = read(span("1", tool("delegate"), 0, 9), agent, span("3", tool("a"), 2, parent="2"))
    assert column(traces, "session", "parent_session") == [(TRACE, None), (f"{TRACE}/1", TRACE)]


def test_a_call_that_two_libraries_traced_counts_once(read):
    assert len(read(span("1", tool("a")), span("2", tool("a"), parent="1"))) == 1


def test_spans_that_are_their_own_ancestors_do_not_hang(read):
    assert len(read(span("1", tool("a"), parent="2"), span("2", tool("b"), parent="1"))) == 2


@pytest.mark.parametrize("name", ["gen_ai.tool.name", "ai.toolCall.name"])
def test_a_span_that_names_a_tool_needs_no_other_marker(read, column, name):
    assert column(read(span("1", {name: "pay"})), "tool") == ["pay"]


def test_tool_spans_and_records_that_cannot_be_read_are_counted(read):
    unknown = span("2", {"traceloop.span.kind": "tool"})
    traces = read(span("1", tool("a")), unknown, {"resourceSpans": "x"}, {"resourceLogs": []})
    assert [each.location.line for each in traces.skipped] == [2, 3]
