import json

from threatmodel.traces.read import read_traces


def hook(name, tool="Bash", call_id=None, **fields):
    payload = {"hook_event_name": name, "session_id": "s", "tool_name": tool, "tool_input": {}}
    return {**payload, "tool_use_id": call_id, **fields}


def pre(*given, **fields):
    return hook("PreToolUse", *given, **fields)


def post(*given, **fields):
    return hook("PostToolUse", *given, **fields)


def cursor(name, **fields):
    return {"hook_event_name": name, "cursor_version": "3", "conversation_id": "c", **fields}


def test_events_join_by_id_and_calls_that_overlap_share_a_turn(read, column):
    failure = hook("PostToolUseFailure", "WebFetch", "1", error="404")
    traces = read(
        {"hook_event_name": "SessionStart"},
        *(pre("WebFetch", "1"), pre("Bash", "2"), post("Bash", "2"), failure, pre("Bash", "3")),
    )
    assert column(traces, "engine_tool", "ok", "turn") == [
        ("webfetch", False, 1),
        ("bash", True, 1),
        ("bash", True, 2),
    ]


def test_without_ids_equal_calls_are_paired_one_to_one_across_files(write, tmp_path, column):
    write("post.json", json.dumps([post(), post()]))
    write("pre.json", json.dumps([pre(), pre(), pre()]))
    assert column(read_traces(tmp_path), "turn") == [1, 2, 3]


def test_a_call_seen_only_afterwards_keeps_its_place(jsonl, tmp_path, column):
    jsonl(pre("Bash", "1"), pre("Bash", "3"), name="a.jsonl")
    jsonl(post("Bash", "1"), post("WebFetch", "2"), post("Bash", "3"), name="b.jsonl")
    assert column(read_traces(tmp_path), "id", "turn") == [("1", 1), ("2", 2), ("3", 3)]


def test_a_log_of_events_before_calls_still_passes_on_taint(read, column):
    assert column(read(pre("WebFetch"), pre()), "ok", "turn") == [(True, 1), (True, 2)]


def test_sub_agents_have_the_session_names_that_their_transcripts_give_them(read, column):
    patch = pre("apply_patch", turn_id="t", agent_id="b", tool_input={"command": "text"})
    assert column(read(pre(agent_id="a"), patch), "session", "parent_session", "args") == [
        ("s/agent-a", "s", {}),
        ("b", "s", {"patchText": "text"}),
    ]


def test_cursors_repeated_and_dedicated_events_are_one_call(read, column):
    shell = {"tool_name": "Shell", "tool_use_id": "1", "tool_input": {"command": "ls", "cwd": ""}}
    traces = read(
        *[cursor("preToolUse", **shell)] * 2,
        *(
            cursor(f"{side}ShellExecution", command=x)
            for x in ("ls", "id")
            for side in ("before", "after")
        ),
        *[cursor("postToolUse", **shell)] * 2,
    )
    assert [args["command"] for args in column(traces, "args")] == ["ls", "id"]


def test_cursor_running_claude_codes_hooks_is_still_cursor(write, column):
    payload = cursor("preToolUse", tool_name="Shell", cwd="", workspace_roots=["/project"])
    traces = read_traces(write("event.json", json.dumps(payload).encode("utf-8-sig")))
    assert column(traces, "engine_tool", "project") == [("bash", "/project")]


def test_an_unknown_event_about_a_tool_is_counted_as_skipped(read):
    traces = read(pre(), hook("PermissionRequest"), hook("MidToolUse"))
    assert (len(traces), [problem.location.line for problem in traces.skipped]) == (1, [3])


def test_a_script_may_wrap_the_payload_and_add_the_time(read):
    assert read({"timestamp": "2027-01-01T00:00:00Z", "data": pre()}).calls["time"][0].year == 2027


def test_an_id_that_different_calls_share_merges_none_of_them(read, column):
    tools = ["Bash", "WebFetch", "Bash"]
    events = [event(tool, "0") for tool in tools for event in (pre, post)]
    assert column(read(*events), "tool", "turn") == [("Bash", 1), ("WebFetch", 2), ("Bash", 3)]
