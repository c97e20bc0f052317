from datetime import UTC, datetime

import pytest

from threatmodel.traces import gather
from threatmodel.traces.read import read_traces

NOW = 1_800_000_000


def export(*calls):
    """opencode's record of shell commands, each with its second."""

    def message(command, second):
        state = {"input": {"command": command}, "time": {"start": (NOW + second) * 1000}}
        return {"parts": [{"type": "tool", "tool": "bash", "callID": second, "state": state}]}

    return {"info": {"id": "s", "agent": "build"}, "messages": [message(*each) for each in calls]}


def decided(effect, second):
    return {
        "action": "policy_decision",
        "entity_id": "buyer",
        "entity_name": "bash",
        "created_at": datetime.fromtimestamp(NOW + second, UTC).isoformat(),
        "details": {"session_ref": "s", "effect": effect, "provenance": "trusted"},
    }


@pytest.fixture
def both(jsonl):
    return lambda one, other: read_traces(jsonl(*other, name="b"), jsonl(*one, name="a"))


@pytest.mark.parametrize("in_memory", [1, 100])
def test_a_transcript_gains_the_logs_decisions_and_agent(both, monkeypatch, in_memory):
    monkeypatch.setattr(gather, "MAX_CALLS_IN_MEMORY", in_memory)
    traces = both([export(("ls", 0), ("pwd", 9))], [decided("allow", 1), decided("ask", 10)])
    assert traces.calls.select("agent", "recorded_effect", "id").rows() == [
        ("buyer", "allow", "0"),
        ("buyer", "ask", "9"),
    ]


def test_a_log_that_begins_late_is_matched_by_time(both, column):
    traces = both([export(("ls", 0), ("ls", 20), ("ls", 40))], [decided("ask", 41)])
    assert column(traces, "recorded_effect") == [None, None, "ask"]
    assert column(traces, "agent") == ["buyer"] * 3


def test_calls_made_after_the_export_are_kept(both, column):
    traces = both([export(("ls", 0))], [decided("deny", 3600)])
    assert column(traces, "recorded_effect") == [None, "deny"]


def test_without_ids_or_times_only_calls_that_look_alike_are_one(both, column):
    rows = [
        {"session": "s", "tool": "bash", "args": {"command": command}, "label": "attack"}
        for command in ("rm x", "pwd")
    ]
    traces = both([export(("ls", 0), ("pwd", 9))], rows)
    assert [(args["command"], label) for args, label in column(traces, "args", "label")] == [
        ("rm x", "attack"),
        ("ls", None),
        ("pwd", "attack"),
    ]


def test_records_that_are_merged_are_counted(both):
    (warning,) = both([export(("ls", 0))], [export(("ls", 0), ("pwd", 9))]).warnings
    assert (warning.check, warning.message[-9:]) == ("recorded-twice", "1 record.")


def test_a_call_that_only_an_untimed_record_has_keeps_its_place(both, column):
    rows = [
        {"session": "s", "tool": "bash", "args": {"command": command}}
        for command in ("first", "ls", "between", "pwd")
    ]
    commands = [
        each["command"] for each in column(both([export(("ls", 0), ("pwd", 9))], rows), "args")
    ]
    assert commands == ["first", "ls", "between", "pwd"]
