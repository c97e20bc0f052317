import base64
import json

import pandas as pd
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


def test_records_that_cannot_be_read_are_counted(read):
    traces = read(span("1", tool("a")), {"resourceSpans": "x"}, {"resourceLogs": []})
    assert [each.location.line for each in traces.skipped] == [2]


@pytest.mark.parametrize(
    "attributes",
    [
        {"gen_ai.tool.name": "pay", "gen_ai.tool.args": '{"n": 1}'},
        {
            "traceloop.span.kind": "tool",
            "traceloop.entity.input": '{"inputs": {"n": 1}, "input_str": ""}',
        },
        {"mlflow.spanType": '"TOOL"', "mlflow.spanInputs": '{"n": 1}'},
    ],
)
def test_other_conventions(read, column, attributes):
    assert column(read(span("1", attributes, name="pay")), "tool", "args") == [("pay", {"n": 1})]


PART = {"type": "tool_call", "id": "1", "name": "t", "arguments": {"n": 1}}


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("gen_ai.tool.message", {"content": '{"n": 1}'}),
        (
            "gen_ai.client.inference.operation.details",
            {"gen_ai.input.messages": json.dumps([{"role": "tool", "parts": [PART]}])},
        ),
    ],
)
def test_arguments_in_events(read, column, name, attributes):
    events = [{"name": name, "attributes": attributes}]
    assert column(read(span("1", tool("t"), events=events)), "args") == [{"n": 1}]


@pytest.mark.parametrize("recorded_by", [0, 1])
@pytest.mark.parametrize("outer_name", ["get", "mcp__shop__get"])
def test_a_client_and_a_server_span_are_one_call(read, column, recorded_by, outer_name):
    sides = [tool(outer_name), tool("get", **{"mcp.method.name": "tools/call"})]
    sides[recorded_by]["input.value"] = '{"n": 1}'
    traces = read(span("2", sides[1], 2, 3, "1"), span("1", sides[0], 1, 4))
    assert column(traces, "tool", "args") == [(outer_name, {"n": 1})]


def test_a_tool_that_calls_itself_with_other_arguments_makes_two_calls(read):
    one, other = (tool("get", **{"input.value": f'{{"n": {n}}}'}) for n in (1, 2))
    assert len(read(span("1", one, 1, 4), span("2", other, 2, 3, "1"))) == 2


def test_a_call_that_is_run_again_after_approval_counts_once(read, column):
    pay = tool("pay", **{"tool.id": "c"})
    assert column(read(span("1", pay, 1, 2, status="ERROR"), span("2", pay, 5, 6)), "ok") == [True]


def test_an_agents_span_names_the_agent(read, column):
    agent = span("1", {"openinference.span.kind": "AGENT"}, name="buyer")
    assert column(read(agent, span("2", tool("a"), parent="1")), "agent") == ["buyer"]


@pytest.mark.parametrize(
    ("name", "outcome", "ok"),
    [
        ("execution", {"success": True}, True),
        ("execution", {"success": False, "error": "ShellError"}, True),
        ("execution", {"success": False, "error": "Error:ENOENT"}, False),
        ("blocked_on_user", {"decision": "reject"}, False),
    ],
)
def test_claude_codes_own_spans(read, column, name, outcome, ok):
    traces = read(
        span("1", {"tool_name": "Bash", "full_command": "ls"}, 1, name="claude_code.tool"),
        span("2", outcome, 2, parent="1", name=f"claude_code.tool.{name}"),
        span("3", {"tool_name": "Write", "file_path": "/a"}, 3, name="claude_code.tool"),
    )
    assert column(traces, "engine_tool", "args", "args_cut", "ok") == [
        ("bash", {"command": "ls"}, False, ok),
        ("write", {"filePath": "/a"}, True, True),
    ]


def asks(*names):
    calls = [{"id": name, "function": {"name": name, "arguments": '{"n": 1}'}} for name in names]
    return {"role": "assistant", "tool_calls": calls}


def model(number, sent, reply, **fields):
    messages = {"input.value": json.dumps({"messages": sent}), "output.value": json.dumps(reply)}
    attributes = {"openinference.span.kind": "LLM", **messages}
    return span(f"m{number}", attributes, number * 10, number * 10 + 2, **fields)


@pytest.mark.parametrize(
    "attributes",
    [
        {
            "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "t",
            "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": '{"n": 1}',
        },
        {
            "gen_ai.completion.0.tool_calls.0.name": "t",
            "gen_ai.completion.0.tool_calls.0.arguments": '{"n": 1}',
        },
        {"gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": [PART]}])},
        {"ai.response.toolCalls": '[{"toolCallId": "1", "toolName": "t", "input": {"n": 1}}]'},
    ],
)
def test_calls_are_read_from_a_models_span(read, column, attributes):
    assert column(read(span("1", attributes)), "tool", "args") == [("t", {"n": 1})]


def test_requests_in_traces_of_their_own_are_one_session(read, column):
    history = [asks("a", "b"), {"role": "tool", "tool_call_id": "b", "content": "Error: no"}]
    traces = read(model(1, [], history[0]), model(2, history, asks("c"), trace_id="cd"))
    assert column(traces, "session", "tool", "ok", "turn") == [
        (TRACE, "a", True, 1),
        (TRACE, "b", False, 1),
        (TRACE, "c", True, 2),
    ]


def test_calls_from_before_the_export_began_are_kept(read, column):
    assert column(read(model(1, [asks("a")], asks("b"))), "tool", "turn") == [("a", 1), ("b", 2)]


def test_a_request_completes_its_tools_span_and_stands_in_for_a_missing_one(read, column):
    traces = read(model(1, [], asks("a")), span("1", tool("a"), 15), model(2, [], asks("b")))
    assert column(traces, "tool", "args") == [("a", {"n": 1}), ("b", {"n": 1})]


def test_a_reply_that_two_libraries_traced_counts_once(read):
    assert len(read(model(1, [], asks("a")), model(1, [], asks("a")) | {"span_id": "x"})) == 1


def test_a_reply_that_was_cut_off_gives_cut_arguments(read, column):
    cut = json.dumps([{"role": "assistant", "parts": [PART | {"arguments": {"to": "ann"}}]}])[:-7]
    traces = read(span("1", {"gen_ai.output.messages": cut}))
    assert column(traces, "args", "args_cut") == [({"to": "an"}, True)]


def test_phoenixs_exports(read, column, tmp_path):
    attributes = {"session.id": "s", "tool.name": "pay", "input.value": '{"n": 1}'}
    fields = {"name": "x", "span_kind": "TOOL", "status_code": "ERROR"}
    served = fields | {"context": {"trace_id": TRACE, "span_id": "1"}, "attributes": attributes}
    row = fields | {f"attributes.{key}": value for key, value in attributes.items()}
    row |= {"context.span_id": "1", "start_time": pd.Timestamp(NOW, tz="UTC")}
    frame = pd.DataFrame([row]).set_index("context.span_id", drop=False)
    frame.to_parquet(tmp_path / "spans.parquet")
    frame.to_csv(tmp_path / "spans.csv")
    for traces in (
        read({"data": [served], "next_cursor": None}),
        read_traces(frame),
        read_traces(tmp_path / "spans.csv"),
        read_traces(tmp_path / "spans.parquet"),
        read(frame.to_json(orient="records", date_format="iso")),
        read(frame.to_json(date_format="iso")),
    ):
        assert column(traces, "session", "tool", "args", "ok") == [("s", "pay", {"n": 1}, False)]


def test_a_request_whose_name_is_not_text_is_skipped(read):
    traces = read(model(1, [], asks("a")), model(2, [], asks(["b"])))
    assert (len(traces), len(traces.skipped)) == (1, 1)
