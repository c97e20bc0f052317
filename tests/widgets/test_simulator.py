import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import threatmodel as tm
from threatmodel.policy.languages.engine.documents import policy_of
from threatmodel.policy.languages.engine.editing import rule_text
from threatmodel.widgets.bench.draft import Draft
from threatmodel.widgets.bench.on_disk import OnDisk
from threatmodel.widgets.bench.trial import Trial
from threatmodel.widgets.readout import Weeks
from threatmodel.workspace.load import standalone


@pytest.fixture
def simulator(shop):
    return tm.load(shop).simulator()


def seen(simulator, sink="shop.payments"):
    return simulator.replay.summary()["ask"], simulator.paths.pair("shop.mail", sink).gate


def mark(simulator, tool):
    simulator.tool.value = tool
    simulator.switch_mark()


def test_editing_a_rule_updates_the_asks_the_chart_and_the_graph(simulator):
    chart = simulator.chart.value
    assert seen(simulator) == (1, "open")
    simulator.editor.rewrite("{id: ask-pay, match: {tool: pay}, effect: ask}")
    assert seen(simulator) == (3, "ask")
    assert "▲ from 1" in simulator.figures.value
    assert simulator.chart.value != chart
    assert simulator.graph.browsing.focus.kind == "changes"
    assert [story["gate"] for story in simulator.graph.screen["stories"]] == ["ask"]


def test_moving_an_allow_after_an_ask_opens_the_path(simulator):
    simulator.editor.list.value = 1
    simulator.editor.move(1)
    assert seen(simulator, "shop.letters") == (0, "open")
    assert simulator.editor.list.value == 2
    simulator.editor.move(-1)
    assert simulator.candidate == {}


def test_a_rule_can_be_added_changed_removed_and_the_change_undone(simulator):
    simulator.editor.add()
    assert seen(simulator) == (1, "open")
    simulator.editor.rewrite("- {match: {tool: pay}, effect: ask}")
    simulator.editor.effect.value = "deny"
    assert seen(simulator) == (1, "deny")
    simulator.editor.remove()
    assert simulator.candidate == {}
    simulator.bar.undo.click()
    assert seen(simulator) == (1, "deny")


def test_marking_a_tool_keeps_the_engines_own_marks(simulator):
    mark(simulator, "read_mail")
    assert seen(simulator) == (2, "ask")
    assert {"read_mail", "webfetch"} <= set(simulator.candidate["taint_sources"])
    simulator.switch_mark()
    assert simulator.candidate == {}


def test_a_mark_on_the_organization_reaches_an_agent_that_was_given_its_own(simulator):
    simulator.scope.value = "agent:clerk"
    mark(simulator, "send")
    simulator.scope.value = "organization:"
    mark(simulator, "read_mail")
    assert seen(simulator) == (2, "ask")


def test_switching_a_scopes_mode_changes_what_is_stopped_today(simulator):
    chart = simulator.chart.value
    simulator.scope.value = "department:shop"
    simulator.mode.value = "enforce"
    assert simulator.candidate == {"departments": {"shop": {"mode": "enforce"}}}
    assert simulator.paths.pair("shop.mail", "shop.letters").gate_now == "ask"
    assert simulator.chart.value != chart


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id: a\nmatch: {tool: *}", "line 2"),
        ("just words", "expected one rule"),
        ("{match: {}, effect: ask, effect: allow}", "repeats 'effect'"),
    ],
)
def test_a_rule_that_cannot_be_read_is_not_applied_and_stays_in_the_box(
    simulator, said, text, cause
):
    simulator.editor.rewrite(text)
    assert cause in said(simulator.status)
    simulator.editor.list.value = 1
    simulator.editor.list.value = 0
    assert (simulator.candidate, simulator.editor.text.shown["text"]) == ({}, text)


def test_a_malformed_rule_fails_closed_as_in_the_engine_and_says_so(simulator, said):
    simulator.editor.rewrite("{match: {tool: pay}, effect: Ask}")
    assert simulator.replay.summary()["fail_closed"] == 4
    assert "'Ask' is not an effect" in said(simulator.alarms)


def test_the_saved_candidate_gives_the_same_results_on_the_command_line(simulator, shop, cli):
    mark(simulator, "read_mail")
    simulator.editor.list.value = 1
    simulator.editor.move(1)
    simulator.bar.save_as()
    options = ("-w", shop, "--candidate", shop / "candidates/my-changes.yaml", "--format", "json")
    assert cli("replay", *options).json == simulator.replay.summary()
    assert [path["gate"] for path in cli("paths", *options).json] == [
        path.gate for path in simulator.paths
    ]


@pytest.mark.parametrize("name", ["theirs", "../organization", "C:\\x", ""])
def test_saving_never_replaces_anothers_file_or_leaves_the_folder(simulator, shop, write, name):
    write("shop/candidates/theirs.yaml", "mode: enforce")
    before = {path: path.read_bytes() for path in shop.rglob("*.yaml")}
    simulator.editor.add()
    simulator.bar.name.value = name
    simulator.bar.save_as()
    assert {path: path.read_bytes() for path in shop.rglob("*.yaml")} == before


def test_without_traces_the_asks_are_unknown_and_the_paths_still_change(shop, said):
    (shop / "traces/calls.jsonl").unlink()
    simulator = tm.load(shop).simulator()
    mark(simulator, "read_mail")
    assert "The asks are unknown" in said(simulator.chart)
    assert simulator.paths.pair("shop.mail", "shop.payments").gate == "ask"


def test_the_chart_keeps_a_quiet_week_in_its_place(simulator):
    labels, logged, stopped = Weeks(simulator.replay.traces).counts(simulator.replay)
    assert (labels, logged, stopped) == (["Jan 07", "Jan 14", "Jan 21"], [0, 0, 1], [0, 0, 0])


RULE = st.fixed_dictionaries(
    {"match": st.sampled_from([{"tool": [1]}, {"tool": [1.0]}]), "effect": st.just("ask")},
    optional={"id": st.sampled_from(["a", "b", "c", "d, e", " f", 7])},
)


@settings(max_examples=80)
@given(st.data(), st.lists(RULE, max_size=4), st.lists(RULE, max_size=2))
def test_any_edit_becomes_a_candidate_with_exactly_those_rules(data, written, new):
    wanted = data.draw(st.permutations(written + new))[: data.draw(st.integers(0, 6))]
    disk = OnDisk(standalone([policy_of(written)]))
    draft = Trial(disk, Draft()).with_texts("organization:", tuple(map(rule_text, wanted)))
    rules = [
        rule.raw
        for policy in Trial(disk, draft).workspace("draft").policies
        for rule in policy.rules
    ]
    assert repr(rules) == repr(wanted)
