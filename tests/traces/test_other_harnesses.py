"""Copilot, Cursor and opencode 2, and what happens to a format that we do not read."""

import json
import sqlite3
from contextlib import closing

import pytest

from threatmodel.core.errors import InputError
from threatmodel.traces.read import read_traces


def event(kind, agent=None, **data):
    return {"type": kind, "data": data, "agentId": agent}


def test_copilot_keeps_turns_failures_and_sub_agents(read, column):
    def request(call_id, name, arguments):
        return {"toolCallId": call_id, "name": name, "arguments": arguments}

    both = [request("1", "view", {"path": "a"}), request("2", "bash", {"command": "rm a"})]
    denial = {"message": "Permission to run this tool was denied due to the following rules: x"}
    traces = read(
        event("session.start", sessionId="s", context={"cwd": "/p/a", "gitRoot": "/p"}),
        event("assistant.message", toolRequests=both),
        event("tool.execution_start", toolCallId="1", toolName="view", arguments={"path": "a"}),
        event("tool.execution_complete", toolCallId="2", success=False, error=denial),
        event("assistant.message", toolRequests=[request("3", "apply_patch", "*** Begin Patch")]),
        event("tool.execution_start", "x", toolCallId="1", toolName="web_fetch", arguments={}),
    )
    assert column(traces, "session", "engine_tool", "args", "turn", "ok", "recorded_effect") == [
        ("s", "read", {"filePath": "a"}, 1, True, None),
        ("s", "bash", {"command": "rm a"}, 1, False, "deny"),
        ("s", "apply_patch", {"patchText": "*** Begin Patch"}, 2, True, None),
        ("s/agent-x", "webfetch", {}, 1, True, None),
    ]
    assert set(column(traces, "cwd", "top")) == {("/p/a", "/p")}


def test_copilots_printed_events_name_their_session_last(read, column):
    start = event("tool.execution_start", toolCallId="1", toolName="bash")
    assert column(read(start, {"type": "result", "sessionId": "s"}), "session") == ["s"]


def hook(tool, arguments, **more):
    payload = {"hook_event_name": "PostToolUse", "session_id": "s", "tool_name": tool}
    return payload | {"tool_input": arguments} | more


@pytest.mark.parametrize(
    ("payloads", "sender", "last"),
    [
        ([hook("run_in_terminal", {}), hook("read_file", {})], "vscode-copilot", ("read", {})),
        (
            [hook("Bash", {}), hook("Read", {"path": "a"})],
            "copilot-cli",
            ("read", {"filePath": "a"}),
        ),
        (
            [{"toolName": "view", "toolArgs": '{"path": "a"}'}],
            "copilot-cli",
            ("read", {"filePath": "a"}),
        ),
        ([hook("Bash", {}), hook("TaskList", {})], "claude-code", ("TaskList", {})),
        (
            [hook("TaskList", {}, transcript_path="/h/.claude/projects/a")],
            "claude-code",
            ("TaskList", {}),
        ),
    ],
)
def test_a_hooks_sender_is_told_by_its_marks(read, column, payloads, sender, last):
    traces = read(*payloads)
    assert set(column(traces, "harness")) == {sender}
    assert column(traces, "engine_tool", "args")[-1] == last


def test_an_unknown_sender_is_not_taken_for_claude_code(read):
    traces = read(
        hook("Bash", {}),
        hook("run_command", {}, session_id="other"),
        hook("Read", {}, session_id="third", transcript_path="/h/.factory/sessions/a.jsonl"),
    )
    assert (len(traces), [each.location.line for each in traces.skipped]) == (1, [2, 3])


def test_what_rules_cannot_see_in_vs_codes_arguments_is_not_certain(read, column):
    traces = read(
        hook("multi_replace_string_in_file", {"replacements": [{"filePath": ".env"}]}),
        hook("fetch_webpage", {"urls": ["https://a.test/x", "https://b.test"]}),
        hook("fetch_webpage", {"urls": ["https://a.test/x"]}),
    )
    assert column(traces, "args_cut") == [True, True, False]
    assert column(traces, "args")[2]["url"] == "https://a.test/x"


def test_cursors_events(read, column):
    def step(subtype, call_id, **call):
        fields = {"subtype": subtype, "call_id": call_id, "session_id": "s", "tool_call": call}
        return {"type": "tool_call", **fields}

    mcp = {"args": {"name": "shop-refund", "toolName": "refund", "args": {"order": 7}}}
    traces = read(
        {"type": "system", "subtype": "init", "session_id": "s", "cwd": "/p"},
        {"type": "user", "message": {"content": [{"type": "text"}]}, "session_id": "s"},
        step("started", "1", readToolCall={"args": {"path": "a"}}),
        step("started", "2", shellToolCall={"args": {"command": "false"}}),
        step("completed", "2", shellToolCall={"result": {"failure": {"exitCode": 1}}}),
        step("completed", "1", readToolCall={"result": {"error": {}}}),
        step("started", "3", mcpToolCall=mcp),
    )
    assert column(traces, "engine_tool", "args", "ok", "turn") == [
        ("read", {"filePath": "a"}, False, 1),
        ("bash", {"command": "false"}, True, 1),
        ("MCP:refund", {"order": 7}, True, 2),
    ]


def test_cursors_transcripts(jsonl, tmp_path, column):
    def use(name, given):
        block = {"type": "tool_use", "name": name, "input": given}
        return {"role": "assistant", "message": {"content": [block]}}

    mcp = use("CallMcpTool", {"server": "shop", "toolName": "refund", "arguments": {"order": 7}})
    jsonl(mcp, {"type": "turn_ended"}, name="shop/agent-transcripts/c/c.jsonl")
    jsonl(use("StrReplace", {"path": "a"}), name="shop/agent-transcripts/c/subagents/d.jsonl")
    assert column(read_traces(tmp_path), "session", "parent_session", "engine_tool", "args") == [
        ("c", None, "MCP:refund", {"order": 7}),
        ("d", "c", "edit", {"filePath": "a"}),
    ]


def part(call_id, name, time, **given):
    state = {"status": "completed", "input": given}
    return {"type": "tool", "id": call_id, "name": name, "state": state, "time": {"created": time}}


def test_an_upgraded_opencode_database_gives_each_call_once(tmp_path, column):
    then = 1_800_000_000_000
    old = {"type": "tool", "callID": "1", "tool": "bash", "state": {"time": {"start": then}}}
    later = part("2", "write", then + 9, path="a")
    messages = [
        ("moved", 2, later),
        ("moved", 1, part("1", "shell", then)),
        ("fork", 2, later),
        ("fork", 3, part("3", "shell", then + 30, command="ls")),
    ]
    with closing(sqlite3.connect(tmp_path / "opencode.db")) as database, database:
        database.executescript(
            f"""CREATE TABLE session (id); CREATE TABLE message (id, time_created, data);
            CREATE TABLE part (id, session_id, message_id, time_created, data);
            CREATE TABLE session_v2 (id, time_created);
            CREATE TABLE session_message (id, session_id, seq, data);
            INSERT INTO session_v2 VALUES ('moved', {then}), ('fork', {then + 20});"""
        )
        for session in ("frozen", "moved"):
            row = session, session, json.dumps(old)
            database.execute("INSERT INTO part VALUES (?, ?, 'm', 0, ?)", row)
        for session, number, content in messages:
            row = f"m{number}", session, number, json.dumps({"content": [content]})
            database.execute("INSERT INTO session_message VALUES (?, ?, ?, ?)", row)
    assert column(read_traces(tmp_path), "session", "harness", "engine_tool", "args", "copied") == [
        ("frozen", "opencode", "bash", None, False),
        ("moved", "opencode", "bash", None, False),
        ("fork", "opencode-2", "write", {"filePath": "a"}, True),
        ("fork", "opencode-2", "bash", {"command": "ls"}, False),
        ("moved", "opencode-2", "write", {"filePath": "a"}, False),
    ]


def test_opencode_2s_export(read, column):
    message = {"type": "assistant", "id": "m", "time": {}, "content": [part("1", "shell", None)]}
    assert column(read({"info": {"id": "s"}, "messages": [message]}), "engine_tool") == ["bash"]


def claude(message, *blocks):
    return {"type": "assistant", "sessionId": "s", "message": {"id": message, "content": blocks}}


def use(call_id, name="Bash"):
    return {"type": "tool_use", "id": call_id, "name": name, "input": {}}


def test_a_call_repeated_under_a_new_message_id_counts_once(read, column):
    second = use("2", "run_shell_command")
    traces = read(claude("a", use("1")), claude("b", use("1"), second), claude("c", second))
    assert column(traces, "id", "engine_tool", "turn") == [("1", "bash", 1), ("2", "bash", 1)]


def test_a_call_in_a_new_shape_is_skipped_unless_it_echoes_one_that_was_read(read):
    traces = read(
        claude("a", use("1")),
        {"type": "stream_event", "event": {"content_block": use("1")}},
        {"type": "brand-new", "sessionId": "s", "step": use("2")},
        claude("b", {"type": "toolCall", "name": "Bash", "arguments": {}}),
    )
    assert (len(traces), [each.location.line for each in traces.skipped]) == (1, [3, 4])


def test_a_file_of_which_no_call_was_read_is_searched(jsonl, tmp_path):
    jsonl(claude("a", use("1")), name="a.jsonl")
    jsonl(claude("a", use("1")), name="copy.jsonl")
    jsonl(claude("b", {"type": "text"}), name="talk.jsonl")
    jsonl(claude("c", {"type": "text"}) | {"tool_calls": [use("9")]}, name="new.jsonl")
    (problem,) = read_traces(tmp_path).skipped
    assert problem.location.file.endswith("new.jsonl")


def test_a_harnesss_own_bookkeeping_is_no_unreadable_trace(jsonl, tmp_path):
    jsonl(claude("a", use("1")), name="s.jsonl")
    jsonl({"agentType": "x"}, name="s/subagents/agent-1.meta.json")
    jsonl({"type": "started"}, name="s/subagents/workflows/w/journal.jsonl")
    jsonl("id: 1", name=f"session-state/{'0' * 36}/workspace.yaml")
    jsonl({"type": "started"}, name="journal.jsonl")
    assert [each.location.file for each in read_traces(tmp_path).skipped] == [
        str(tmp_path / "journal.jsonl")
    ]


@pytest.mark.parametrize(
    ("record", "name"),
    [
        ({"requests": [], "responderUsername": "x"}, "VS Code chat"),
        ({"type": "user", "sessionId": "s", "uuid": "u", "message": {"parts": []}}, "Qwen Code"),
        ("# aider chat started at noon", "Aider"),
    ],
)
def test_a_format_that_we_know_of_is_refused_by_name(read, record, name):
    with pytest.raises(InputError, match=f"{name}.*which we do not read"):
        read(record)


def test_a_database_that_we_know_of_is_refused_by_name(tmp_path):
    with closing(sqlite3.connect(tmp_path / "state.vscdb")) as database:
        database.executescript("CREATE TABLE ItemTable (a); CREATE TABLE cursorDiskKV (a)")
    with pytest.raises(InputError, match="Cursor's editor database"):
        read_traces(tmp_path / "state.vscdb")
