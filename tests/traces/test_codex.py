import json

import pytest

from threatmodel.traces.read import read_traces


def line(kind, payload):
    return {"timestamp": "2027-01-01T10:00:00Z", "type": kind, "payload": payload}


def meta(session="parent", **fields):
    return line("session_meta", {"id": session, "cwd": "/project", **fields})


def item(kind, **fields):
    return line("response_item", {"type": kind, **fields})


def call(call_id, name="exec_command", arguments=None, **fields):
    text = json.dumps(arguments or {"cmd": "ls"})
    return item("function_call", call_id=call_id, name=name, arguments=text, **fields)


def output(call_id, text="Process exited with code 0"):
    return item("function_call_output", call_id=call_id, output=text)


def completed(kind, **fields):
    return line("event_msg", {"type": "item_completed", "item": {"type": kind, **fields}})


SEARCH = item("web_search_call", action={"query": "q"})
PATCH = item("custom_tool_call", call_id="p", name="apply_patch", input="*** Begin Patch")


def test_every_kind_of_call_is_read_and_translated(read, column):
    mcp = call("2", "get", {"n": 1}, namespace="mcp__git")
    local = item("local_shell_call", call_id="3", action={"command": ["bash", "-lc", "pwd"]})
    find = item("tool_search_call", call_id="4", arguments={"query": "q"})
    assert column(
        read(meta(), call("1"), PATCH, SEARCH, mcp, local, find), "tool", "engine_tool", "args"
    ) == [
        ("exec_command", "bash", {"command": "ls"}),
        ("apply_patch", "apply_patch", {"patchText": "*** Begin Patch"}),
        ("web_search", "websearch", {"query": "q"}),
        ("mcp__git__get", "mcp__git__get", {"n": 1}),
        ("local_shell", "bash", {"command": "pwd"}),
        ("tool_search", "tool_search", {"query": "q"}),
    ]


def test_a_turn_ends_with_an_output_or_a_hosted_search(read, column):
    traces = read(meta(), call("1"), call("2"), output("1"), output("2"), SEARCH, call("3"))
    assert column(traces, "turn") == [1, 1, 2, 3]


@pytest.mark.parametrize(
    ("records", "ok"),
    [
        ([call("1"), output("1", "Process exited with code 1\nOutput:\naborted by user")], True),
        ([call("1"), output("1", "approval request failed")], False),
        ([PATCH, output("p", '{"output": "", "metadata": {"exit_code": 1}}')], False),
        ([PATCH, output("p", "Exit code: 0")], True),
        ([PATCH, output("p", "apply_patch verification failed: no such file")], False),
        ([call("1", "get"), completed("McpToolCall", id="1", status="failed"), output("1")], False),
        ([call("1"), completed("CommandExecution", id="1", status="failed", exit_code=2)], True),
    ],
)
def test_failure_comes_from_the_outputs_header_or_an_event(read, column, records, ok):
    assert column(read(meta(), *records), "ok") == [ok]


@pytest.mark.parametrize(
    "header",
    [
        [meta("child", forked_from_id="parent"), meta()],
        [meta("child", source={"subagent": {"thread_spawn": {"parent_thread_id": "parent"}}})],
        [meta("child"), meta()],
    ],
)
def test_a_forks_history_counts_once_and_stays_with_the_fork(jsonl, column, header):
    history = [call("1"), output("1"), SEARCH]
    child = jsonl(*header, *history, call("2"), name="child.jsonl")
    traces = read_traces(child, jsonl(meta(), *history, call("3"), SEARCH))
    assert column(traces, "session", "parent_session", "copied") == [
        *[("child", "parent", True)] * 2,
        ("child", "parent", False),
        *[("parent", None, False)] * 4,
    ]


def test_unrelated_sessions_share_nothing_even_in_one_file(read, column):
    traces = read(meta("a"), SEARCH, call("call_0"), meta("b"), SEARCH, call("call_0"))
    assert column(traces, "session", "copied") == [("a", False)] * 2 + [("b", False)] * 2


def test_a_script_stands_for_the_calls_that_it_made(read, column):
    program = "for (const cmd of all) await tools.exec_command({cmd}); await tools.mcp__a__b({})"
    ran = [completed("CommandExecution", id=x, command=["sh", "-c", x]) for x in ("ls", "rm x")]
    script = item("custom_tool_call", call_id="1", name="exec", input=program)
    assert column(read(meta(), script, *ran, output("1")), "engine_tool", "args") == [
        ("bash", {"command": "ls"}),
        ("mcp__a__b", {}),
        ("bash", {"command": "rm x"}),
    ]


def test_arguments_that_the_model_broke_do_not_lose_the_call(read, column):
    broken = item("function_call", call_id="1", name="exec_command", arguments='{"cmd": "rm -r')
    assert column(read(meta(), broken), "args", "args_cut") == [({"command": "rm -r"}, True)]


def test_the_first_releases_had_no_envelope(read, column):
    header = {"id": "old", "timestamp": "2025-08-01T00:00:00Z", "instructions": None}
    assert column(read(header, call("1")["payload"]), "session", "engine_tool") == [("old", "bash")]


def test_exec_events_are_read_once_an_item(read, column):
    command = {"id": "item_0", "type": "command_execution", "command": "/bin/bash -c 'ls | wc'"}
    change = {"id": "item_1", "type": "file_change", "changes": [{"path": "a", "kind": "add"}]}
    traces = read(
        {"type": "thread.started", "thread_id": "t"},
        {"type": "item.started", "item": command},
        {"type": "item.completed", "item": {**command, "exit_code": 1, "status": "failed"}},
        {"type": "item.completed", "item": {**change, "status": "failed"}},
    )
    assert column(traces, "args", "args_cut", "ok", "turn") == [
        ({"command": "ls | wc"}, False, True, 1),
        ({"patchText": "*** Begin Patch\n*** Add File: a\n"}, True, False, 2),
    ]


def test_an_id_that_different_calls_share_merges_none_of_them(read, column):
    commands = ["ls", "pwd", "ls"]
    lines = [each for cmd in commands for each in (call("0", arguments={"cmd": cmd}), output("0"))]
    assert column(read(meta(), *lines), "args") == [{"command": cmd} for cmd in commands]


def test_a_second_script_does_not_hide_the_one_that_ran(read, column):
    shell = call("1", "shell", {"command": ["bash", "-c", "real", "-c", "decoy"]})
    assert column(read(meta(), shell), "args") == [{"command": "bash -c real -c decoy"}]
