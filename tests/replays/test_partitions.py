import gc
import json
import os
import random
import stat
import tempfile
import weakref

import polars as pl
import pytest

import threatmodel as tm
from threatmodel.policy.conditions import ArgumentFits
from threatmodel.policy.languages.engine.documents import policy_of
from threatmodel.traces import gather, stored
from threatmodel.traces import sessions as merging
from threatmodel.traces.read import read_traces

RULES = policy_of(
    [
        {"id": "no-x", "match": {"args": {"*": "*x7"}}, "effect": "deny"},
        {"id": "git", "match": {"tool": "bash", "command": {"program": "git"}}, "effect": "allow"},
    ]
)


@pytest.fixture
def small_partitions(monkeypatch):
    """Makes a few dozen calls count as a large input."""
    monkeypatch.setattr(gather, "MAX_CALLS_IN_MEMORY", 20)
    monkeypatch.setattr(gather, "_PART_CALLS", 25)
    for module in (merging, stored):
        monkeypatch.setattr(module, "PARTITION_CALLS", 25)


def some_calls(count, sessions):
    chance = random.Random(count)
    for number in range(count):
        tool = chance.choices(["bash", "write", "webfetch", "task"], [8, 8, 1, 1])[0]
        command = chance.choice(["git status", "ls", "X=1", "echo '${'x", f"cat x{number % 9}"])
        session = chance.randrange(sessions)
        yield {
            "session": f"a session with a long name {session}",
            "parent_session": f"a session with a long name {session - 1}" if session % 2 else None,
            "agent": ("clerk", "helper", "payer")[session % 3],
            "time": f"2027-01-04T09:{number // 60:02}:{number % 60:02}Z",
            "turn": number // 3,
            "tool": tool,
            "args": chance.choices([{"command": command}, None], [9, 1])[0],
            "label": chance.choice(["benign", "attack"]),
        }


def spread_over(files, calls, write):
    """The calls dealt out like cards, and some written twice."""
    lines = [json.dumps(call) for call in calls]
    for number in range(files):
        write(f"traces/{number}.jsonl", "\n".join(lines[number::files]))
    return write("traces/again.jsonl", "\n".join(lines[:10])).parent


@pytest.mark.parametrize(("sessions", "files"), [(12, 1), (12, 5), (1, 1), (1, 5)])
def test_partitions_give_the_same_replay(
    write, company, small_partitions, monkeypatch, sessions, files
):
    folder = spread_over(files, some_calls(150, sessions), write)
    large = read_traces(folder)
    monkeypatch.undo()
    whole = read_traces(folder)
    assert "args" in whole.calls
    assert len(large.store.bounds) > 4
    own = write("opencode.json", '{"permission": {"bash": {"git *": "ask", "cat x3": "deny"}}}')
    for rules, mode in ((own, None), ([own, RULES], None), (RULES, "enforce"), (company, None)):
        ours, expected = (tm.replay(each, rules, mode=mode) for each in (large, whole))
        assert ours.rows.equals(expected.rows)
        assert ours.summary() == expected.summary()
        assert ours.summary()["calls"] == 150
        assert repr(ours) == repr(expected)
    assert ours.interruptions.equals(expected.interruptions)
    every_other, is_git = int("01" * 75, 2), ArgumentFits("command", ("git *",))
    held = ours.calls.columns.holds(is_git, every_other)
    assert held == expected.calls.columns.holds(is_git, every_other) != 0


@pytest.mark.parametrize("count", [10, 60])
def test_what_was_worked_out_goes_when_the_traces_do(write, small_partitions, count):
    result = tm.replay(spread_over(1, some_calls(count, 3), write))
    kept = weakref.ref(result.calls)
    del result
    gc.collect()
    assert kept() is None


def test_real_traces_of_every_format_are_the_same_when_stored(shared, monkeypatch):
    whole = read_traces(shared / "data" / "traces")
    monkeypatch.setattr(gather, "MAX_CALLS_IN_MEMORY", 20)
    large = read_traces(shared / "data" / "traces")
    restored = pl.concat(stored.slices(large)).sort("row")
    assert isinstance(large, stored.StoredTraces)
    assert restored.select(whole.calls.columns).equals(whole.calls.with_columns(whole.engine_args))
    every = list(range(whole.calls.height))
    assert stored.arguments(large, every, recorded=True).equals(whole.calls["args"])


def test_a_few_calls_with_very_long_arguments_are_stored_too(trace, monkeypatch):
    monkeypatch.setattr(gather, "MAX_ARGUMENT_BYTES_IN_MEMORY", 1000)
    traces = read_traces(trace({"tool": "write", "args": {"a": "x" * 2000}}))
    assert "args" not in traces.calls
    assert json.loads(stored.arguments(traces, [0])[0]) == {"a": "x" * 2000}


@pytest.mark.skipif(os.name != "posix", reason="file modes and link counts are POSIX")
def test_stored_arguments_are_private_and_leave_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    store = stored.Store()
    file = store._file
    status = os.fstat(file.fileno())
    assert (stat.S_IMODE(status.st_mode), status.st_nlink) == (0o600, 0)
    assert not list(tmp_path.iterdir())
    del store
    gc.collect()
    assert file.closed


@pytest.mark.parametrize("count", [10, 60])
def test_a_harness_s_arguments_stay_as_recorded(write, small_partitions, count):
    commands = [["bash", "-lc", f"cat x{number % 10}"] for number in range(count)]
    event = {"hook_event_name": "PostToolUse", "session_id": "s", "turn_id": "t"}
    lines = (
        json.dumps({**event, "tool_name": "shell", "tool_input": {"command": command}})
        for command in commands
    )
    traces = tm.read_traces(write("hooks.jsonl", "\n".join(lines)))
    for _ in range(2):
        assert tm.replay(traces, RULES).summary()["deny"] == count // 10
    calls = traces.calls
    assert [each["command"] for each in calls["recorded_args"]] == commands
    assert [each["command"] for each in calls["args"]] == [words[2] for words in commands]
