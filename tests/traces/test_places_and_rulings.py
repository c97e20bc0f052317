"""Where each call ran, in which mode, and what its harness decided."""

import json

import pytest

from threatmodel.traces.read import read_traces

PLACE = ("cwd", "top", "home", "permission_mode")
RULING = ("recorded_effect", "refused_by_user")


def claude(kind, second, block=None, **more):
    record = {"type": kind, "sessionId": "s", "timestamp": f"2026-12-01T10:00:{second:02}Z"}
    return record | {"cwd": "/home/ann/shop", "message": {"content": [block or {}]}} | more


def use(second, name="Bash", **more):
    block = {"type": "tool_use", "id": f"c{second}", "name": name, "input": {}}
    return claude("assistant", second, block, **more)


def result(second, error=None, **more):
    block = {"type": "tool_result", "tool_use_id": f"c{second}", "is_error": bool(error)}
    return claude("user", second, block | {"content": error or "ok"}, **more)


def test_claude_code_follows_the_shell_and_the_mode(read, column):
    traces = read(
        claude("user", 0, permissionMode="plan"),
        use(1, "ExitPlanMode"),
        result(1),
        use(2, cwd="/tmp"),
        {"type": "permission-mode", "permissionMode": "acceptEdits", "sessionId": "s"},
        use(3, "Agent", cwd="/home/ann/shop/web"),
        claude("user", 5, permissionMode="default"),
        use(6),
        use(4, isSidechain=True, agentId="a", cwd="/home/ann/shop/.claude/worktrees/w/x"),
    )
    top, worktree = "/home/ann/shop", "/home/ann/shop/.claude/worktrees/w"
    assert column(traces, *PLACE) == [
        (top, top, "/home/ann", "plan"),
        ("/tmp", top, "/home/ann", None),
        (f"{top}/web", top, "/home/ann", "acceptEdits"),
        (top, top, "/home/ann", "default"),
        (f"{worktree}/x", worktree, "/home/ann", "acceptEdits"),
    ]


@pytest.mark.parametrize(
    ("decision", "error", "expected"),
    [
        ("accept config rule", None, ("allow", False)),
        ("accept config mode", "Exit code 1", ("allow", False)),
        ("accept user_temporary", None, ("ask", False)),
        ("reject user_reject", "Use pnpm", ("ask", True)),
        ("reject config rule", "Permission to use Bash has been denied.", ("deny", False)),
        ("reject config", "Claude requested permissions to use Bash", ("ask", False)),
        ("accept config", "Agent type 'x' has been denied by permission rule", ("deny", False)),
        ("reject config classifier", "Permission for this action was denied", (None, False)),
        ("reject hook hook", "no", (None, False)),
        ("", "The user doesn't want to proceed with this tool use.", ("ask", True)),
        ("", "Exit code 1\nPermission to use it has been denied", (None, False)),
        ("", None, (None, False)),
    ],
)
def test_claude_code_decisions(read, column, decision, error, expected):
    decided = dict(zip(("decision", "source", "reasonType"), decision.split(), strict=False))
    answer = result(1, error, permissionDecision=decided, toolDenialKind="permission-rule")
    assert column(read(use(1), answer), *RULING) == [expected]


def test_a_question_with_nobody_to_answer_it_was_asked(read, column):
    decided = {"decision": "reject", "source": "config"}
    saved = result(1, "needs approval", permissionDecision=decided, toolDenialKind="user-rejected")
    meta = {"id": "c2", "non_execution_kind": "user-rejected", "permission_decision": decided}
    traces = read(use(1), saved, use(2), result(2, "needs approval", tool_result_meta=[meta]))
    assert column(traces, *RULING) == [("ask", False)] * 2


def rejected(reason):
    return (
        f'exec_command failed for `rm x`: CreateProcess {{ message: "Rejected(\\"{reason}\\")" }}'
    )


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (rejected("rejected by user"), ("ask", True)),
        (rejected("`rm x` rejected: policy forbids commands starting with `rm`"), ("deny", False)),
        ("patch rejected by user", ("ask", True)),
        ("patch rejected: writing outside; rejected by user approval settings", ("deny", False)),
        ("aborted by user after 3s", (None, False)),
        ("Process exited with code 0\nOutput:\nrejected by user", (None, False)),
    ],
)
def test_codex(read, column, output, expected):
    policies = {"approval_policy": "on-request", "sandbox_policy": {"type": "read-only"}}
    call = {"type": "function_call", "name": "exec_command", "call_id": "c", "arguments": "{}"}
    answer = {"type": "function_call_output", "call_id": "c", "output": output}
    traces = read(
        {"type": "session_meta", "payload": {"id": "s", "cwd": "/srv"}},
        {"type": "turn_context", "payload": {"cwd": "/Users/ann/shop", **policies}},
        *({"type": "response_item", "payload": item} for item in (call, answer)),
    )
    place = ("/Users/ann/shop", None, "/Users/ann", "on-request/read-only")
    assert column(traces, *PLACE, *RULING) == [place + expected]


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("The user rejected permission to use this specific tool call.", ("ask", True)),
        ("The user has specified a rule which prevents you from using this", ("deny", False)),
        ("Subagent failed (task_id: x): The user rejected permission", (None, False)),
    ],
)
def test_opencode(read, column, error, expected):
    part = {"type": "tool", "tool": "bash", "state": {"status": "error", "error": error}}
    info = {"agent": "plan", "path": {"cwd": "/root/shop/web", "root": "/root/shop"}}
    traces = read({"info": {"id": "s"}, "messages": [{"info": info, "parts": [part]}]})
    place = ("/root/shop/web", "/root/shop", "/root", "plan")
    assert column(traces, *PLACE, *RULING) == [place + expected]


def test_a_hook_payload_tells_home_by_its_transcript(read, column):
    payload = {"hook_event_name": "PostToolUse", "session_id": "s", "tool_name": "Bash"}
    payload |= {"cwd": "/srv", "transcript_path": "/u/ann/.claude/projects/-srv/s.jsonl"}
    traces = read(payload | {"permission_mode": "dontAsk"})
    assert column(traces, *PLACE) == [("/srv", None, "/u/ann", "dontAsk")]


def test_our_own_rows_with_a_harness_have_its_names(read, column):
    def row(harness, tool, **args):
        return {"session": "s", "harness": harness, "tool": tool, "args": args, "cwd": "/rootless"}

    traces = read(
        row("claude-code", "Read", file_path="a") | {"home": "/h", "permission_mode": "plan"},
        row("codex", "exec_command", cmd="ls"),
        row("codex", "shell", command=["bash", "-lc", "ls"]),
        row("Gemini CLI", "web_fetch", prompt="the news"),
        row(None, "Read", file_path="a"),
    )
    assert column(traces, "engine_tool", "args", "args_cut") == [
        ("read", {"filePath": "a"}, False),
        ("bash", {"command": "ls"}, False),
        ("bash", {"command": "ls"}, False),
        ("webfetch", {"prompt": "the news"}, True),
        ("Read", {"file_path": "a"}, False),
    ]
    assert json.loads(traces.calls["args"][1]) == {"cmd": "ls"}
    assert column(traces, "home", "permission_mode")[:2] == [("/h", "plan"), (None, None)]
    again = read_traces(traces.calls)
    assert again.engine_args.equals(traces.engine_args)


def test_a_misspelt_harness_is_not_passed_over(read):
    row = {"session": "s", "tool": "Bash"}
    (problem,) = read(row, row | {"harness": "claude-cod"}).skipped
    assert "Did you mean 'claude-code'?" in problem.message
