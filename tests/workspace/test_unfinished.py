"""Workspaces as they are during a workshop: half filled in, or with someone's file broken."""

from pathlib import Path

import pytest
from openpyxl import load_workbook

from threatmodel.core.errors import InputError
from threatmodel.workspace.departments.department_file import department_of, read_department_file
from threatmodel.workspace.departments.saving import save_department
from threatmodel.workspace.load import load_workspace

LEADS_HALF = """
sources: {invoices: {written_by: stranger}}
sinks: {payments: {severity: critical, tier: confirm}}
"""


def reach(workspace):
    """What each agent reads and changes."""
    inventory = workspace.inventory
    return {
        name: sorted(
            entry
            for tool in inventory.tools_of(agent)
            for entry in (*tool.reads, *(write.sink for write in tool.writes))
        )
        for name, agent in inventory.agents.items()
    }


def checks(workspace):
    return [warning.check for warning in workspace.warnings]


@pytest.mark.parametrize("tools", ["", "tools: {pay: {reads: invoices, writes: payments}}"])
def test_a_department_with_no_agent_gets_a_stand_in(load, tools):
    workspace = load(finance=LEADS_HALF + tools)
    assert reach(workspace) == {
        "the unbound agent of finance": ["finance.invoices", "finance.payments"]
    }
    assert workspace.scope("the unbound agent of finance").department == "finance"
    assert checks(workspace) == ["unbound-department"]


def test_an_unbound_entry_is_in_reach_of_every_agent_of_its_department(load):
    workspace = load(finance="sinks: {s: {unbound: yes}}\nagents: {a: , b: }")
    assert reach(workspace) == {"a": ["finance.s"], "b": ["finance.s"]}


def test_a_department_that_only_holds_what_others_use_is_not_unbound(load):
    user = "tools: {t: {reads: Shared.Invoices, writes: shared.payments}}\nagents: {a: {tools: t}}"
    workspace = load(shared=LEADS_HALF, it=user)
    assert reach(workspace) == {"a": ["shared.invoices", "shared.payments"]}
    assert checks(workspace) == []


def test_no_rule_closes_a_path_through_a_stand_in(load, cli):
    load("mode: enforce\ndefault_effect: deny", finance=LEADS_HALF)
    assert [pair["gate"] for pair in cli("paths", "--format", "json").json] == ["unknown"]
    findings = cli("inventory", "--format", "json").json["findings"]
    assert {each["remedy"] for each in findings} == {"Ask IT which tool that really is."}


def test_an_agent_whose_tools_are_unanswered_has_them_all(load):
    workspace = load(it="tools: {a: , b: }\nagents: {helper: {tools: unanswered}}")
    assert workspace.inventory.agents["helper"].tools == ("it.a", "it.b")
    assert checks(workspace) == ["unanswered-questions"]


def test_a_lead_gets_from_a_blank_workbook_to_a_path(load, cli):
    path = Path("departments/finance.xlsx")
    save_department(department_of({}), path)
    assert checks(load()) == ["empty-sheet", "empty-sheet"]
    book = load_workbook(path)
    book["What agents read"]["A6"] = "Supplier invoices"
    for cell, text in {"A6": "Payments", "B6": "We pay a stranger", "C6": "High"}.items():
        book["What agents change"][cell] = text
    book.save(path)
    run = cli("paths", "--format", "json")
    (pair,) = run.json
    assert (pair["source"], pair["sink"]) == ("finance.Supplier invoices", "finance.Payments")
    assert pair["gate"] in ("open", "unknown")
    assert "IT has yet to name the tools of finance" in run.err
    assert "who writes Supplier invoices" in run.err


def test_a_workbooks_references_and_rules_know_their_cells(load, errors):
    path = Path("departments/it.xlsx")
    rules = [{"match": {}, "effect": "ask"}, {"match": {}, "effect": "deny"}]
    save_department(department_of({"rules": rules, "agents": {"a": {}}}), path)
    assert load().scope("a").ruleset.rules[-1].location.cell == "IT settings!B7"
    save_department(department_of({"tools": {"t": {"reads": ["mail"]}}}), path, overwrite=True)
    assert errors()[0].startswith("departments/it.xlsx:IT tools!B6: ")


def test_a_workbook_and_yaml_for_one_department_is_an_error(errors):
    save_department(department_of({}), Path("departments/it.xlsx"))
    (only,) = errors(it="mode: off")
    assert "A department is one file" in only


@pytest.mark.parametrize(
    "text",
    ["sources: [", "mode: enforced", "policies: absent.md", "tools: {t: {reads: absent}}"],
)
def test_lenient_loading_leaves_out_only_the_broken_department(errors, text):
    it = """
    parent: hr
    sinks: {notes: {severity: low, tier: automatic, feeds: hr.notes}}
    agents: {helper: }
    """
    assert errors(it=it, hr=text)
    workspace = load_workspace(".", lenient=True)
    assert list(workspace.inventory.agents) == ["helper"]
    assert [(each.name, len(each.problems)) for each in workspace.broken] == [("hr", 1)]
    assert (workspace.warnings[0].check, workspace.warnings[0].severity) == (
        "broken-department",
        "critical",
    )


def test_lenient_loading_still_refuses_a_broken_organization(errors):
    errors("mode: enforced")
    with pytest.raises(InputError, match="enforced"):
        load_workspace(".", lenient=True)


def test_a_file_can_be_tried_before_it_is_saved(load):
    load(it="agents: {old: }")
    edited = read_department_file(Path("departments/it.yaml"), b"agents: {new: }")
    added = read_department_file(Path("departments/hr.yaml"), b"agents: {screener: }")
    assert list(load_workspace(".", trying=[edited, added]).inventory.agents) == ["screener", "new"]
    assert list(load().inventory.agents) == ["old"]


def test_guesses_are_reported_until_someone_confirms_them(load):
    (warning,) = load(it="tools: {a: {guess: yes}, b: }\nagents: {c: {guess: no}}").warnings
    assert (warning.check, warning.scope) == ("unconfirmed-guesses", "it")
    assert "1 guess that nobody has confirmed: a." in warning.message
