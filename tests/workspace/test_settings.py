from datetime import date

import pytest

from threatmodel.workspace.candidates import parse_candidate
from threatmodel.workspace.settings import Control, Sandbox, Thresholds

IT = """
control: {fails: Closed, covers: [File, apply patch]}
sandbox: {egress: corp.example, read_only: config, hides: [wiki]}
thresholds: {min_sessions: "1,000"}
sources: {wiki: {written_by: employee}}
sinks: {config: {severity: high, tier: never}, wiki: {severity: low, tier: automatic}}
tools: {bash: , edit: {reads: wiki, writes: [config, wiki]}, webfetch: , patch: , deploy: ,
  save: {route: file}}
agents:
  helper: {tools: edit, control: {sees_arguments: no}, attended: no}
  job: {origin: backend, sandbox: none}
"""


@pytest.fixture
def company(load):
    return load("thresholds: {max_interrupted: 5%}\ncontrol: {sees_arguments: yes}", it=IT)


def test_each_key_of_the_control_comes_from_its_nearest_scope(company):
    assert company.scope("helper").control == Control(
        fails="closed",
        sees_arguments=False,
        covers=frozenset({"file", "apply_patch"}),
        stated=frozenset({"fails", "covers", "sees_arguments"}),
    )
    assert company.scope("job").control.runs == "server"
    assert company.scope().control.stated == {"sees_arguments"}
    assert company.scope("job").thresholds == Thresholds(0.05, 1000, 7)


def test_the_nearest_sandbox_decides(company):
    assert company.scope("helper").sandbox == Sandbox(
        ("corp.example",), frozenset({"it.config"}), frozenset({"it.wiki"})
    )
    assert company.scope("job").sandbox is None


def test_a_candidate_changes_the_control_and_the_sandbox(company):
    change = "departments: {it: {control: {runs: server}, sandbox: {egress: []}}}"
    scope = company.with_candidate(parse_candidate(change)).scope("helper")
    assert (scope.control.runs, scope.control.fails) == ("server", "closed")
    assert scope.sandbox == Sandbox(egress=())


def test_defaults_are_named_as_assumptions(company):
    helper, job = company.inventory.agents.values()
    assert (helper.attended, helper.assumed) == (False, ("origin",))
    assert (job.attended, job.assumed) == (True, ("attended",))


def test_a_tools_route_comes_from_its_name_unless_stated(company):
    routes = [tool.route for tool in company.inventory.tools.values()]
    assert routes == ["shell", "file", "web", "apply_patch", "mcp", "file"]


@pytest.mark.parametrize("text", ["2030-06-13", "13 June 2030", "13.06.2030", "2030/6/13"])
def test_a_date_is_read_in_any_spelling_that_has_one_meaning(load, text):
    assert load(f"review_due: {text}").scope().layers[0].review_due == date(2030, 6, 13)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("review_due: 01/02/2030", "could be more than one"),
        ("review_due: June 2030", "could be more than one"),
        ("review_due: 2030-02-31", "is not a date"),
        ("review_due: 2030-13-01", "is not a date"),
        ("thresholds: {max_interrupted: 20}", "Write it as 20% or as 0.2"),
        ("thresholds: {min_days: 1.5}", "not a whole number"),
        ("control: {covers: [shel]}", "Did you mean 'shell'?"),
        ("control: {sees_arguments: unanswered}", "Expected yes or no"),
        ("sandbox: {read_only: [absent]}", "no sink named 'absent'"),
        ("sandbox: yes", "Expected a mapping"),
        ("agents: {a: {in_traces: {agents: b}}, b: }", "already stands for the agent 'b'"),
    ],
)
def test_an_unclear_setting_is_an_error(errors, text, message):
    (only,) = errors(it=text)
    assert message in only


@pytest.mark.parametrize("text", ["nobody", "N/A", "TBD", "'-'"])
def test_a_word_for_no_one_is_no_approver(load, text):
    sinks = load(it=f"sinks: {{s: {{approver: {text}}}}}").inventory.sinks
    assert sinks["it.s"].approver is None


def test_a_runtime_brings_its_tools_and_its_coverage(load):
    workspace = load(it="agents: {coder: {runtime: Codex, tools: [bash]}}")
    assert workspace.inventory.tools["it.bash"].shell
    assert "web" not in workspace.scope("coder").control.covers


def test_a_missing_receipt_is_an_error_where_it_is_cited(errors):
    (only,) = errors(it="receipt: absent.json")
    assert only.startswith("departments/it.yaml:1: receipt: absent.json")
