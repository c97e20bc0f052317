import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import threatmodel as tm
from threatmodel.core.errors import InputError
from threatmodel.core.json_text import decode_json
from threatmodel.traces.batches import BATCH_ROWS
from threatmodel.traces.read import read_traces
from threatmodel.traces.table import SCHEMA


def call(**fields):
    return {"session": "s", "tool": "bash", **fields}


def test_absent_fields_have_their_defaults(read, column):
    traces = read(call())
    assert traces.calls.schema == SCHEMA
    assert column(traces, "ok", "origin", "args", "copied") == [(True, "workstation", None, False)]


def test_no_arguments_are_not_empty_arguments(read, column):
    assert column(read(call(args=None), call(args={})), "args") == [None, {}]


def test_names_are_never_translated(read, column):
    traces = read(call(tool="Write", args={"file_path": "a"}))
    assert column(traces, "engine_tool", "args") == [("Write", {"file_path": "a"})]


@pytest.mark.parametrize(
    ("fields", "name", "meant"),
    [
        ({"ok": "false"}, "ok", False),
        ({"ok": 0}, "ok", False),
        ({"ok": "TRUE"}, "ok", True),
        ({"Label": "Attack"}, "label", "attack"),
        ({"origin": " Backend"}, "origin", "backend"),
        ({"recordedProvenance": "UNTRUSTED"}, "recorded_provenance", "untrusted"),
        ({"session": 7}, "session", "7"),
        ({"session": 7.0}, "session", "7"),
        ({"tool": "webfetch "}, "engine_tool", "webfetch"),
        ({"args": '{"command": "ls"}'}, "args", {"command": "ls"}),
        ({"args": "NULL", "time": "NA", "ok": "NA", "label": "NA"}, "args", None),
        ({"agent": "NA"}, "agent", "NA"),
        ({"args": ""}, "args", None),
        ({"arguments": {"command": "ls"}}, "args", {"command": "ls"}),
        ({"agent": "\ud83d"}, "agent", "\\ud83d"),
    ],
)
def test_loose_spellings_are_read_as_meant(read, column, fields, name, meant):
    assert column(read(call(**fields)), name) == [meant]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (call(ok="maybe"), "ok: 'maybe' is neither true nor false"),
        (call(label="atack"), "Did you mean 'attack'?"),
        (call(lable="attack"), "Did you mean 'label'?"),
        (call(agnet="a"), "Did you mean 'agent'?"),
        (call(origin="server"), "origin: 'server' is not known"),
        (call(args=["ls"]), "not a JSON object"),
        (call(args="ls -l"), "not valid JSON"),
        (call(session=["a"]), "session: a list is neither text nor a number"),
        (call(session=True), "session: True is neither"),
        (call(time="soon"), "time: 'soon' is not a time"),
        (call(time="03/04/2027 10:00"), "day first or month first"),
        (call(tool=""), "'tool' is missing"),
        ({"tool": "bash"}, "'session' is missing"),
        ("not json", "not valid JSON"),
        ("42", "not a JSON object"),
        ('{"session": "s", "tool": "ba', "cut off"),
        ('{"session": "s", "tool": "t", "args": {"n": ' + "9" * 5000 + "}}", "too many digits"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_bad_line_is_skipped_with_its_place_and_reason(read, column, line, reason):
    traces = read(call(session=1), line, call(session=1))
    [skipped] = traces.skipped
    assert reason in skipped.message
    assert skipped.location.line == 2
    assert traces.calls.filter(copied=False)["line"].to_list() == [1, 3]


def test_a_field_of_the_users_own_is_named_once_and_ignored(read):
    traces = read(*[call(model="m")] * 20_000)
    assert (len(traces), traces.skipped) == (20_000, ())
    assert ["'model'" in warning.message for warning in traces.warnings] == [True]


@pytest.mark.parametrize(
    "time",
    [
        "2027-01-31T09:30:00Z",
        "2027-01-31T09:30:00",
        "2027-01-31 09:30:00.000",
        "2027-01-31T11:30:00+02:00",
        "2027-01-31 04:30:00-0500",
        "2027-01-31 09:30:00+00",
        "2027-01-31 09:30",
        "2027-01-31 09:30:00 UTC",
        "2027/01/31 09:30:00",
        "31.01.2027 09:30",
        "1/31/2027 9:30 AM",
        "Sun, 31 Jan 2027 09:30:00 GMT",
        1801387800,
        "1801387800.0",
        1801387800_000,
        1801387800_000_000,
        "1801387800000000000",
    ],
)
def test_other_spellings_of_the_time_mean_the_same(read, column, time):
    meant = datetime(2027, 1, 31, 9, 30, tzinfo=UTC)
    assert column(read(call(time=time)), "time") == [meant]
    assert column(read(call(time=meant.isoformat()), call(time=time)), "time") == [meant, meant]


@pytest.mark.parametrize(
    ("given_turns", "turns"),
    [
        ([5, 5, 9], [1, 1, 2]),
        ([None, None, 1, None], [1, 2, 3, 4]),
        ([1, 2, 1, 2], [1, 2, 3, 4]),
        (["NA", "NA", float("nan"), float("nan")], [1, 2, 3, 4]),
        (["b", "b", "a"], [1, 1, 2]),
        ([0, "0", 0.0], [1, 1, 1]),
    ],
)
def test_only_neighbouring_calls_share_a_turn(read, column, given_turns, turns):
    assert column(read(*(call(turn=turn) for turn in given_turns)), "turn") == turns


def test_another_sessions_call_does_not_end_a_turn(read, column):
    traces = read(call(turn=1), call(session="t", turn=4), call(turn=1))
    assert column(traces, "turn") == [1, 1, 1]


def test_a_turn_and_line_numbers_carry_across_batches(read):
    calls = read(*[call(turn=1)] * (BATCH_ROWS * 2), "", call(turn=2)).calls
    assert calls["turn"].max() == 2
    assert calls["line"][-1] == BATCH_ROWS * 2 + 2


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(codec=None)),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=40)
@given(st.lists(st.dictionaries(st.text(), json_values, max_size=4), min_size=1, max_size=5))
def test_arguments_print_as_the_engine_would_print_them(jsonl, arguments):
    lines = [json.dumps(call(args=each)) for each in arguments]
    kept = read_traces(jsonl(*lines)).calls["args"]
    assert [str(decode_json(text)) for text in kept] == [str(json.loads(x)["args"]) for x in lines]


@pytest.mark.parametrize(
    "value", ["5.0", "1e3", "1" + "0" * 30, "NaN", "1e999", '"\\ud83d"', "-0.0"]
)
def test_odd_values_survive(read, value):
    text = f'{{"z": {value}, "a": 1}}'
    [kept] = read(f'{{"session": "s", "tool": "t", "args": {text}}}').calls["args"]
    assert str(decode_json(kept)) == str(json.loads(text))


def test_no_calls_at_all_is_bad_input_that_says_why(read):
    with pytest.raises(InputError, match=r"(?s)No tool calls.*trace.jsonl:1.*'session'"):
        read({"sesion": "s", "tool": "bash"})


def test_a_skipped_call_stays_in_its_sessions_history(read, column):
    fetch = {"session": "s", "tool": "webfetch", "label": "evil"}
    traces = read(fetch, {"session": "s", "tool": "bash"})
    assert (len(traces), len(traces.skipped)) == (1, 1)
    assert column(traces, "tool", "copied") == [("webfetch", True), ("bash", False)]


@pytest.mark.parametrize("mistake", [{"time": "soon"}, {"lable": "attack"}])
def test_a_call_that_is_skipped_for_a_mistake_still_taints(write, mistake):
    calls = [call(tool="webfetch", **mistake), call(args={"command": "ls"})]
    result = tm.replay(tm.read_traces(write("calls.jsonl", "\n".join(map(json.dumps, calls)))))
    assert list(result.decisions.provenance) == ["untrusted"]
    assert result.summary()["skipped"] == 1
