"""What is shared between alike uses, or kept across edits, is what would be worked out afresh."""

import json
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import threatmodel as tm
from benchmarks import paths as synthetic
from benchmarks.everything import write_traffic
from threatmodel.paths import pairs
from threatmodel.paths.analysis import Analysis
from threatmodel.paths.assumptions import ASSUMPTIONS
from threatmodel.paths.flow import Flow
from threatmodel.paths.guards import Guards
from threatmodel.paths.json_stream import as_json_text
from threatmodel.paths.wider_flow import WiderFlow
from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.policy.call import Call
from threatmodel.rules.expectations.check import Checker
from threatmodel.rules.expectations.files import read_expectations
from threatmodel.rules.expectations.mutants import _variants, try_mutants
from threatmodel.workspace import second_process
from threatmodel.workspace.candidates import candidate_of
from threatmodel.workspace.load import load_workspace
from threatmodel.workspace.model import Family

EDITS = [
    {"rules": [{"match": {"tool": "*", "provenance": "untrusted"}, "effect": "ask"}]},
    {"departments": {"d0_0": {"rules": [{"match": {"tool": "write"}, "effect": "deny"}]}}},
    {"agents": {"d0_1_agent0": {"taint_sources": ["task"], "tools": ["bash"]}}},
    {"departments": {"d0_1": {"sandbox": {"egress": []}, "mode": "enforce"}}},
    {"control": {"sees_arguments": True, "covers": ["mcp", "shell"]}},
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A synthetic company of twenty agents."""
    folder = tmp_path_factory.mktemp("shared") / "company"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(synthetic, "DEPARTMENTS", 2)
        synthetic.write_company(folder, 1)
    return folder


@pytest.mark.parametrize("assumed", [(), *((name,) for name in ASSUMPTIONS)])
def test_a_use_gets_the_ruling_that_it_would_get_alone(folder, assumed):
    workspace = load_workspace(folder)
    for edit in EDITS:
        workspace = workspace.with_candidate(candidate_of(edit))
        analysis = Analysis(workspace, assumed=frozenset(assumed))
        alone = Guards(analysis.guards.workspace, analysis.assumed)
        for use, ruling in analysis.intact.rulings.items():
            assert ruling == alone.ruling(replace(use, rulings={}, harm=None))


def test_an_edited_workspace_has_the_paths_of_one_that_was_never_searched(folder):
    workspace = load_workspace(folder)
    for edit in EDITS:
        workspace = workspace.with_candidate(candidate_of(edit))
        afresh = replace(workspace, family=Family())
        assert find_paths(workspace).to_json() == find_paths(afresh).to_json()


def test_a_replay_after_each_edit_decides_as_one_on_fresh_traces(folder, tmp_path):
    write_traffic(folder, file := tmp_path / "calls.jsonl", 2_000)
    workspace, kept = tm.load(folder), tm.read_traces(file)
    for edit in EDITS:
        workspace = workspace.with_candidate(candidate_of(edit))
        assert workspace.replay(kept).rows.equals(workspace.replay(file).rows)


def test_paths_are_streamed_alike_in_batches(folder, monkeypatch):
    monkeypatch.setattr(pairs, "BATCH", 7)
    found = find_paths(load_workspace(folder))
    assert len(found) > 50
    assert json.loads("".join(as_json_text(found))) == found.to_json()


def test_a_mutant_is_noticed_just_if_some_test_fails_on_it(folder, tmp_path):
    workspace = load_workspace(folder).with_arguments_confirmed()
    chance, inventory = random.Random(1), workspace.inventory
    known = [each for each in Analysis(workspace).enforced.gates().items() if each[1] != "unknown"]
    gates = [{"source": a, "sink": b, "expect": gate} for (a, b), gate in chance.sample(known, 6)]
    decisions = [
        {"agent": name, "tool": call.tool, "expect": workspace.scope(name).decide(call)[0].effect}
        for name, agent in inventory.agents.items()
        for call in [Call(chance.choice(inventory.tools_of(agent)).short_name)]
    ]
    (tmp_path / "t.yaml").write_text(json.dumps({"decisions": decisions, "gates": gates}))
    tests = read_expectations([tmp_path / "t.yaml"], workspace)
    failing = [
        not all(each.passed for each in Checker(changed).check(tests))
        for policy in workspace.policies
        for at in range(len(policy.written))
        for _, rules, _ in _variants(policy, at)
        for changed in [workspace.with_swapped(policy, replace(policy, rules=rules))]
    ]
    assert 0 < sum(failing) < len(failing)
    assert [each.fate == "noticed" for each in try_mutants(workspace, tests)] == failing


def test_a_second_process_changes_neither_the_report_nor_the_fixes(folder, tmp_path, monkeypatch):
    write_traffic(folder, tmp_path / "calls.jsonl", 600)

    def answers():
        company = tm.load(folder)
        company.report(tmp_path / "report.html", tmp_path / "calls.jsonl", overwrite=True)
        fixes = company.fixes(tmp_path / "calls.jsonl", most=4)
        return (tmp_path / "report.html").read_text(), fixes.to_json(), fixes.warnings

    here = answers()
    monkeypatch.setattr(second_process, "FEWEST_AGENTS", 0)
    monkeypatch.setattr(second_process, "FEWEST_CALLS", 0)
    # This process would otherwise do the work itself, before the other has started.
    monkeypatch.setattr("threatmodel.policy.shell.workers._take_over", lambda job, pending: False)
    assert answers() == here
    assert any(fix["price"]["asks"] or fix["price"]["blocked"] for fix in here[1]["fixes"])


_NODES = st.integers(0, 7)
_GOALS = st.dictionaries(_NODES, st.integers(1, 7))


@given(st.lists(st.tuples(st.lists(st.tuples(_NODES, _NODES), max_size=6), _GOALS, st.booleans())))
def test_a_widened_flow_reaches_what_a_new_one_does(steps):
    onward, goals = [[] for _ in range(8)], {}
    flow = Flow(onward, 3)
    for links, more, keeps_goals in steps:
        onward = [[*own, *(b for a, b in links if a == node)] for node, own in enumerate(onward)]
        goals = more | goals if keeps_goals else more
        flow, new = WiderFlow(flow, {a: onward[a] for a, _ in links}), Flow(onward, 3)
        assert flow.sources_at == new.sources_at
        assert flow.leading_to(goals) == new.leading_to(goals)
