from itertools import count

from threatmodel.traces.read import read_traces

_numbers = count(1)


def record(kind, block, message=None, **fields):
    number = next(_numbers)
    return {
        "type": kind,
        "sessionId": "main",
        "uuid": f"u{number}",
        "cwd": "/project",
        "timestamp": f"2027-01-01T10:00:00.{number:03}Z",
        "message": {"id": message or f"m{number}", "content": [block]},
        **fields,
    }


def use(call_id, name="Bash", arguments=None, **fields):
    block = {"type": "tool_use", "id": call_id, "name": name, "input": arguments or {}}
    return record("assistant", block, **fields)


def result(call_id, failed=False, **fields):
    block = {"type": "tool_result", "tool_use_id": call_id, "is_error": failed, "content": "text"}
    return record("user", block, **fields)


def echo(inner, agent="a1"):
    data = {"type": "agent_progress", "agentId": agent, "message": inner}
    return {"type": "progress", "sessionId": "main", "uuid": f"p{next(_numbers)}", "data": data}


def test_names_are_translated_for_the_rules_and_stay_visible(read, column):
    traces = read(
        {"type": "summary", "leafUuid": "u"},
        use("1", "Write", {"file_path": "a", "content": "b"}),
        use("2", "mcp__git-hub__get-file", {"file_path": "a"}),
    )
    assert column(traces, "tool", "engine_tool", "args", "project") == [
        ("Write", "write", {"filePath": "a", "content": "b"}, "/project"),
        ("mcp__git-hub__get-file", "mcp__git-hub__get-file", {"file_path": "a"}, "/project"),
    ]


def test_lines_of_one_message_are_one_turn(read, column):
    traces = read(use("1", message="m"), result("1"), use("2", message="m"), use("3"))
    assert column(traces, "turn") == [1, 1, 2]


def test_a_failure_is_found_even_when_written_before_its_call(read, column):
    traces = read(result("1", failed=True), use("1"), use("2"), result("2"))
    assert column(traces, "ok") == [False, True]
    assert traces.warnings == ()


def test_calls_and_results_without_a_partner_are_pointed_out(read, column):
    traces = read(result("0"), use("1", "WebFetch"))
    assert column(traces, "ok") == [True]
    assert [w.check for w in traces.warnings] == ["result-without-call", "call-without-result"]


def test_repeated_lines_are_one_call_even_with_another_folder(read):
    call, answer = use("1"), result("1")
    traces = read(call, answer, call, answer, {**call, "cwd": "/elsewhere"})
    assert (len(traces), traces.warnings) == (1, ())


def test_an_id_that_another_message_reuses_is_another_call(read, column):
    traces = read(use("call_0"), result("call_0", failed=True), use("call_0"), result("call_0"))
    assert column(traces, "ok") == [False, True]


def test_a_sub_agent_is_its_own_session_and_its_echoes_count_once(jsonl, column, tmp_path):
    child = {"isSidechain": True, "agentId": "a1"}
    first, second = use("2", "WebFetch", **child), use("3", **child)
    answers = [result("2", **child), result("3", failed=True, **child)]
    jsonl(use("1", "Task"), echo(second), result("1"), name="main.jsonl")
    jsonl(first, second, *answers, name="main/subagents/agent-a1.jsonl")
    assert column(read_traces(tmp_path), "id", "session", "parent_session", "ok") == [
        ("1", "main", None, True),
        ("2", "main/agent-a1", "main", True),
        ("3", "main/agent-a1", "main", False),
    ]


def test_echoes_are_read_when_they_are_the_only_copy(read, column):
    traces = read(echo(use("1")), echo(result("1", failed=True)), echo(echo(use("2"), "a2")))
    assert column(traces, "session", "parent_session", "ok") == [
        ("main/agent-a1", "main", False),
        ("main/agent-a2", "main/agent-a1", True),
    ]


def test_sub_agents_without_ids_are_told_apart_by_their_chains(read, column):
    one, other = use("1", isSidechain=True), use("2", isSidechain=True)
    sessions = column(
        read(one, other, use("3", isSidechain=True, parentUuid=one["uuid"])), "session"
    )
    assert sessions[0] == sessions[2] != sessions[1]


def test_copied_history_counts_once_and_stays_in_the_session_that_copied_it(jsonl, column):
    history = [use("1", "WebFetch"), result("1")]
    copy = [{**line, "sessionId": "fork"} for line in history]
    fork = jsonl(*copy, use("2", sessionId="fork"), name="fork.jsonl")
    traces = read_traces(fork, jsonl(*history))
    assert column(traces, "session", "id", "copied") == [
        ("fork", "1", True),
        ("fork", "2", False),
        ("main", "1", False),
    ]
    assert (len(traces), len(read_traces(fork))) == (2, 2)


def test_history_that_kept_its_old_session_id_is_passed_on_too(read, column):
    call, answer = use("1", "WebFetch"), result("1", failed=True)
    traces = read(call, answer, use("2", sessionId="next", parentUuid=answer["uuid"]))
    assert column(traces, "session", "copied", "ok") == [
        ("main", False, False),
        ("next", True, False),
        ("next", False, True),
    ]


def test_a_command_that_exits_non_zero_has_finished_but_a_refused_one_has_not(read, column):
    answers = [result("1", failed=True), result("2", failed=True)]
    answers[0]["message"]["content"][0]["content"] = "Exit code 1\nboom"
    assert column(read(use("1"), use("2"), *answers), "ok") == [True, False]


def test_a_sub_agent_whose_calls_are_nowhere_is_pointed_out(read):
    task = use("1", "Task"), result("1", toolUseResult={"agentId": "a1", "totalToolUseCount": 1})
    assert [warning.check for warning in read(*task).warnings] == ["sub-agent-missing"]
    assert read(*task, echo(use("2")), echo(result("2"))).warnings == ()


def test_stream_json_output_is_read_like_a_transcript(read, column):
    lines = [use("1", "Task"), use("2", parent_tool_use_id="1")]
    lines = [{"session_id": line.pop("sessionId"), **line} for line in lines]
    assert column(read(*lines), "session", "parent_session") == [
        ("main", None),
        ("main/agent-1", "main"),
    ]


def test_a_transcript_and_a_hook_log_of_one_session_count_each_call_once(jsonl, column, tmp_path):
    hook = {"hook_event_name": "PreToolUse", "session_id": "main", "tool_name": "Bash"}
    jsonl(*({**hook, "tool_use_id": number} for number in "23"), name="hooks.jsonl")
    jsonl(use("1"), use("2"))
    assert column(read_traces(tmp_path), "id") == ["1", "2", "3"]


def test_odd_records_are_passed_over_and_a_nameless_call_is_counted_as_skipped(read):
    odd = [{"type": "user", "sessionId": "main", "message": m} for m in ("x", {"content": "x"})]
    traces = read(*odd, {"type": "new-kind"}, use("1", name=None), use("2"))
    assert len(traces) == 1
    assert [(p.location.line, p.message) for p in traces.skipped] == [
        (4, "the call names no tool.")
    ]


def test_a_message_of_the_model_that_cannot_be_read_is_counted(read):
    use = {"type": "tool_use", "id": "1", "name": "Bash", "input": {}}
    record = {"type": "assistant", "sessionId": "s"}
    traces = read(record | {"message": {"content": [use]}}, record | {"message": "damaged"})
    assert (len(traces), len(traces.skipped)) == (1, 1)
