import dataclasses
import json
import tempfile
from pathlib import Path

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

import threatmodel as tm
from tests import plain_engine, strategies
from threatmodel.policy.languages.engine.documents import policy_of
from threatmodel.traces.read import read_traces
from threatmodel.workspace.candidates import candidate_of

DENY_FETCH = [{"match": {"tool": "webfetch"}, "effect": "deny"}]
MARKED = {"tool": "write", "recorded_provenance": "untrusted"}


def marks(result):
    """A letter a call: `t` for trusted, `u` for untrusted."""
    return "".join(provenance[0] for provenance in result.rows["provenance"])


def test_a_source_taints_the_rest_of_its_own_session(replayed):
    result = replayed("write", "webfetch", {"session": "other", "tool": "write"}, "write", "read")
    assert marks(result) == "tttuu"
    assert result.decisions["effect"].tolist() == ["allow", "allow", "allow", "ask", "allow"]
    assert (
        result.decisions.loc[result.decisions["tainted_by"].dropna(), "tool"].tolist()
        == ["webfetch"] * 2
    )


def test_calls_of_one_turn_are_decided_before_any_finishes(replayed):
    turns = [("webfetch", 1), ("write", 1), ("write", 2)]
    assert marks(replayed(*({"tool": tool, "turn": turn} for tool, turn in turns))) == "ttu"


def test_a_failed_source_taints_nothing(replayed):
    assert marks(replayed({"tool": "webfetch", "ok": False}, "write")) == "tt"


def test_a_denied_source_taints_unless_the_deny_is_enforced(replayed):
    dry_run = replayed("webfetch", "write", rules=DENY_FETCH)
    assert marks(dry_run) == "tu"
    assert "1 of 2 (50%) calls are untrusted because of a call that enforce would" in repr(dry_run)
    assert marks(replayed("webfetch", "write", rules=DENY_FETCH, mode="enforce")) == "tt"


def test_a_source_that_fails_closed_taints_nothing_even_in_dry_run(replayed):
    assert marks(replayed("webfetch", "write", rules=[{"match": {"tool": "webfetch"}}])) == "tt"


def test_a_list_of_sources_replaces_the_defaults_and_ignores_case(replayed):
    result = replayed("webfetch", "Read_Mail", "write", taint_sources=[" READ_mail"])
    assert marks(result) == "ttu"


def test_a_source_matches_the_recorded_name_or_the_translated_one(trace):
    traces = read_traces(trace("Browse", "write"))
    calls = traces.calls.with_columns(engine_tool=pl.Series(["webfetch", "write"]))
    translated = dataclasses.replace(traces, calls=calls)
    assert marks(tm.replay(translated)) == "tu"
    assert marks(tm.replay(translated, taint_sources=["browse"])) == "tu"


def test_backend_calls_neither_mark_nor_are_marked(replayed):
    fetch, write = ({"tool": tool, "origin": "backend"} for tool in ("webfetch", "write"))
    assert marks(replayed(fetch, "write", "webfetch", write, "write")) == "ttttu"


def test_copied_history_taints_and_is_not_counted(trace):
    traces = read_traces(trace("webfetch", "write", "write"))
    calls = traces.calls.with_columns(copied=pl.Series([True, True, False]))
    result = tm.replay(dataclasses.replace(traces, calls=calls))
    assert marks(result) == "u"
    assert (result.summary()["calls"], result.summary()["ask"]) == (1, 1)


def test_a_recorded_mark_that_nothing_explains_stays(replayed):
    result = replayed("read", MARKED, "webfetch", "write")
    assert marks(result) == "tuuu"
    assert result.decisions["tainted_by"].isna().all()
    assert "no earlier call to explain it" in repr(result)


def test_a_candidate_that_takes_a_source_out_clears_the_marks_that_it_caused(replayed, company):
    calls = [{"tool": "read_mail", "agent": "clerk"}, {**MARKED, "agent": "clerk"}]
    without = candidate_of({"departments": {"finance": {"taint_sources": []}}})
    assert marks(replayed(*calls, rules=company)) == "tu"
    assert marks(replayed(*calls, rules=company, candidate=without)) == "tt"
    assert marks(replayed(calls[1], rules=company, candidate=without)) == "u"


def test_blocking_a_source_clears_the_marks_that_it_caused(replayed):
    assert marks(replayed("webfetch", MARKED, rules=DENY_FETCH, mode="enforce")) == "tt"


def test_a_tool_that_the_live_system_did_not_mark_explains_nothing(replayed):
    trusted = {"tool": "read", "recorded_provenance": "trusted"}
    assert marks(replayed("webfetch", MARKED, taint_sources=[])) == "tt"
    assert marks(replayed("webfetch", trusted, MARKED, taint_sources=[])) == "ttu"


def test_recorded_provenance_counts_where_there_is_one(replayed):
    trusted = {"tool": "write", "recorded_provenance": "trusted"}
    assert marks(replayed("webfetch", trusted, "write")) == "tuu"
    result = replayed("webfetch", trusted, "write", recorded_provenance=True)
    assert marks(result) == "ttu"
    assert "2 of 3 (67%) calls have no recorded provenance" in str(result.warnings[0])


def test_later_turns_after_an_enforced_block_are_marked(replayed):
    calls = [{"tool": "webfetch", "turn": 1}, {"tool": "a", "turn": 1}, {"tool": "b", "turn": 2}]
    calls.append({"tool": "c", "session": "other"})
    enforced = replayed(*calls, rules=DENY_FETCH, mode="enforce")
    assert enforced.decisions["after_block"].tolist() == [False, False, True, False]
    assert not replayed(*calls, rules=DENY_FETCH).decisions["after_block"].any()


def plain_replay(rules, calls, mode, sources):
    tainted_in = {}
    for call in calls:
        marked = call["origin"] == "workstation"
        late = call["turn"] > tainted_in.get(call["session"], call["turn"])
        provenance = "untrusted" if marked and late else "trusted"
        decision = plain_engine.decide(rules, {**call, "provenance": provenance}, mode)
        if marked and call["tool"] in sources and call["ok"] and not decision["enforced"]:
            tainted_in.setdefault(call["session"], call["turn"])
        yield {"provenance": provenance, **decision}


steps = st.tuples(
    strategies.calls, st.sampled_from("ab"), st.sampled_from([0, 1, 1]), st.integers(0, 4)
)


@settings(max_examples=60)
@given(
    strategies.rules,
    st.lists(steps, min_size=4, max_size=14),
    strategies.modes,
    st.sets(st.sampled_from(strategies.TOOLS), min_size=1),
)
def test_a_replay_agrees_with_a_plain_loop(rules, drawn, mode, sources):
    calls, turn = [], 0
    for call, session, step, luck in drawn:
        turn += step
        fields = {key: call[key] for key in ("tool", "args", "origin")}
        calls.append({**fields, "session": session, "turn": turn, "ok": luck < 4})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "calls.jsonl")
        path.write_text("\n".join(map(json.dumps, calls)), encoding="utf-8")
        result = tm.replay(path, policy_of(rules), mode=mode, taint_sources=sources)
    expected = list(plain_replay(rules, calls, mode, sources))
    assert result.rows.select(*expected[0]).to_dicts() == expected
