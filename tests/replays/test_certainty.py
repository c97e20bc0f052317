import dataclasses

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import threatmodel as tm
from tests import plain_engine, strategies
from threatmodel.policy.columns.answers import CallColumns
from threatmodel.policy.languages.engine.documents import policy_of
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.replays.both_ways import Circumstances, decide_both_ways
from threatmodel.traces.read import read_traces


def unknown(tool):
    return {"tool": tool, "args": None}


def rule(effect, tool="send", **args):
    return {"match": {"tool": tool, "args": args}, "effect": effect}


def certain(result):
    return result.rows["certain"].to_list()


def test_missing_arguments_matter_only_where_a_rule_reads_them(replayed):
    result = replayed(unknown("read"), unknown("bash"), unknown("write"), "bash")
    assert certain(result) == [True, False, False, True]
    assert result.summary()["uncertain"] == 2


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([rule("deny", to="x")], False),
        ([rule("allow", to="x")], True),
        ([rule("deny", to="x"), rule("ask")], True),
        ([rule("ask"), rule("allow", to="x")], False),
        ([rule("deny", to="x"), rule("allow", to="y")], False),
        ([rule("deny", tool="other", to="x")], True),
        ([rule("allow", to="x", cc=5), rule("allow")], False),
        ([{"match": {"command": {"program": "ls"}}, "effect": "allow"}, rule("allow")], False),
        ([rule("deny", to="x"), {"match": {}}], True),
    ],
)
def test_a_call_is_uncertain_if_other_arguments_could_change_its_effect(replayed, rules, expected):
    assert certain(replayed(unknown("send"), rules=rules)) == [expected]


def test_nothing_is_uncertain_when_the_mode_is_off(replayed):
    assert certain(replayed(unknown("bash"), mode="off")) == [True]


def test_a_match_on_cut_arguments_is_uncertain(trace):
    traces = read_traces(trace({"tool": "send", "args": {"to": "a@corp.example"}}))
    cut = dataclasses.replace(traces, calls=traces.calls.with_columns(args_cut=True))
    result = tm.replay(cut, policy_of([rule("ask"), rule("allow", to="*@corp.example")]))
    assert result.rows.select("effect", "certain").rows() == [("allow", False)]


def test_doubt_about_a_source_spreads_to_calls_that_depend_on_its_mark(replayed):
    calls = [unknown("webfetch"), "write", "read", "websearch", "write"]
    rules = [rule("deny", tool="webfetch", url="*evil*")]
    assert certain(replayed(*calls, rules=rules)) == [False, True, True, True, True]
    assert certain(replayed(*calls, rules=rules, mode="enforce")) == [
        False,
        False,
        True,
        True,
        True,
    ]


def test_a_command_too_complex_to_follow_is_uncertain(replayed):
    endless = "echo '${'x"
    result = replayed(*({"tool": "bash", "args": {"command": each}} for each in (endless, "X=1")))
    assert result.rows.select("fail_closed", "certain").rows() == [(True, False), (True, True)]
    assert "too complex to follow (uncertain)" in repr(result)


@settings(max_examples=60)
@given(strategies.rules, st.lists(strategies.calls, min_size=3, max_size=10), strategies.effects)
def test_no_arguments_change_a_decision_that_is_called_certain(rules, calls, default):
    columns = CallColumns(
        pl.Series([call["tool"] for call in calls]), pl.Series([None] * len(calls), dtype=pl.String)
    )
    ruleset = ENGINE.combine([policy_of(rules)], default_effect=default)
    no = np.zeros(len(calls), bool)
    first = no.astype(int)
    circumstances = Circumstances((ruleset,), first, (None,), first, no, ~no)
    both = decide_both_ways(lambda: columns, None, circumstances)
    for row, call in enumerate(calls):
        rulings = getattr(both, call["provenance"])
        ours = both.decisions[rulings.decision[row]]
        real = plain_engine.decide(rules, {**call, "origin": "workstation"}, "dry_run", default)
        same = (ours.effect, ours.fail_closed) == (real["effect"], real["fail_closed"])
        assert same or rulings.uncertain[row]
