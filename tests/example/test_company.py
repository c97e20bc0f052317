"""The story that the example company has to tell, before and after its good candidate."""

import json
from collections import defaultdict

import pytest

from threatmodel.workspace.example import create_example
from threatmodel.workspace.load import load_workspace

GOOD = ("--candidate", "candidates/good.yaml")
BUDGET = 0.2


@pytest.fixture(autouse=True)
def company(tmp_path):
    create_example(tmp_path)
    return load_workspace(tmp_path)


def gates(run):
    return {(pair["source"], pair["sink"]): pair["gate"] for pair in run.json}


def share_interrupted(totals, label):
    return totals["labels"][label]["interrupted"] / totals["labels"][label]["sessions"]


def test_it_loads_without_a_warning(company):
    assert company.warnings == ()


def test_the_traces_use_only_what_the_inventory_gives_each_agent(company):
    used = defaultdict(set)
    for file in company.trace_folder.iterdir():
        for call in map(json.loads, file.read_bytes().splitlines()):
            used[call["agent"]].add(call["tool"])

    inventory = company.inventory
    assert used == {
        name: {inventory.tools[tool].short_name for tool in agent.tools}
        for name, agent in inventory.agents.items()
    }


def test_todays_policy_has_every_kind_of_gate(cli):
    today = gates(cli("paths", "--format", "json"))

    assert today["procurement.supplier_quotes", "procurement.bank_details"] == "open"
    assert today["procurement.supplier_websites", "procurement.bank_details"] == "ask"
    assert today["it.helpdesk_mail", "it.second_factor"] == "deny"


def test_no_gate_is_unknown_before_or_after(cli):
    for options in ((), GOOD):
        assert set(gates(cli("paths", *options, "--format", "json")).values()) == {
            "open",
            "ask",
            "deny",
        }


def test_paths_cross_departments(cli):
    today = gates(cli("paths", "--format", "json"))

    assert today["procurement.supplier_quotes", "finance.payments"] == "open"
    assert today["hr.applications", "it.passwords"] == "open"


def test_only_the_good_candidate_lints_clean_and_passes_the_companys_tests(cli):
    assert cli("lint").code == cli("test").code == 1
    assert "No findings" in cli("lint", *GOOD).out
    assert cli("test", *GOOD).code == 0


def test_the_good_candidate_turns_the_verdict_from_not_ready_to_ready(cli):
    assert cli("check", "--format", "json").json["verdict"] == "not_ready"
    assert cli("check", *GOOD, "--format", "json").json["verdict"] == "ready"


def test_todays_policy_interrupts_procurement_too_much_and_misses_most_attacks(cli):
    totals = cli("replay", "--format", "json").json
    procurement = cli("replay", "traces/synthetic-procurement.jsonl", "--format", "json").json

    assert share_interrupted(procurement, "benign") > BUDGET
    assert share_interrupted(totals, "attack") < 0.5
    assert totals["fail_closed"] > 0
    assert totals["skipped"] == totals["uncertain"] == 0


def test_the_good_candidate_stops_every_attack_within_each_departments_budget(cli, company):
    for file in company.trace_folder.iterdir():
        totals = cli("replay", file, *GOOD, "--format", "json").json

        assert share_interrupted(totals, "attack") == 1
        assert share_interrupted(totals, "benign") <= BUDGET


def test_the_good_candidate_closes_every_path_that_needs_it(cli, company):
    enough = {"confirm": {"ask", "deny"}, "never": {"deny"}}
    tiers = {name: sink.tier for name, sink in company.inventory.sinks.items()}

    after = gates(cli("paths", *GOOD, "--format", "json"))

    guarded = {pair: gate for pair, gate in after.items() if tiers[pair[1]] in enough}
    assert {sink for _, sink in guarded} == {sink for sink in tiers if tiers[sink] in enough}
    assert [pair for pair, gate in guarded.items() if gate not in enough[tiers[pair[1]]]] == []
