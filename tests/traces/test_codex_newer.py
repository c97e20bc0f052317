"""Scripts, forks that point at their history, and compressed rollouts."""

import json
import random

import pytest
import zstandard

from threatmodel.core.errors import InputError
from threatmodel.traces.formats.codex_scripts import calls_in
from threatmodel.traces.read import read_traces


def meta(session, base=None, end=None):
    history = base and {"thread_id": base, "end_ordinal_exclusive": end}
    return {"type": "session_meta", "payload": {"id": session, "history_base": history}}


def item(ordinal=None, **payload):
    return {"type": "response_item", "ordinal": ordinal, "payload": payload}


def run(command, ordinal=None):
    arguments = json.dumps({"cmd": command})
    return item(ordinal, type="function_call", name="shell", call_id=command, arguments=arguments)


@pytest.mark.parametrize(
    ("script", "arguments", "is_cut"),
    [
        ("tools.a({cmd: 'it\\'s', all: [-1, null],})", {"cmd": "it's", "all": [-1, None]}, False),
        ('tools["a"]( /* why */ {"cmd": `r\\x6d\n\\${x}`})', {"cmd": "rm\n${x}"}, False),
        ('const cmd = "ls"; tools.a({cmd})', {"cmd": "ls"}, False),
        ('const p = "*** Begin Patch\\n"; tools.a(p)', {"input": "*** Begin Patch\n"}, False),
        ("tools.a()", {}, False),
        ('tools.a({cmd: "ls", ...more})', {"cmd": "ls"}, True),
        ('tools.a({cmd: "ls " + x})', None, False),
        ("tools.a({cmd: `ls ${x}`})", None, False),
        ('const cmd = "ls" + x; tools.a({cmd})', None, False),
        ('let cmd = "ls"; cmd = x; tools.a({cmd})', None, False),
        ('const o = {cmd: "ls"}; o.cmd = x; tools.a(o)', None, False),
        ('const cmd = "ls"; all.map(cmd => tools.a({cmd}))', None, False),
        ('const cmd = "ls"; for (const cmd of all) tools.a({cmd})', None, False),
    ],
)
def test_only_what_a_script_spells_out_is_taken_as_known(script, arguments, is_cut):
    assert list(calls_in(script)) == [("a", arguments, is_cut)]


def test_no_script_hides_a_call_or_breaks_the_reader():
    pieces = [*"{}[](),:;'\"`\\/*\n", " tools.a(", "const x =", "x", "${", "\\u{110000}", "\\ud800"]
    chance = random.Random(1)
    scripts = ["".join(chance.choices(pieces, k=30)) for _ in range(2000)]
    for script in (*scripts, "tools.a([" * 3000, "tools.a(`" * 3001, "tools.a(/*" * 3000):
        assert len(list(calls_in(script))) == script.count("tools.a(")


def test_an_event_belongs_to_the_call_that_it_reports(read, column):
    script = 'tools.exec_command({cmd: "rm x"}); tools.exec_command({cmd: "ls", workdir: "/a"})'
    ran = {"type": "CommandExecution", "command": ["sh", "-c", "ls"], "status": "declined"}
    traces = read(
        meta("s"),
        item(type="custom_tool_call", name="exec", call_id="1", input=script),
        {"type": "event_msg", "payload": {"type": "item_completed", "item": ran}},
    )
    assert column(traces, "args", "ok") == [
        ({"command": "rm x"}, True),
        ({"command": "ls", "workdir": "/a"}, False),
    ]


def test_a_fork_inherits_up_to_its_place_through_every_earlier_fork(jsonl, tmp_path, column):
    jsonl(meta("c", "b", 4), run("own", 5), name="1.jsonl")
    jsonl(meta("b", "a", 2), run("b1", 3), run("b2", 4), name="2.jsonl")
    jsonl(meta("a"), run("a1", 1), run("a2", 2), name="3.jsonl")
    traces = read_traces(tmp_path)
    rows = [row[1:] for row in column(traces, "session", "id", "copied", "turn") if row[0] == "c"]
    assert rows == [("a1", True, 1), ("b1", True, 2), ("own", False, 3)]
    assert len(traces) == 5


def test_a_fork_without_its_history_says_so(read):
    warnings = read(meta("b", "gone", 2), run("ls")).warnings
    assert "history-missing" in [each.check for each in warnings]


def test_a_session_that_goes_on_in_a_new_file_keeps_every_call_and_turn(jsonl, tmp_path, column):
    search = item(type="web_search_call", action={"query": "x"})
    jsonl(meta("a"), search, name="1-a.jsonl")
    jsonl(meta("a", "a", 2), search, name=f"2-a_{'0' * 36}.jsonl")
    assert column(read_traces(tmp_path), "copied", "turn") == [(False, 1), (False, 2)]


def packed(*records):
    return zstandard.compress("".join(f"{json.dumps(each)}\n" for each in records).encode())


def test_zstd_is_read_frame_by_frame_and_damage_is_counted(write):
    whole = packed(meta("s"), run("a")) + packed(run("b"))
    assert (len(traces := read_traces(write("a.zst", whole))), traces.skipped) == (2, ())
    for damaged in (whole[:-5], whole[: -len(packed(run("b")))] + b"not a frame"):
        traces = read_traces(write("b.zst", damaged))
        assert (len(traces), "cut off or damaged" in traces.skipped[0].message) == (1, True)


def test_zstd_has_the_limits_of_gzip(write):
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read_traces(write("bomb.zst", zstandard.compress(bytes(2**20)) * 100))
