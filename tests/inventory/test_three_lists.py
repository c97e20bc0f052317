import pytest

from threatmodel.inventory.three_lists import take_inventory
from threatmodel.workspace.candidates import parse_candidate
from threatmodel.workspace.load import load_workspace

IT = """
sources:
  tickets: {written_by: stranger}
  web: {written_by: partner}
  wiki: {written_by: employee}
sinks:
  accounts: {outcome: "<b>An account</b> is taken over", severity: critical, tier: confirm}
  servers: {outcome: A server is changed, severity: high, tier: confirm}
tools:
  read_ticket: {reads: [tickets, wiki]}
  webfetch: {reads: web}
  reset: {writes: accounts}
  edit: {writes: servers}
  bash: {}
agents:
  helper: {tools: [read_ticket, webfetch, reset, edit]}
"""
RESET_GAP = ("unnamed-sink", "it.accounts", "it.reset")


@pytest.fixture
def company(write, tmp_path):
    write("organization.yaml", "organization: Example Co")
    write("departments/it.yaml", IT)
    return load_workspace(tmp_path)


def gaps(workspace, change=None):
    if change:
        workspace = workspace.with_candidate(parse_candidate(change))
    return [(each.check, *each.subject) for each in take_inventory(workspace).findings]


def test_an_unmarked_source_and_an_unnamed_sink_are_gaps_worst_first(company):
    assert gaps(company) == [RESET_GAP, ("unmarked-source", "it.tickets", "it.read_ticket")]


def test_marking_the_tool_and_naming_the_sink_closes_them(company):
    change = "taint_sources: [read_ticket, webfetch]\nrules: [{match: {tool: res*}, effect: ask}]"
    assert gaps(company, change) == []


@pytest.mark.parametrize(
    ("rule", "named"),
    [
        ("{match: {provenance: untrusted}, effect: deny}", True),
        ("{match: {tool: reset, args: {user: root}}, effect: deny}", True),
        ("{match: {tool: reset}, effect: allow}", False),
        ("{match: {tool: Reset}, effect: ask}", False),
        ("{match: {args: {path: '*.env'}}, effect: deny}", False),
    ],
)
def test_only_a_rule_that_could_guard_the_tool_names_its_sink(company, rule, named):
    assert (RESET_GAP not in gaps(company, f"rules: [{rule}]")) == named


@pytest.mark.parametrize(
    ("change", "gap"),
    [
        ("{prompt_reads: [tickets]}", ("prompt-source", "it.tickets")),
        ("{tools: [bash]}", ("unmarked-source", "it.web", "it.bash")),
        ("{origin: backend}", ("unmarked-source", "it.web", "it.webfetch", "backend")),
        ("{taint_sources: [read_ticket]}", ("unmarked-source", "it.web", "it.webfetch")),
        ("{answer_reaches: [servers]}", ("answer-sink", "it.servers")),
        ("{tools: [reset]}", ("unread-source", "it.tickets")),
        ("{tools: [reset]}", ("unreached-sink", "it.servers")),
    ],
)
def test_each_way_round_the_marks_and_rules_is_a_gap(company, change, gap):
    assert gap not in gaps(company)
    assert gap in gaps(company, f"agents: {{helper: {change}}}")


def test_the_command_prints_four_lists(company, cli):
    result = cli("inventory", "--format", "json").json
    assert list(result) == ["sources", "marked_tools", "sinks", "findings"]
    assert result["sources"][0]["read_by"] == [
        {"agent": "helper", "tool": "it.read_ticket", "marked": False, "in_place_of": None}
    ]
    assert [(t["name"], t["agents"]) for t in result["marked_tools"]] == [
        ("it.webfetch", ["helper"])
    ]
    assert "baseline:untrusted-high-risk" in result["sinks"][1]["reached_by"][0]["rules"]


def test_the_text_form_names_each_gap(company, cli):
    run = cli("inventory")
    assert run.code == 0
    assert "2 gaps" in run.out
    assert "unmarked-source" in run.out


def test_a_notebook_gets_frames_and_escaped_text(company):
    result = take_inventory(company)
    assert list(result.sinks["severity"]) == ["critical", "high"]
    assert "&lt;b&gt;An account" in result._repr_html_()


def test_nothing_to_list_is_bad_input(cli, write):
    assert "needs a workspace" in cli("inventory").err
    write("organization.yaml", "")
    run = cli("inventory")
    assert (run.code, run.out) == (2, "")
    assert "holds no department" in run.err


def test_a_taint_source_that_the_control_does_not_see_is_not_marked(company):
    blind = company.with_candidate(parse_candidate("control: {covers: [file, mcp]}"))
    found = take_inventory(blind)
    assert found.marked == ()
    assert ("unmarked-source", "it.web", "it.webfetch", "unseen") in gaps(blind)
