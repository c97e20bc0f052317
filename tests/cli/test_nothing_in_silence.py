"""Input that is not used must be refused or reported, by every command and in every format."""

import json

import pytest

import threatmodel as tm
from threatmodel.core.errors import InputError
from threatmodel.workspace.example import create_empty

RULE = "- {id: no-mail, match: {tool: send}, effect: deny}"
CALL = {"session": "s", "agent": "clerk", "tool": "send", "args": {}, "recorded_effect": "allow"}
OFFICE = """
department: office
sources: {mail: {written_by: stranger, sensitive: false}}
sinks: {outbox: {severity: high, tier: confirm}}
tools: {send: {reads: [mail], writes: [outbox]}}
agents: {clerk: {tools: [send]}}
"""


@pytest.fixture
def office(write):
    write("organization.yaml", "policies: [company.md]")
    write("policies/company.md", f"```policy\n{RULE}\n```")
    write("departments/office.yaml", OFFICE)
    write("traces/calls.jsonl", json.dumps(CALL))


NO_RULES = [
    ("p.md", f"```yml\n{RULE}\n```", "marked 'yml'"),
    ("p.md", f"```policy\n[]\n```\n```yml\n{RULE}\n```", "marked 'yml'"),
    ("p.md", f"~~~policy\n{RULE}\n~~~", "tildes"),
    ("p.md", f"```text\n{RULE}\n```", "only an example"),
    ("p.md", f"```text\nan example\n```policy\n{RULE}\n```", "not closed"),
    ("p.md", f"```policy {RULE}```", "not in a block"),
    ("p.md", "```policy\n# to do\n```", "no list of rules"),
    ("p.md", "Never send mail.", "no list of rules"),
    ("p.md", "", "is empty"),
    ("p.yaml", "\n", "is empty"),
    ("p.yaml", f"# {RULE[:14]}", "no list of rules"),
    ("p.toml", '[[rule]]\ndecision = "deny"', "Gemini CLI"),
]


@pytest.mark.parametrize(("name", "text", "cause"), NO_RULES)
def test_a_policy_that_gives_no_rule_is_an_error_with_its_cause(cli, write, name, text, cause):
    with pytest.raises(InputError, match=cause):
        tm.read_policy(write(name, text))
    run = cli("explain", "--tool", "send", "--policy", name)
    assert (run.code, cause in run.err) == (2, True)
    assert cli("explain", "--tool", "send", "--candidate", name).code == 2
    linted = cli("lint", "--policy", name, "--format", "json")
    assert (linted.code, linted.json[0]["check"]) == (1, "no-rule-read")


def test_another_programs_settings_are_named_as_such(write):
    with pytest.raises(InputError, match="Claude Code"):
        tm.read_policy(
            write("settings.json", '{"permissions": {"deny": ["Bash"]}}'), language="engine"
        )


def test_an_empty_list_of_rules_is_meant(write, tmp_path):
    assert not tm.read_policy(write("none.yaml", "[]")).warnings
    create_empty(tmp_path / "new")
    assert not tm.read_policy(tmp_path / "new/policies/company.md").warnings
    assert not tm.load(tmp_path / "new").warnings


@pytest.mark.parametrize(
    ("text", "check"),
    [
        ("Never send mail.", "no-rule-read"),
        (f"```policy\n{RULE}\n```\n```yml\n- match: {{}}\n  effect: block\n```", "fence-not-run"),
        (f"```policy\n{RULE}\n```\n```\nprefix_rule(pattern=[])\n```", "fence-not-run"),
    ],
)
def test_a_workspace_opens_with_a_policy_that_does_not_run_and_says_so(
    cli, write, office, text, check
):
    write("policies/company.md", text)
    run = cli("replay", "--format", "csv")
    assert (run.code, "WARNING: policies" in run.err) == (0, True)
    assert check in {each.check for each in tm.load(".").check().findings}


@pytest.mark.parametrize(
    "command",
    [
        *(f"replay --format {each}" for each in ("text", "json", "jsonl", "csv")),
        *(f"check --format {each}" for each in ("text", "json", "sarif", "markdown")),
        *(f"lint traces --format {each}" for each in ("text", "json", "sarif", "markdown")),
        *(f"{each} --format json" for each in ("budget", "disagreements", "fixes")),
        *(f"{each} --format json" for each in ("mechanisms", "suggest", "traces")),
        "replay --brief --agent clerk",
        "explain --session s",
        "explain --session s --call 1",
        "diff --candidate policies/company.md",
        "draft",
        "egress --allow company.example",
        "report -o report.otm.json",
    ],
)
def test_a_skipped_call_is_reported_with_its_place(cli, write, office, command):
    write("traces/calls.jsonl", f"{json.dumps(CALL)}\n{json.dumps(CALL | {'label': 'attack.'})}")
    run = cli(*command.split())
    assert run.code != 2
    said = run.out if command.startswith("check") else run.err
    assert "Skipped 1 line or file" in " ".join(said.split())
    assert "calls.jsonl" in said


def effect(cli, tool, *options):
    return cli("explain", "--tool", tool, "--format", "json", *options).json["effect"]


def test_candidates_are_all_applied_in_order(cli, write, office):
    write("a.yaml", "rules: [{match: {tool: [one, both]}, effect: ask}]")
    write("b.yaml", "- {match: {tool: [two, both]}, effect: deny}")
    a, b = ("--candidate", "a.yaml"), ("--candidate", "b.yaml", "--add")
    assert [effect(cli, tool, *a, *b) for tool in ("one", "two", "both")] == ["ask", "deny", "deny"]
    assert effect(cli, "both", *b, *a) == "ask"


def test_one_candidate_document_never_takes_the_place_of_another(cli, write, office):
    write("a.yaml", "- {match: {tool: one}, effect: ask}")
    write("b.yaml", "- {match: {tool: two}, effect: deny}")
    both = ("--candidate", "a.yaml", "--candidate", "b.yaml")
    loose = ("--policy", "policies/company.md", *both)
    assert [effect(cli, each, *loose) for each in ("send", "one", "two")] == [
        "allow",
        "ask",
        "deny",
    ]
    refused = cli("paths", *both, "--replaces", "company.md")
    assert (refused.code, "would be lost" in refused.err) == (2, True)


def test_diff_fails_on_candidates_that_are_looser_only_together(cli, write):
    write("today.yaml", f"{RULE}\n{RULE.replace('no-mail', 'spare')}")
    write("a.yaml", "remove_rules: [no-mail]")
    write("b.yaml", "remove_rules: [spare]")
    options = ("--policy", "today.yaml", "--fail-on-loosening", "--format", "json")
    run = cli("diff", *options, "--candidate", "a.yaml", "--candidate", "b.yaml")
    assert ([each["may_loosen"] for each in run.json], run.code) == ([False, False], 1)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("replay --agent a --agent b", "--agent"),
        ("paths -w a --workspace b", "--workspace"),
        ("paths --scope a --scope b", "--scope"),
        ("replay --format json --format text", "--format"),
        ("report -o a.html -o b.html", "--output"),
        ("egress --allowlist a --allowlist b", "--allowlist"),
        ("explain --tool t --arg to=a --arg to=b", "'to'"),
    ],
)
def test_an_option_that_takes_one_value_refuses_two(cli, command, name):
    run = cli(*command.split())
    assert (run.code, name in run.err) == (2, True)


@pytest.mark.parametrize("text", ["", "# to do\n", "---\n", "{}"])
def test_an_empty_organization_file_is_pointed_out(cli, write, text):
    write("organization.yaml", text)
    assert "organization.yaml: This file is empty" in cli("explain", "--tool", "send").err


@pytest.mark.parametrize(
    "name",
    [
        *("accepted.yml", "acepted.yaml", "accepted.yaml.txt", "accepted-risks.yaml"),
        *("organisation.yaml", "department/a.yaml", "policy/a.md", "trace/a.jsonl"),
        "departments/.sales.yaml",
    ],
)
def test_a_file_that_a_slip_in_its_name_hides_is_pointed_out(write, office, tmp_path, name):
    write(name, "")
    (warning,) = tm.load(tmp_path).warnings
    assert str(tmp_path / name).startswith(warning.location.file)


def test_other_files_beside_a_workspace_are_left_alone(write, office, tmp_path):
    for name in ("accepted.yaml", "accepted.yaml.bak", "policy.yaml", "traces-2026/a", "README.md"):
        write(name, "")
    assert not tm.load(tmp_path).warnings


def test_a_misspelt_organization_file_does_not_leave_the_baseline_in_silence(cli, write):
    write("organisation.yaml", "mode: enforce")
    assert "organisation.yaml is not read" in cli("explain", "--tool", "send").err
