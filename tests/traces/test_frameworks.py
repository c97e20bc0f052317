"""Agent frameworks, on what they really export of the synthetic task in tools/framework_traces."""

import gzip
import json
from pathlib import Path

import pytest

from threatmodel.core.errors import InputError
from threatmodel.traces.read import read_traces

EXPORTS = Path(__file__).parents[1] / "data/frameworks"
CALLS = [
    ("buyer", "read_page", {"url": "https://a.example"}, True),
    ("buyer", "read_page", {"url": "https://b.example"}, True),
    ("buyer", "pay", {"amount": 5}, False),
    ("buyer", "ask_researcher", {"input": "tyres"}, True),
    ("researcher", "search", {"query": "tyres"}, True),
    ("buyer", "transfer_to_mailer", {}, True),
    ("mailer", "send_email", {"to": "ann@shop.example"}, True),
]
# Each export's format, its session if it names one, and the calls that it cannot have.
EXPECTED = {
    "langchain-dumpd.json": ("LangChain messages", None, ["search"]),
    "langchain-model-dump.jsonl": ("LangChain messages", None, ["search"]),
    "langchain-printed.json": ("LangChain messages", None, ["search"]),
    "langchain-to-dict.json": ("LangChain messages", None, ["search"]),
    "langgraph-updates.jsonl": ("LangChain messages", None, ["search"]),
    "langgraph-history.json": ("LangChain messages", "order-7", ["search"]),
    "langgraph-langfuse-spans.jsonl": ("OpenTelemetry spans", "order-7", []),
    "langgraph-openinference-spans.jsonl": ("OpenTelemetry spans", "order-7", []),
    "langsmith-runs.jsonl": ("LangSmith runs", "order-7", []),
    "langfuse-observations.json": ("Langfuse observations", "order-7", []),
    "openai-agents-spans.jsonl": ("OpenAI Agents SDK spans", "order-7", []),
    "openai-agents-openinference-spans.jsonl": ("OpenTelemetry spans", None, []),
    "pydantic-ai-messages.jsonl": (
        "Pydantic AI messages",
        "order-7",
        ["search", "transfer_to_mailer"],
    ),
    "pydantic-ai-spans.jsonl": ("OpenTelemetry spans", "order-7", ["transfer_to_mailer"]),
}


def records(name):
    return list(
        map(json.loads, gzip.decompress((EXPORTS / f"{name}.gz").read_bytes()).splitlines())
    )


@pytest.mark.parametrize("name", EXPECTED)
def test_a_real_export_gives_each_call_once(column, name):
    title, session, absent = EXPECTED[name]
    traces = read_traces(EXPORTS / f"{name}.gz")
    assert (traces.files[0].format, traces.skipped, traces.warnings) == (title, (), ())
    found = column(traces, "agent", "tool", "args", "ok")
    has_agents = title != "Pydantic AI messages"
    # The two pages are read at once, so either may start first.
    assert [
        (agent, tool, args or {}, ok)
        for agent, tool, args, ok in sorted(found[:2], key=str) + found[2:]
    ] == [(agent if has_agents else None, *rest) for agent, *rest in CALLS if rest[0] not in absent]
    main = session or traces.calls["session"][0]
    for tool, own, parent in column(traces, "tool", "session", "parent_session"):
        assert (own == main, parent) == ((False, main) if tool == "search" else (True, None))
    turns = traces.calls.filter(session=main)["turn"].to_list()
    assert turns[2:] == list(range(turns[1] + 1, turns[-1] + 1))
    assert turns[0] == turns[1] or title.endswith("spans")


@pytest.mark.parametrize("name", [name for name in EXPECTED if "messages" not in EXPECTED[name][0]])
def test_spans_may_overlap_and_come_in_any_order(read, column, name):
    once = column(read(*records(name)), "session", "tool", "ok")
    assert column(read(*reversed(records(name) * 2)), "session", "tool", "ok") == once


def test_langsmiths_model_runs_alone_give_the_calls(read, column):
    runs = [run for run in records("langsmith-runs.jsonl") if run["run_type"] == "llm"]
    assert column(read({"runs": runs}), "agent", "tool", "args") == [call[:3] for call in CALLS]


def test_nested_runs_take_their_roots_thread_and_not_their_project(read, column):
    child = {"name": "pay", "run_type": "tool", "inputs": {"input": "{'n': 1}"}, "error": "no"}
    root = {"id": "r", "run_type": "chain", "inputs": {}, "session_id": "project"}
    root |= {"extra": {"metadata": {"thread_id": "t"}}, "child_runs": [child]}
    assert column(read(root), "session", "args", "ok") == [("t", {"n": 1}, False)]


def test_a_langfuse_trace_names_the_session_of_its_observations(read, column):
    pay = {
        "id": "1",
        "traceId": "t",
        "type": "TOOL",
        "name": "pay",
        "input": json.dumps('{"n": 1}'),
    }
    trace = {"id": "t", "timestamp": "2027-01-01T00:00:00Z", "sessionId": "s", "bookmarked": False}
    download = {"trace": trace | {"observations": [pay | {"input": None}]}, "observations": [pay]}
    for export in (download, trace | {"observations": [pay]}):
        assert column(read(export), "session", "args") == [("s", {"n": 1})]


def test_an_older_langfuse_has_calls_only_in_its_generations(read, column):
    calls = [{"id": "1", "function": {"name": "pay", "arguments": "{}"}}]
    reply = {"role": "assistant", "additional_kwargs": {"tool_calls": calls}}
    one = {"id": "1", "traceId": "t", "type": "GENERATION", "output": reply}
    traces = read(one, one | {"id": "2", "output": "Reply(tool_calls=[Call(name='send')])"})
    assert (column(traces, "tool"), len(traces.skipped)) == (["pay"], 1)


HUMAN = {"type": "human", "content": "Hello", "additional_kwargs": {}}


def ai(tool, **fields):
    return {
        "type": "ai",
        "content": "",
        "tool_calls": [{"id": "1", "name": tool, "args": {}}],
        **fields,
    }


def test_conversations_are_told_apart_and_their_repeats_dropped(read, column):
    traces = read([HUMAN, ai("a")], [HUMAN, ai("b")], [HUMAN, ai("a"), ai("c")])
    found = [(session[-1], tool) for session, tool in column(traces, "session", "tool")]
    assert found == [("1", "a"), ("1", "c"), ("2", "b")]


@pytest.mark.parametrize(("message_id", "is_copy"), [("run-0123456789abcdef", True), (None, False)])
def test_a_fork_is_known_by_ids_and_its_history_counts_once(read, column, message_id, is_copy):
    first = {"thread_id": "a", "messages": [HUMAN, ai("a", id=message_id)]}
    fork = {"thread_id": "b", "messages": [*first["messages"], ai("b")]}
    found = column(read(first, fork), "session", "tool", "copied")
    assert found == [("a", "a", False), ("b", "a", is_copy), ("b", "b", False)]


def test_messages_kept_as_text_in_a_column(read):
    rows = [{"id": 1, "messages": json.dumps(run)} for run in records("pydantic-ai-messages.jsonl")]
    assert len(read(*rows)) == 5


def test_metadata_that_langfuse_cut_off_spoils_nothing(read, column):
    metadata = {
        "attributes": '{"tool.name": "pay", "session.id": "or',
        "attributes.input.value": '{"to": "a',
    }
    one = {"id": "1", "traceId": "t", "type": "TOOL", "input": {"to": "ann"}, "metadata": metadata}
    assert column(read(one), "session", "tool", "args") == [("t", "pay", {"to": "ann"})]


def test_rows_of_a_chat_history_table(read, column):
    rows = [{"session_id": s, "message": json.dumps({"type": "ai", "data": ai(s)})} for s in "ab"]
    assert column(read(*rows), "session", "tool") == [("a", "a"), ("b", "b")]


def test_the_providers_copy_of_a_call_is_not_another_but_its_own_search_is(read, column):
    content = [
        {"type": "server_tool_use", "id": "0", "name": "web_search", "input": {}},
        {"type": "tool_use", "id": "1", "name": "a", "input": {}},
    ]
    assert column(read(ai("a", content=content)), "tool", "turn") == [("web_search", 1), ("a", 2)]


@pytest.mark.parametrize(
    "unread",
    [
        ai("b", type="AIMessageChunk", tool_call_chunks=[{"name": "b", "args": '{"to": "a'}]),
        {"messages": ["content='' x=<Odd.ONE: 1> tool_calls=[{'name': 'b'}]"]},
        {"event": {"tool_calls": [{"name": "b"}]}},
    ],
)
def test_calls_that_cannot_be_read_are_counted_as_skipped(read, unread):
    traces = read(ai("a"), unread)
    assert (len(traces), [each.location.line for each in traces.skipped]) == (1, [2])


def test_older_pydantic_ai_reports_failure_with_a_retry_prompt(read, column):
    call = {"tool_name": "pay", "tool_call_id": "1"}
    response = {
        "kind": "response",
        "parts": [call | {"part_kind": "tool-call", "args": '{"n": 1}'}],
    }
    request = {"kind": "request", "parts": [call | {"part_kind": "retry-prompt"}]}
    assert column(read([response, request]), "args", "ok") == [({"n": 1}, False)]


@pytest.mark.parametrize(
    "record",
    [{"type": "tool", "content": "x"}, {"kind": "request", "parts": [{}]}, {"run_type": "tool"}],
)
def test_a_common_word_is_no_evidence_of_a_format(read, record):
    with pytest.raises(InputError, match="is not a trace"):
        read(record)


@pytest.mark.parametrize(
    ("outputs", "calls"), [((None, "sent"), 1), (("sent", "sent"), 2), ((None, None), 2)]
)
def test_a_span_that_only_awaited_approval_is_not_another_call(read, outputs, calls):
    data = {"type": "function", "name": "send", "input": '{"to": "ann"}'}
    spans = [
        {
            "id": n,
            "trace_id": "t",
            "started_at": n,
            "ended_at": n,
            "span_data": data | {"output": output},
        }
        for n, output in enumerate(outputs, 1)
    ]
    assert len(read(*spans)) == calls
