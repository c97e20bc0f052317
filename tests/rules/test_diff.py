import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import strategies
from tests.small_policies import OFFICE, alone, decided, office, policy, rule, trace
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.languages.engine.documents import parse_markdown
from threatmodel.policy.proofs import search
from threatmodel.rules.diff.compare import compare, diff
from threatmodel.rules.diff.loosenings import loosenings
from threatmodel.rules.diff.proofs import is_looser
from threatmodel.traces.read import read_traces
from threatmodel.workspace.candidates import NewPolicy, candidate_of
from threatmodel.workspace.load import standalone

ASK = rule("ask", "ask", "send", provenance="untrusted")
DENY = rule("deny", "deny", "send", args={"to": "*@rival.example"})
TOOLS = OFFICE["agents"]["clerk"]["tools"]
TODAY = {
    "mode": "enforce",
    "default_effect": "ask",
    "taint_sources": ["read_inbox"],
    "control": {"fails": "closed"},
    "sandbox": {"egress": ["docs.example"]},
    "rules": [rule("most", "allow", ["send", "read_inbox"]), ASK, DENY],
}


def assert_confirmed(old, new, found):
    for each in found:
        if each.witness and each.kind in ("rule", "fail-closed", "mode"):
            key = each.scopes[0].layers[-1].key
            decisions = [decide_call(w.scope_at(key).ruleset, each.witness) for w in (old, new)]
            assert decisions == [each.before, each.after]
        if each.before:
            assert is_looser(each.before, each.after)


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"remove_rules": ["deny"]}, "rule"),
        ({"remove_rules": ["ask"], "rules": [ASK]}, "rule"),
        ({"agents": {"clerk": {"rules": [rule("x", "allow", "post")]}}}, "rule"),
        ({"departments": {"office": {"default_effect": "allow"}}}, "rule"),
        ({"agents": {"clerk": {"mode": "dry_run"}}}, "mode"),
        ({"mode": "off"}, "mode"),
        ({"taint_sources": ["webfetch"]}, "taint-source"),
        ({"agents": {"clerk": {"origin": "backend"}}}, "taint-source"),
        ({"agents": {"clerk": {"tools": TOOLS}}}, "tool"),
        ({"agents": {"clerk": {"prompt_reads": ["staff"]}}}, "setup"),
        ({"agents": {"clerk": {"answer_reaches": ["notes"]}}}, "setup"),
        ({"control": {"fails": "open"}}, "setup"),
        ({"control": {"covers": ["file"]}}, "setup"),
        ({"sandbox": "none"}, "setup"),
    ],
)
def test_each_kind_of_loosening_is_seen_without_traces(write, change, kind):
    today = office(write, TODAY, {"tools": TOOLS[:-1]})
    result = diff(today, candidate_of(change))
    assert result.may_loosen
    assert kind in {each.kind for each in result.loosenings if each.certain}
    assert kind == "setup" or all(each.witness for each in result.loosenings if each.kind == kind)
    assert_confirmed(today, today.with_candidate(candidate_of(change)), result.loosenings)
    assert "looser" in repr(result)


@pytest.mark.parametrize(
    "change",
    [
        {"rules": [rule("more", "deny", "p*")]},
        {"remove_rules": ["deny"], "rules": [{**DENY, "id": "renamed"}]},
        {"remove_rules": ["deny"], "rules": [rule("wider", "deny", "send", args={"to": "*@r*"})]},
        {"default_effect": "deny"},
        {"taint_sources": ["read_inbox", "look_up"]},
        {"agents": {"clerk": {"tools": ["send"]}}},
        {"agents": {"clerk": {"tools": TOOLS, "rules": [rule("no", "deny", "rotate")]}}},
        {"sandbox": {"egress": []}},
    ],
)
def test_a_change_that_only_tightens_is_proved_to(write, change):
    result = diff(office(write, TODAY, {"tools": TOOLS[:-1]}), candidate_of(change))
    assert not result.may_loosen


@pytest.mark.parametrize(
    "today",
    [
        alone(rule("bad", "deny", "pay", args={"amount": 100})),
        alone(rule("parsed", "allow", "terminal", command={"program": "git"})),
        standalone([parse_markdown("```policy\n- [\n```")]),
    ],
)
def test_a_fail_closed_deny_that_goes_away_is_a_loosening(today):
    (only,) = diff(today, NewPolicy(policy())).loosenings
    assert (only.kind, only.before.fail_closed, only.after.effect) == ("fail-closed", True, "allow")


def test_a_new_mark_loosens_where_a_rule_prefers_untrusted_sessions():
    today = alone(rule("odd", "deny", "send", provenance="trusted"))
    (only,) = loosenings(today, today.with_taint_sources([*today.scope().taint_sources, "read"]))
    assert (only.witness.provenance, only.before.effect) == ("untrusted", "deny")


def test_an_allow_is_listed_once_for_each_rule_that_it_undoes():
    today = alone(ASK, DENY)
    found = loosenings(today, alone(ASK, DENY, rule("late", "allow", "send")))
    assert {each.before.rule_id for each in found} == {"ask", "deny"}


def test_removing_two_rules_that_are_written_alike_is_seen():
    today = standalone([parse_markdown(f"```json\n{json.dumps([DENY, DENY])}\n```")])
    assert diff(today, NewPolicy(policy())).may_loosen


def test_what_cannot_be_ruled_out_counts_as_looser(monkeypatch):
    monkeypatch.setattr(search, "MAX_DRAFTS", 0)
    result = diff(alone(rule("hard", "deny", "unproved")), NewPolicy(policy()))
    assert result.may_loosen
    assert not any(each.certain or each.witness for each in result.loosenings)


@settings(max_examples=80)
@given(
    strategies.rules,
    strategies.rules,
    st.data(),
    st.lists(strategies.calls, min_size=20, max_size=20),
)
def test_no_looser_call_is_missed_and_every_witness_is_looser(rules, others, data, calls):
    edited = data.draw(st.permutations([*rules, *others[:1]]))[data.draw(st.integers(0, 1)) :]
    old, new = (alone(*each).with_mode(data.draw(strategies.modes)) for each in (rules, edited))
    found = loosenings(old, new)
    assert_confirmed(old, new, found)
    for call in calls:
        before, after = decided(old, call), decided(new, call)
        if is_looser(before, after):
            assert found
        if is_looser(replace(before, enforced=False), after) and not before.fail_closed:
            ways = {(e.before.rule, e.after.rule) for e in found if e.kind == "rule" and e.certain}
            doubt = any(each.kind == "mode" or not each.certain for each in found)
            assert doubt or (before.rule, after.rule) in ways


def test_recorded_calls_are_grouped_by_the_rule_responsible(write):
    today = office(write, {"rules": [rule("notes", "ask", "note"), ASK]})
    sessions = [[("note", {"text": "a"}), ("note", {})], [("read_inbox", {}), ("send", {})]]
    change = candidate_of({"remove_rules": ["notes"], "taint_sources": ["read_inbox"]})
    data = diff(today, change, read_traces(trace(write, *sessions))).to_json()
    assert [data[key] for key in ("changed", "loosened", "tightened")] == [3, 2, 1]
    assert [
        (g["rule"], g["calls"], g["sessions"], g["provenance_changed"]) for g in data["groups"]
    ] == [
        ("notes", 2, 1, False),
        ("ask", 1, 1, True),
    ]
    assert data["groups"][0]["examples"][0]["args"] == {"text": "a"}
    (load,) = data["departments"]
    assert (load["department"], load["asks_before"], load["asks_after"]) == ("office", 2, 1)
    assert [path["sink"] for path in data["paths"]["opened"]] == ["office.notes"]
    assert [path["sink"] for path in data["paths"]["closed"]] == ["office.mail"]


def test_a_block_that_is_only_logged_now_is_a_loosened_call(write):
    today = alone(DENY).with_mode("enforce")
    traces = read_traces(trace(write, [("send", {"to": "a@rival.example"}), ("send", {})]))
    assert diff(today, candidate_of({"mode": "dry_run"}), traces).summary()["loosened"] == 1


def test_several_candidates_are_each_compared_with_today():
    changes = [candidate_of({"remove_rules": ["deny"]}), candidate_of({"rules": [DENY]})]
    result = compare(alone(DENY), changes)
    assert [each.may_loosen for each in result] == [True, False]
    assert "Ways looser" in result._repr_html_()


@pytest.mark.parametrize("output_format", ["text", "json"])
def test_the_ci_option_fails_on_a_loosening_that_no_trace_shows(cli, write, output_format):
    office(write, TODAY)
    trace(write, [("look_up", {})], name="traces/calls.jsonl")
    write("looser.yaml", "mode: dry_run")
    write("tighter.yaml", "default_effect: deny")

    def run(*more):
        return cli("diff", "--format", output_format, "--candidate", "tighter.yaml", *more).code

    assert run("--fail-on-loosening") == 0
    assert run("--candidate", "looser.yaml") == 0
    assert run("--candidate", "looser.yaml", "--fail-on-loosening", "--mode", "enforce") == 1


def test_a_weaker_mode_is_listed_once_whatever_shows_it_in_each_scope(write):
    today = office(write, {"mode": "enforce"}, rules=[DENY])
    (found,) = loosenings(today, today.with_candidate(candidate_of({"mode": "dry_run"})))
    assert (found.kind, len(found.scopes)) == ("mode", 3)


def test_a_weaker_mode_is_not_shown_by_a_call_that_now_fails_closed():
    today, changed = alone(DENY).with_mode("enforce"), alone(DENY, {"match": {}})
    (only,) = loosenings(today, changed)
    assert (only.kind, only.witness) == ("mode", None)
