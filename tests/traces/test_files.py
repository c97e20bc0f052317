import gzip
import json

import pytest

from threatmodel.core.errors import InputError
from threatmodel.traces.read import read_traces

CALLS = [
    {"session": "s", "tool": "webfetch", "args": {"url": "https://a.example/é\u2028"}},
    {"session": "s", "tool": "bash", "args": {"command": "ls"}},
]
FIRST, SECOND = (json.dumps(call, ensure_ascii=False) for call in CALLS)
LINES = f"{FIRST}\n{SECOND}\n"
SAVED_AS = {
    "a raw line separator in a string": LINES.encode(),
    "CRLF and blank lines": f"\r\n{FIRST}\r\n\r\n  \r\n{SECOND}\r\n\r\n".encode(),
    "no last line end": LINES.strip().encode(),
    "a byte-order mark": LINES.encode("utf-8-sig"),
    "two files joined, each with its mark": f"\ufeff{FIRST}\n\ufeff{SECOND}\n".encode(),
    "UTF-16 from PowerShell": LINES.replace("\n", "\r\n").encode("utf-16"),
    "two objects on a line": f"{FIRST}{SECOND}\n".encode(),
    "indented lines": f"  {FIRST}\n  {SECOND}\n".encode(),
    "a list on one line": json.dumps(CALLS).encode(),
    "a list with an item a line": f"[\n{FIRST},\n{SECOND}\n]".encode(),
    "a list that opens on its first item's line": f"[{FIRST},\n {SECOND}]\n".encode(),
    "an indented list": json.dumps(CALLS, indent=2).encode(),
    "a list broken into lines": json.dumps(CALLS, indent=0).encode(),
    "indented objects, as jq prints": "\n".join(json.dumps(c, indent=2) for c in CALLS).encode(),
    "gzip": gzip.compress(LINES.encode()),
    "gzip of UTF-16": gzip.compress(LINES.encode("utf-16")),
    "two gzip files joined": b"".join(gzip.compress(f"{x}\n".encode()) for x in (FIRST, SECOND)),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_every_way_of_saving_gives_the_same_calls(write, column, way):
    traces = read_traces(write("trace.txt", SAVED_AS[way]))
    assert column(traces, "tool", "args") == [(call["tool"], call["args"]) for call in CALLS]
    assert traces.skipped == ()


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (f"{LINES}{FIRST[:30]}".encode(), 3),
        (LINES.encode() + FIRST.encode()[:-4], 3),
        (f"{FIRST[20:]}\n{LINES}".encode(), 1),
        (f"{FIRST[:20]}\n{LINES}".encode(), 1),
        (f"{{\n{LINES}".encode(), 1),
        (f"[INFO] started\n{LINES}".encode(), 1),
        (LINES.encode() + b'{"session": "s", "tool": "caf\xe9"}\n', 3),
        (f"[\n{FIRST},\n{SECOND},\n{FIRST[:30]}".encode(), 4),
        (f"[\n{FIRST},\n7,\n{SECOND}]".encode(), 3),
        (f"[\n {FIRST},\n {{oops}},\n {SECOND}\n]".encode(), 3),
        (f"// exported\n{json.dumps(CALLS, indent=1)}".encode(), 1),
        (gzip.compress(LINES.encode())[:-4], None),
    ],
)
def test_damage_costs_only_the_line_that_it_is_on(write, content, line):
    traces = read_traces(write("trace.jsonl", content))
    assert len(traces) == 2
    assert [problem.location.line for problem in traces.skipped] == [line]


def test_a_file_named_twice_is_read_once(write, tmp_path):
    path = write("logs/a.jsonl", LINES)
    traces = read_traces(path, str(path), tmp_path / "logs", tmp_path / "logs/../logs/*.jsonl")
    assert (len(traces), len(traces.files)) == (2, 1)


def test_a_pattern_reaches_into_folders_but_a_real_name_is_no_pattern(write, tmp_path):
    write("a/b/c.jsonl", LINES)
    assert len(read_traces(f"{tmp_path}/**/*.jsonl")) == 2
    assert len(read_traces(write("[1].jsonl", LINES))) == 2


def test_a_missing_file_is_an_error_even_beside_a_good_one(write, tmp_path):
    with pytest.raises(InputError, match=r"nope\.jsonl: no such file"):
        read_traces(write("a.jsonl", LINES), tmp_path / "nope.jsonl")


@pytest.mark.parametrize("content", [b"# Notes\n", b'{"name": "x"}', b"\x89PNG\x00\xff", b"[1, 2]"])
def test_what_is_no_trace_is_refused_by_name_and_listed_inside_a_folder(write, tmp_path, content):
    other = write("other.json", content)
    with pytest.raises(InputError, match=r"(?s)other\.json: is not a trace.*Claude Code"):
        read_traces(write("a.jsonl", LINES), other)
    assert [problem.location.file for problem in read_traces(tmp_path).skipped] == [str(other)]


def test_an_empty_file_or_folder_is_bad_input(write, tmp_path):
    with pytest.raises(InputError, match="No tool calls"):
        read_traces(tmp_path)
    with pytest.raises(InputError, match="is empty"):
        read_traces(write("a.jsonl", ""))


def test_records_of_another_format_in_the_same_file_are_not_lost_silently(read):
    use = {"type": "tool_use", "id": "1", "name": "Bash", "input": {}}
    traces = read({"type": "assistant", "sessionId": "s", "message": {"content": [use]}}, FIRST)
    assert [(p.location.line, "another format" in p.message) for p in traces.skipped] == [(2, True)]


def test_our_own_rows_may_carry_fields_that_other_formats_have(read):
    traces = read({"session": "s", "tool": "t", "span_id": "1", "role": "x", "content": "y"})
    assert [file.format for file in traces.files] == ["threatmodel calls"]


def test_stale_copies_and_saved_results_are_left_out(write, tmp_path):
    write("a.jsonl", LINES)
    write(".ipynb_checkpoints/a-checkpoint.jsonl", LINES)
    write("session/tool-results/page.txt", LINES)
    assert len(read_traces(tmp_path)) == 2


def test_a_session_over_several_files_follows_its_times(jsonl, column, tmp_path):
    def call(tool, minute, session="s"):
        return {"session": session, "tool": tool, "time": f"2027-01-01T10:{minute:02}:00Z"}

    jsonl(call("third", 5), call("other", 0, "t"), call("fourth", 4), name="a.jsonl")
    jsonl(call("first", 1), call("second", 2), name="b.jsonl")
    assert column(read_traces(tmp_path), "tool") == ["first", "other", "second", "third", "fourth"]


def test_without_times_files_follow_the_numbers_in_their_names(jsonl, column, tmp_path):
    for number in (10, 2):
        jsonl({"session": "s", "tool": f"t{number}"}, name=f"part-{number}.jsonl")
    assert column(read_traces(tmp_path), "tool", "turn") == [("t2", 1), ("t10", 2)]


def test_overlapping_exports_count_a_call_once_but_keep_real_repeats(jsonl, column, tmp_path):
    one, two = ({"session": "s", "tool": "bash", "time": time} for time in (1.8e9, 1.9e9))
    jsonl(one, one, name="a.jsonl")
    jsonl(one, one, two, name="b.jsonl")
    assert [file.calls for file in read_traces(tmp_path).files] == [2, 1]


def test_a_folder_that_is_passed_over_is_named(write, tmp_path):
    write("a.jsonl", LINES)
    write("session/tool-results/page.txt", LINES)
    (warning,) = read_traces(tmp_path).warnings
    assert warning.check == "folder-not-read"
    assert warning.location.file == str(tmp_path / "session" / "tool-results")


def test_a_record_written_after_a_torn_one_is_kept(read, column):
    traces = read('{"session": "s", "tool": "x", "ar{"session": "s", "tool": "webfetch"}')
    assert (column(traces, "tool"), len(traces.skipped)) == (["webfetch"], 1)


def test_the_end_of_a_torn_record_is_not_taken_for_another(read, column):
    torn = '{"session": "s", "tool": "x", "args": {"session": "s", "tool": "inner"}'
    assert column(read({"session": "s", "tool": "t"}, torn), "tool") == ["t"]


def test_a_bad_byte_in_a_document_does_not_cost_the_session(write, column):
    part = {"type": "tool", "tool": "bash", "state": {"input": {"a": "BAD"}}}
    text = json.dumps({"info": {"id": "s"}, "messages": [{"parts": [part]}]}, indent=1)
    traces = read_traces(write("export.json", text.encode().replace(b"BAD", b"caf\xe9")))
    assert column(traces, "args") == [{"a": "caf?"}]
    assert [each.location.line for each in traces.skipped] == [text.split("BAD")[0].count("\n") + 1]


def test_a_hook_payload_among_our_own_rows_is_skipped_and_not_misread(read, column):
    payload = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Bash"}
    traces = read({"session": "s", "tool": "t"}, payload)
    assert (column(traces, "tool"), len(traces.skipped)) == (["t"], 1)


def test_a_field_of_the_users_own_may_resemble_a_minor_one(read):
    assert len(read({"session": "s", "tool": "t", "project_id": 7})) == 1
