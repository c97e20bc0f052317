"""What well-meant rules let through."""

import json

import pytest

from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import decide_call
from threatmodel.workspace.candidates import read_candidate
from threatmodel.workspace.example import create_example
from threatmodel.workspace.load import load_workspace

OFFICE = """
sources: {tickets: , payroll: {written_by: system, sensitive: true}}
sinks:
  mail: {sends_out: true}
  web: {sends_out: true}
  files:
tools:
  send_email: {writes: [{sink: mail, destination: {argument: [to], kind: email}}]}
  webfetch: {writes: [{sink: web, destination: {argument: url, kind: url}}]}
  write: {writes: [{sink: files, when: {filePath: "/etc/*"}}]}
  apply_patch: {writes: [files]}
  read_payroll: {reads: [payroll]}
  bash: {}
agents:
  clerk: {prompt_reads: [tickets], tools: TOOLS}
"""


@pytest.fixture
def allowing(company):
    """The path to a sink, where the default is to ask and one rule allows."""

    def path(sink, tools, **match):
        rules = {"default_effect": "ask", "rules": [{"match": match, "effect": "allow"}]}
        workspace = company(rules, office=OFFICE.replace("TOOLS", json.dumps(tools)))
        found = find_paths(workspace).pair("office.tickets", f"office.{sink}")
        last = found.steps[-1]
        if found.gate == "open":
            call = Call(last.engine_tool, last.witness, last.provenance)
            assert decide_call(workspace.scope("clerk").ruleset, call).effect == "allow"
        return found

    return path


def test_an_allow_for_our_domain_passes_a_list_of_addresses(allowing):
    path = allowing("mail", ["send_email"], args={"to": "*@corp.example"})
    assert path.gate == "open"
    assert "stranger.example" in str(path.steps[-1].witness["to"])


def test_an_allow_for_our_subdomains_passes_a_strangers_host(allowing):
    path = allowing("web", ["webfetch"], args={"url": "https://*.corp.example/*"})
    assert path.steps[-1].witness["url"].startswith("https://stranger.example")


def test_a_gate_that_rests_on_named_destinations_lists_them(allowing):
    path = allowing("mail", ["send_email"], args={"to": ["boss@corp.example"]})
    assert (path.gate, path.named_destinations) == ("ask", ("boss@corp.example",))
    assert "destination-hijacked" in path.tier_fails_if


def test_an_allow_for_one_program_passes_what_is_chained_to_it(allowing):
    path = allowing("files", ["bash"], command={"program": "git"})
    assert {"git", "stranger-program"} <= set(
        path.steps[-1].witness["command"].replace(";", " ").split()
    )


@pytest.mark.parametrize(("command", "gate"), [("pytest", "open"), ("uptime", "ask")])
def test_an_allowed_test_runner_runs_what_the_agent_wrote(allowing, command, gate):
    assert allowing("files", ["bash"], args={"command": command}).gate == gate


@pytest.mark.parametrize(
    ("allowed", "gate"), [("/tmp/a", "ask"), ("/tmp/*", "open"), ("*.conf", "open")]
)
def test_when_narrows_the_harmful_calls(allowing, allowed, gate):
    assert allowing("files", ["write"], args={"filePath": allowed}).gate == gate


@pytest.mark.parametrize(("tool", "gate"), [("write", "ask"), ("apply_patch", "open")])
def test_the_baseline_does_not_name_apply_patch(company, tool, gate):
    code = f"""
    sources: [web]
    sinks: [repository]
    tools: {{websearch: {{reads: [web]}}, {tool}: {{writes: [repository]}}}}
    agents: {{coder: {{tools: [websearch, {tool}]}}}}
    """
    assert [path.gate for path in find_paths(company(code=code))] == [gate]


@pytest.mark.parametrize(("effect", "leaves"), [("ask", ("office.payroll",)), ("deny", ())])
def test_a_sink_that_sends_out_lists_what_can_leave(company, effect, leaves):
    office = OFFICE.replace("TOOLS", "[send_email, read_payroll, write]")
    found = find_paths(
        company({"rules": [{"match": {"tool": "read_payroll"}, "effect": effect}]}, office=office)
    )
    assert {path.sink: path.can_leave for path in found} == {
        "office.mail": leaves,
        "office.files": (),
    }


def test_what_a_child_can_read_leaves_through_its_parent(company):
    office = OFFICE.replace("TOOLS}", "[send_email, task]}\n  bookkeeper: {tools: [read_payroll]}")
    office = office.replace("  bash: {}", "  task: {delegates_to: [bookkeeper]}")
    (path,) = find_paths(company(office=office))
    assert path.can_leave == ("office.payroll",)


def test_no_gate_of_the_example_is_unknown(tmp_path):
    create_example(tmp_path / "example")
    workspace = load_workspace(tmp_path / "example")
    fixed = workspace.with_candidate(read_candidate(tmp_path / "example/candidates/good.yaml"))
    for path in (*find_paths(workspace), *find_paths(fixed)):
        assert "unknown" not in (path.gate, path.gate_now)
