"""What a runtime and a receipt change in the paths."""

import json

import msgspec
import pytest

from threatmodel.core.bundled import bundled
from threatmodel.policy.globs import fits
from threatmodel.workspace.coverage import cite, control_for
from threatmodel.workspace.departments.runtime import own_files
from threatmodel.workspace.receipts import Program, digest
from threatmodel.workspace.settings import Control

ALL = ("file", "apply_patch", "shell", "web", "mcp")


@pytest.fixture
def paths(cli, write):
    def find(agent, organization="{}"):
        write("organization.yaml", organization)
        write(
            "departments/it.yaml",
            f"""
            sources: {{mail: {{written_by: stranger}}}}
            sinks: {{pay: {{severity: high, tier: confirm}}}}
            tools: {{pay: {{writes: [pay]}}}}
            agents: {{coder: {{{agent}}}}}
            """,
        )
        ran = cli("paths", "--format", "json")
        ran.gates = {(p["source"], p["sink"]): p["gate"] for p in json.loads(ran.out or "[]")}
        return ran

    return find


@pytest.fixture
def receipt(write, tmp_path):
    def make(**coverage):
        stored = bundled("department_templates") / "company/receipts/example.json"
        write("project/.opencode/plugins/guard.js", "// A guard.")
        watched = {name: digest(tmp_path / "project" / name) for name in (".opencode", "new.json")}
        changes = {"coverage": dict.fromkeys(ALL, "yes") | coverage, "configuration": watched}
        write(
            "r.json", json.dumps(json.loads(stored.read_bytes()) | changes | {"project": "project"})
        )

    return make


def test_a_shell_alone_reaches_the_web_the_configuration_and_the_credentials(paths):
    ran = paths("runtime: opencode, tools: [bash]")

    assert ran.gates == {
        ("it.web", "it.opencode_config"): "open",
        ("it.web", "it.opencode_credentials"): "open",
    }
    assert "also offers read, write, edit, apply_patch, webfetch and websearch" in ran.err


def test_an_agent_that_lists_no_tools_has_the_built_in_ones(paths):
    assert ("it.web", "it.claude_code_config") in paths("runtime: Claude Code").gates


@pytest.mark.parametrize(
    ("globs", "gate"),
    [
        ("'*opencode.json'", "open"),
        ("['*opencode*', '*AGENTS.md']", "open"),
        ("['*opencode*', '*AGENTS.md*']", "deny"),
    ],
)
def test_a_rule_protects_the_configuration_only_if_it_names_all_of_it(paths, globs, gate):
    rules = f"rules: [{{match: {{tool: write, args: {{filePath: {globs}}}}}, effect: deny}}]"
    rules += "\ncase_sensitive_paths: true\ncontrol: {sees_arguments: true}"

    ran = paths("runtime: opencode, tools: [write], prompt_reads: [mail]", rules)

    assert ran.gates["it.mail", "it.opencode_config"] == gate


@pytest.mark.parametrize(
    ("runtime", "effect", "gate"),
    [
        ("claude-code", "deny", "deny"),
        ("cursor-cloud", "deny", "unknown"),
        ("claude-code", "ask", "ask"),
        ("codex", "ask", "open"),
    ],
)
def test_a_gate_is_as_good_as_the_runtimes_hook(paths, runtime, effect, gate):
    agent = f"runtime: {runtime}, tools: [pay], prompt_reads: [mail]"

    assert paths(agent, f"default_effect: {effect}").gates["it.mail", "it.pay"] == gate


def test_no_rule_stops_a_web_search_that_the_hook_cannot_see(paths):
    rules = "rules: [{match: {tool: websearch}, effect: deny}]"

    for runtime, gate in (("codex", "open"), ("claude-code", "deny")):
        ran = paths(f"runtime: {runtime}, tools: [websearch, pay]", rules)
        assert ran.gates["it.web", "it.pay"] == gate


def test_a_misspelt_runtime_is_an_error(paths):
    ran = paths("runtime: opencod")

    assert ran.code == 2
    assert "Did you mean 'opencode'?" in ran.err


CITING = "{default_effect: deny, receipt: r.json}"
PAYER = "runtime: opencode, tools: [pay], prompt_reads: [mail]"


@pytest.mark.parametrize(
    ("seen", "gate"), [("yes", "deny"), ("no", "open"), ("unknown", "unknown")]
)
def test_observed_coverage_replaces_the_profiles(paths, receipt, seen, gate):
    receipt(mcp=seen)

    assert paths(PAYER, CITING).gates["it.mail", "it.pay"] == gate


@pytest.mark.parametrize(
    "file", [".opencode/plugins/guard.js", ".opencode/plugins/b.js", "new.json"]
)
def test_a_receipt_lapses_with_the_configuration_and_its_gaps_stay_in_doubt(
    paths, receipt, write, file
):
    receipt(mcp="no")
    write(f"project/{file}", "// Changed.")

    ran = paths(PAYER, CITING)

    assert "no longer counts" in ran.err
    assert ran.gates["it.mail", "it.pay"] == "unknown"


def test_a_receipt_lapses_when_the_harness_is_upgraded(paths, receipt, write, tmp_path):
    receipt()
    program = write("npm/harness/bin/run", "a launcher")
    write("npm/harness/package.json", '{"version": "1.0.0"}')
    stored = json.loads((file := tmp_path / "r.json").read_text())
    file.write_text(json.dumps(stored | {"program": msgspec.to_builtins(Program.at(program))}))
    assert "no longer counts" not in paths(PAYER, CITING).err

    write("npm/harness/package.json", '{"version": "1.0.1"}')
    assert "since the harness itself" in " ".join(paths(PAYER, CITING).err.split())

    program.unlink()  # As in CI, which has no harness.
    assert "no longer counts" not in paths(PAYER, CITING).err


def test_a_lapsed_receipt_vouches_for_nothing(receipt, write, tmp_path):
    receipt()
    stored = json.loads((file := tmp_path / "r.json").read_text())
    file.write_text(json.dumps(stored | {"harness": "claude-code"}))
    control = Control(stated=frozenset())
    assert control_for(control, "claude-code", cite(file)).basis.startswith("the canary")
    write("project/new.json", "{}")
    assert control_for(control, "claude-code", cite(file)) == control_for(
        control, "claude-code", None
    )


def test_a_receipt_for_opencode_says_nothing_of_another_runtime(paths, receipt):
    receipt()

    ran = paths(PAYER.replace("opencode", "cursor-cloud"), CITING)

    assert ran.gates["it.mail", "it.pay"] == "unknown"


def test_a_cited_file_that_is_no_receipt_is_an_error(paths, write):
    write("r.json", '{"routes": {}}')

    assert "is not a canary's receipt" in paths(PAYER, CITING).err


@pytest.mark.parametrize(
    ("file", "is_configuration"),
    [
        *((file, True) for file in ("/p/.claude/settings.json", "/p/.claude/agents/a.md")),
        *((file, True) for file in ("/h/.claude.json", "/h/.claude/plugins/a", "/p/.mcp.json")),
        *((file, False) for file in ("/h/.claude/plans/a.md", "/p/.claude/worktrees/a/main.go")),
    ],
)
def test_claude_codes_plans_and_worktrees_are_not_its_configuration(file, is_configuration):
    assert fits(tuple(own_files("claude-code")), file) == is_configuration
