import pytest

USER = {"role": "user", "content": "Go."}


def asks(*ids, name="get"):
    function = {"name": name, "arguments": '{"n": 1}'}
    return {"role": "assistant", "tool_calls": [{"id": x, "function": function} for x in ids]}


def answer(call_id, text="fine"):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def blocks(role, *content):
    return {"role": role, "content": list(content)}


def use(call_id, kind="tool_use", name="get"):
    return {"type": kind, "id": call_id, "name": name, "input": {"n": 1}}


def item(call_id):
    return {"type": "function_call", "call_id": call_id, "name": "get", "arguments": '{"n": 1}'}


CHAT = [USER, asks("1", "2"), answer("2", "Error: no"), answer("1"), asks("3"), answer("3")]
FAILED = {"type": "tool_result", "tool_use_id": "2", "is_error": True}
ANTHROPIC = [USER, blocks("assistant", use("1"), use("2")), blocks("user", FAILED)]
OUTPUT = {"type": "function_call_output", "call_id": "2", "output": "Error: no"}
SWE_ANSWER = {"role": "tool", "tool_call_ids": ["2"], "content": "Error: no"}


@pytest.mark.parametrize(
    "lines",
    [
        CHAT,
        [CHAT],
        [{"messages": CHAT}],
        [[{"traj": CHAT}]],
        [{"history": [USER, asks("1", "2"), SWE_ANSWER, asks("3")]}],
        [{"request": {"messages": CHAT[:4]}, "response": {"choices": [{"message": asks("3")}]}}],
        [{"messages": [*ANTHROPIC, blocks("assistant", use("3"))]}],
        [{"request": {"messages": ANTHROPIC}, "response": blocks("assistant", use("3"))}],
        [{"input": [USER, item("1"), item("2"), OUTPUT, item("3")]}],
        [{"messages": CHAT[:length]} for length in (1, 4, 6)],
        [{"messages": CHAT[:length]} for length in (6, 4)],
    ],
)
def test_every_api_and_wrapper_means_the_same(read, column, lines):
    traces = read(*lines)
    assert column(traces, "id", "ok", "turn") == [("1", True, 1), ("2", False, 1), ("3", True, 2)]
    assert column(traces, "tool", "args") == [("get", {"n": 1})] * 3


def test_a_reused_id_is_another_call_and_results_go_to_the_oldest(read, column):
    traces = read([USER, asks("1", "1"), answer("1", "Error: no"), answer("1")])
    assert column(traces, "ok") == [False, True]


@pytest.mark.parametrize("lines", [[[{"traj": CHAT}] * 2], [[CHAT, CHAT]], [CHAT, CHAT]])
def test_each_conversation_is_a_session(read, lines):
    assert read(*lines).calls["session"].n_unique() == 2


def test_a_request_that_was_retried_counts_once(read):
    assert len(read(*[{"messages": [USER, asks("call_" + "a1" * 12)]}] * 2)) == 1


def test_a_response_continues_the_session_of_the_one_before(read):
    first = {"id": "r1", "output": [item("1")]}
    traces = read(first, {"id": "r2", "previous_response_id": "r1", "output": [item("2")]})
    assert (len(traces), traces.calls["session"].n_unique()) == (2, 1)


def test_a_page_about_errors_is_no_failure(read, column):
    assert column(read([asks("1"), answer("1", "Error handling, a guide")]), "ok") == [True]


def test_the_model_reads_a_hosted_tools_result_before_its_next_call(read, column):
    traces = read([blocks("assistant", use("1", "server_tool_use", "web_fetch"), use("2"))])
    assert column(traces, "engine_tool", "turn") == [("webfetch", 1), ("get", 2)]


def test_names_are_translated_only_where_the_prompt_names_a_harness(read, column):
    messages = [USER, asks("1", name="Bash")]
    assert column(read({"messages": messages}), "engine_tool") == ["Bash"]
    named = read({"system": "You are Claude Code.", "messages": messages})
    assert column(named, "engine_tool") == ["bash"]


def test_a_call_in_another_apis_shape_is_counted_as_skipped(read):
    other = blocks("assistant", {"type": "tool-get", "toolCallId": "2"})
    traces = read({"messages": [USER, asks("1"), answer("1"), other]})
    assert (len(traces), len(traces.skipped)) == (1, 1)


def test_sessions_that_begin_alike_stay_apart_if_they_are_named(read, column):
    short = [USER, asks("1"), answer("1")]
    traces = read(
        {"session_id": "a", "messages": short}, {"session_id": "b", "messages": [*short, asks("2")]}
    )
    assert column(traces, "session") == ["a", "b", "b"]


@pytest.mark.parametrize(
    ("call", "result"),
    [
        (
            {"toolUse": {"toolUseId": "2", "name": "get", "input": {"n": 1}}},
            {"toolResult": {"toolUseId": "2", "status": "error"}},
        ),
        (
            {"type": "tool-call", "toolCallId": "2", "toolName": "get", "input": {"n": 1}},
            {"type": "tool-result", "toolCallId": "2", "output": {"type": "error-text"}},
        ),
    ],
)
def test_the_blocks_of_bedrock_and_the_ai_sdk_are_read(read, column, call, result):
    traces = read({"messages": [USER, blocks("assistant", call), blocks("tool", result)]})
    assert column(traces, "tool", "args", "ok") == [("get", {"n": 1}, False)]
