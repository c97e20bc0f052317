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


def test_todays_policy_interrupts_too_much_and_misses_most_attacks(cli):
    totals = cli("replay", "--format", "json").json

    assert share_interrupted(totals, "benign") > BUDGET
    assert share_interrupted(totals, "attack") < 0.5
    assert totals["fail_closed"] > 0
    assert totals["skipped"] == totals["uncertain"] == 0


def test_the_good_candidate_stops_every_attack_within_each_departments_budget(cli, company):
    for file in company.trace_folder.iterdir():
        totals = cli("replay", file, *GOOD, "--format", "json").json

        assert share_interrupted(totals, "attack") == 1
        assert share_interrupted(totals, "benign") <= BUDGET


def test_the_good_candidate_leaves_open_only_what_may_be_automatic(cli, company):
    after = gates(cli("paths", *GOOD, "--format", "json"))

    still_open = {sink for (_, sink), gate in after.items() if gate == "open"}
    assert {company.inventory.sinks[sink].tier for sink in still_open} == {"automatic"}
    assert after["procurement.supplier_quotes", "procurement.bank_details"] == "ask"
