from threatmodel.traces.read import read_traces

HEADER = {"sessionId": "s", "projectHash": "h"}


def call(call_id, name="run_shell_command", status="success", **fields):
    return {"id": call_id, "name": name, "args": {}, "status": status, **fields}


def message(message_id, *calls):
    return {"id": message_id, "type": "gemini", "toolCalls": list(calls)}


def test_a_document_and_lines_mean_the_same(read, column):
    messages = [message("a", call("1"), call("2", status="cancelled")), message("b", call("3"))]
    for traces in (read({**HEADER, "messages": messages}), read(HEADER, *messages)):
        assert column(traces, "ok", "turn") == [(True, 1), (False, 1), (True, 2)]


def test_a_later_version_of_a_message_replaces_it(read, column):
    versions = [message("a"), *(message("a", call("1", status=s)) for s in ("scheduled", "error"))]
    assert column(read(HEADER, *versions), "ok") == [False]


def test_messages_found_only_in_a_set_are_read_and_not_twice(read, column):
    rewritten = {"$set": {"messages": [message("z", call("1")), message("b", call("2"))]}}
    assert column(read(HEADER, message("a", call("1")), rewritten), "id") == ["1", "2"]


def test_calls_that_were_rewound_still_ran(read):
    assert (
        len(read(HEADER, message("a", call("1")), {"$rewindTo": "a"}, {"$set": {"messages": []}}))
        == 1
    )


def test_a_call_issued_after_another_ended_is_a_new_turn_in_the_same_message(read, column):
    issued_and_ended = [(0, 5), (1, 5), (9, 10)]
    calls = [call(f"x-{18 * 10**11 + a}-f", timestamp=18 * 10**11 + b) for a, b in issued_and_ended]
    assert column(read(HEADER, message("a", *calls)), "turn") == [1, 1, 2]


def test_the_folder_gives_the_parent_and_the_project(jsonl, column, tmp_path):
    jsonl(HEADER, message("a", call("1")), name="shop/chats/main/child.jsonl")
    assert column(read_traces(tmp_path), "parent_session", "project") == [("main", "shop")]


def test_a_fetch_gets_its_url_or_is_marked_as_incomplete(read, column):
    prompts = ["Read https://a.example/x.", "Read https://a.example and https://b.example"]
    calls = [call(str(n), "web_fetch", args={"prompt": p}) for n, p in enumerate(prompts)]
    found = column(read(HEADER, message("a", *calls)), "args", "args_cut")
    assert [(args.get("url"), cut) for args, cut in found] == [
        ("https://a.example/x", False),
        (None, True),
    ]


def test_stream_json_is_read(read, column):
    use = {"type": "tool_use", "tool_name": "write_file", "parameters": {"file_path": "a"}}
    traces = read(
        {"type": "init", "session_id": "s"},
        *({**use, "tool_id": number} for number in "12"),
        {"type": "tool_result", "tool_id": "1", "status": "error"},
        {**use, "tool_id": "3"},
    )
    assert column(traces, "ok", "turn") == [(False, 1), (True, 1), (True, 2)]
    assert column(traces, "engine_tool", "args")[0] == ("write", {"filePath": "a"})


def test_calls_stamped_apart_are_of_different_turns_whatever_their_ids(read, column):
    calls = [call(f"c{ms}", timestamp=18 * 10**11 + ms) for ms in (0, 1, 4000)]
    assert column(read(HEADER, message("a", *calls)), "turn") == [1, 1, 2]


def test_calls_that_are_not_a_list_are_counted_as_skipped(read):
    traces = read(HEADER, message("a", call("1")), message("b") | {"toolCalls": "[...]"})
    assert [each.location.line for each in traces.skipped] == [3]
