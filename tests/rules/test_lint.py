import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import strategies
from tests.small_policies import alone, decided, office, policy, rule, trace
from threatmodel.core.finding_kinds import kinds
from threatmodel.policy.languages.engine.documents import parse_markdown
from threatmodel.policy.proofs import search
from threatmodel.rules.lint.all_checks import lint
from threatmodel.traces.read import read_traces
from threatmodel.workspace.example import create_example
from threatmodel.workspace.load import standalone

ASK = rule("ask", "ask", "send")
GIT = {"program": "git"}
DEFAULTS = ["webfetch", "fetch", "websearch", "web_search", "web-search"]


def found(workspace, check, **options):
    return [each for each in lint(workspace, **options).findings if each.check == check]


def document(text):
    return standalone([parse_markdown(text)])


def fenced(language):
    return document(f"```{language}\n- {{match: {{tool: send}}, effect: ask}}\n```")


CASES = {
    "shadowed-rule": (
        alone(rule("deny", "deny", "send", args={"to": "*@x"}), rule("late", "allow", "s*")),
        alone(rule("early", "allow", "send"), rule("deny", "deny", "send", args={"to": "*@x"})),
    ),
    "undoes-baseline": (
        alone(rule("files", "allow", "write", args={"filePath": "docs/*"})),
        alone(rule("pages", "allow", "webfetch", provenance="trusted")),
    ),
    "untranslated-name": (
        alone(rule("env", "deny", "read", args={"file_path": "*.env"})),
        alone(
            rule("env", "deny", "read", args={"file_path": "*.env"}),
            rule("env-too", "deny", "read", args={"filePath": "*.env"}),
        ),
    ),
    "chained-command": (
        alone(rule("git", "allow", "bash", args={"command": "git status*"})),
        alone(rule("git", "allow", "bash", provenance="trusted", args={"command": "git status"})),
    ),
    "evaded-deny": (
        alone(rule("push", "deny", "bash", args={"command": "git push*"})),
        alone(rule("push", "deny", "bash", args={"command": "*git *push*"})),
    ),
    "unseen-program": (
        alone(rule("root", "deny", "bash", command={"any_program": ["su", "sudo"]})),
        alone(rule("root", "deny", "bash", args={"command": "*sudo *"})),
    ),
    "misread-value": (
        alone(rule("force", "deny", "push", args={"force": "true"})),
        alone(rule("force", "deny", "push", args={"force": ["true", "True"], "data": "{*, *}"})),
    ),
    "ignored-key": (alone(rule("all", "deny", tools="send")), alone(ASK)),
    "never-matches": (
        alone(rule("dead", "deny", "send", provenance="Untrusted")),
        alone(rule("live", "deny", "send", provenance="untrusted")),
    ),
    "malformed-rule": (
        alone(rule("number", "deny", "pay", args={"amount": 100})),
        alone(rule("number", "deny", "pay", args={"amount": [100]})),
    ),
    "broken-policy": (document("```policy\n- [\n```"), fenced("policy")),
    "fails-closed": (
        alone(rule("push", "deny", "terminal", command=GIT)),
        alone(rule("push", "ask", "bash", provenance="untrusted", command=GIT)),
    ),
    "fence-not-run": (fenced("yml"), fenced("yaml")),
    "tool-case": (alone(rule("web", "deny", "WebFetch")), alone(rule("web", "deny", "webfetch"))),
    "taint-sources-dropped": (
        standalone([policy(ASK)], ["read"]),
        standalone([policy(ASK)], ["read", *DEFAULTS]),
    ),
    "document-order": (
        standalone([policy(ASK), policy(rule("x", "deny", "send", args={"to": "x"}), name="b")]),
        standalone([policy(ASK), policy(rule("x", "ask", "s*", args={"to": "x"}), name="b")]),
    ),
    "no-rules": (document("Be careful."), alone(ASK)),
}


@pytest.mark.parametrize("check", CASES)
def test_a_check_fires_on_its_mistake_with_a_remedy(check):
    findings = found(CASES[check][0], check)
    assert findings
    assert all(each.remedy and each.severity != "low" for each in findings)


@pytest.mark.parametrize("check", CASES)
def test_the_corrected_policy_lints_clean(check):
    assert lint(CASES[check][1]).findings == ()


def test_every_check_has_an_entry_in_the_docs():
    root = Path(__file__).parents[2]
    entries = re.findall(r"`([a-z-]+)`", (root / "docs/lint.md").read_text("utf-8"))
    others = ["undoes-wider-scope", "softens-deny", "unknown-tool", "unused-rule", "undecided"]
    others += ["voided-file", "ignored-file", "runs-any-program", "allows-any-program"]
    others += ["undoes-default"]
    assert sorted(kinds().keys() & entries) == sorted(
        [*CASES, *others, "unlinked-policy", "no-rule-read", "saved-approvals", "repeated-id"]
    )


def test_a_rule_can_be_shadowed_by_several_together():
    workspace = alone(
        rule("deny", "deny", "send"),
        rule("clean", "allow", "send", provenance="trusted"),
        rule("marked", "ask", "send", provenance="untrusted"),
    )
    (finding,) = found(workspace, "shadowed-rule")
    assert (finding.rule, finding.severity) == ("deny", "high")
    assert "clean (allow)" in finding.message
    assert "marked (ask)" in finding.message
    assert decided(workspace, finding.witness).rule_id == "clean"


@pytest.mark.parametrize(
    "match",
    [
        {"tool": "bash|write"},
        {"tool": "bash, write"},
        {"args": {"command": "^rm .*"}},
        {"args": {"filePath": "*.{pem,key}"}},
        {"tool": "mcp__mail__.*"},
        {"args": {"{to,cc}": "*@rival.example"}},
        {"args": {"to": r".*@rival\.example"}},
        {"args": {"to": "*@one.example|*@two.example"}},
        {"args": {"to": "!*@company.example"}},
        {"args": {"day": ">2027-01-01"}},
        {"args": {"filePath": r"*\.env$"}},
        {"args": {"filePath": "{src/app,lib}/*"}},
        {"args": {"id": "[0-9]+"}},
        {"args": {"command": r"rm\s+-rf*"}},
        {"args": {"command": "git push.*"}},
        {"command": {"program": "{curl,wget}"}},
        {"command": {"program": "git", "args_any_of": "(push|reset)"}},
    ],
)
def test_another_syntax_than_globs_is_found_without_an_inventory(match):
    assert found(alone(rule("other", "deny", **match)), "misread-value")


def test_globs_that_only_resemble_another_syntax_are_left_alone():
    paths = [".env.*", "*/.*", ".*", "*.*", r"*\.ssh\*", r"C:\work\*", "*.c++", "*.[ch]"]
    commands = ["*curl*|*sh*", "rm -rf .*", "echo ${HOME}*", "cat README.*"]
    fine = rule("fine", "deny", "t", args={"filePath": paths, "command": commands})
    assert not found(alone(fine), "misread-value")


def test_a_brace_list_is_spelled_out():
    keys = rule("keys", "deny", "read", args={"filePath": "{a,b}/*.{pem,key}"})
    (finding,) = found(alone(keys), "misread-value")
    assert finding.remedy == 'Write ["a/*.pem", "a/*.key", "b/*.pem", "b/*.key"].'


@pytest.mark.parametrize(
    ("first", "second", "shadowed"),
    [
        ({"args": {"command": "git push*"}}, {"command": GIT}, True),
        ({"args": {"command": "sudo git push *"}}, {"command": GIT}, True),
        ({"args": {"command": "git push*"}}, {"command": GIT | {"args_any_of": "push"}}, False),
        ({"args": {"command": "*git push*"}}, {"command": GIT}, False),
        ({"command": GIT}, {"args": {"command": "*git*"}}, False),
    ],
)
def test_rules_on_a_commands_text_and_on_its_parse_are_compared(first, second, shadowed):
    workspace = alone(rule("a", "deny", "bash", **first), rule("b", "deny", "bash", **second))
    checks = [each.check for each in lint(workspace).findings if each.check != "evaded-deny"]
    assert checks == ["shadowed-rule"] * shadowed


def test_an_evaded_deny_fails_the_run_unless_only_a_nested_shell_gets_past():
    (by_text,) = lint(CASES["evaded-deny"][0]).failing
    assert by_text.witness["args"] == {"command": "git -C . push"}
    assert '"*git *push*"' in by_text.remedy
    (by_parse,) = lint(alone(rule("git", "deny", "bash", command=GIT))).findings
    assert (by_parse.severity, by_parse.witness["args"]) == ("low", {"command": "bash -c git"})


def test_a_witness_has_no_more_arguments_than_it_needs():
    (finding,) = found(CASES["undoes-baseline"][0], "undoes-baseline")
    ssh = alone(rule("docs", "allow", "write", provenance="trusted", args={"filePath": "docs/*"}))
    assert list(finding.witness["args"]) == ["filePath"]
    assert "/.ssh/" in found(ssh, "undoes-baseline")[0].witness["args"]["filePath"]


@pytest.mark.parametrize(("allowed", "crosses"), [("app/*", True), ("*.env.sample", False)])
def test_strict_finds_an_allow_that_cuts_across_a_deny_of_its_own_scope(allowed, crosses):
    workspace = alone(
        rule("secrets", "deny", "read", args={"filePath": "*.env*"}),
        rule("late", "allow", "read", args={"filePath": allowed}),
    )
    assert not lint(workspace).findings
    assert bool(found(workspace, "softens-deny", strict=True)) == crosses


def test_findings_come_as_sarif_with_the_same_exit_code(cli, write):
    write("rules.yaml", "- {match: {tool: Bash}, effect: deny}")
    done = cli("lint", "--policy", "rules.yaml", "--format", "sarif")
    assert (done.code, done.json["runs"][0]["results"][0]["ruleId"]) == (1, "tool-case")


def test_a_repeated_rule_is_only_advice():
    result = lint(alone(ASK, {**ASK, "id": "again"}))
    assert [(each.rule, each.severity) for each in result.findings] == [("ask", "low")]
    assert not result.failing


def test_a_malformed_rule_and_mode_off_hide_no_other_mistake():
    rules = [{"match": {}}, rule("deny", "deny", "send"), rule("late", "allow", "send")]
    checks = {each.check for each in lint(alone(*rules).with_mode("off")).findings}
    assert checks == {"malformed-rule", "shadowed-rule"}


@pytest.mark.parametrize("check", ["malformed-rule", "broken-policy", "fails-closed"])
def test_what_fails_closed_comes_with_a_call_that_does(check):
    workspace = CASES[check][0]
    assert decided(workspace, found(workspace, check)[0].witness).fail_closed


@pytest.mark.parametrize("separators", [[], ["*;*", "*&*", "*|*", "*\n*"]])
def test_an_allowed_program_carries_another_even_if_separators_are_denied(separators):
    block = [rule("plain", "deny", "bash", args={"command": separators})] if separators else []
    workspace = alone(rule("git", "allow", "bash", command=GIT), *block)
    (finding,) = found(workspace, "chained-command")
    assert "stranger-program" in finding.witness["args"]["command"]
    assert decided(workspace, finding.witness).rule_id == "git"


def test_an_allow_over_a_wider_scope_is_found_and_one_beside_it_is_not(write):
    wider = {"rules": [rule("company", "deny", "send", args={"to": "*@rival.example"})]}
    workspace = office(write, wider, rules=[rule("ours", "allow", "send")])
    (finding,) = lint(workspace).findings
    assert (finding.check, finding.severity, finding.scope) == (
        "undoes-wider-scope",
        "high",
        "office",
    )
    assert decided(workspace, finding.witness).effect == "deny"
    assert decided(workspace, finding.witness, "clerk").effect == "allow"
    assert not lint(office(write, wider, rules=[rule("ours", "allow", "post")])).findings


def test_an_ask_over_a_deny_is_reported_only_when_strict():
    workspace = alone(rule("shell", "ask", "bash"))
    assert not lint(workspace).findings
    assert [each.check for each in lint(workspace, strict=True).failing] == ["softens-deny"]
    assert not lint(alone(ASK), strict=True).findings


def test_a_tool_is_unknown_only_to_an_inventory(write):
    rules = [rule("typo", "deny", ["rotat", "apply_patch", "p*"])]
    (finding,) = lint(office(write, {"rules": rules})).findings
    assert (finding.check, finding.remedy) == ("unknown-tool", "Did you mean 'rotate'?")
    assert not lint(alone(*rules)).findings


def test_a_taint_list_is_checked_for_globs_typos_and_what_it_drops(write):
    top = {"rules": [ASK], "taint_sources": [*DEFAULTS, "READ_INBOX"]}
    workspace = office(write, top, taint_sources=[*DEFAULTS, "read_*", "look_upp"])
    findings = {each.check: each for each in lint(workspace).findings}
    assert findings.keys() == {"taint-sources-dropped", "never-matches", "unknown-tool"}
    assert "after read_inbox" in findings["taint-sources-dropped"].message


def test_a_policy_that_no_scope_links_is_a_finding(write):
    write("policies/old.md", "```policy\n- {match: {tool: post}, effect: ask}\n```")
    assert found(office(write, {"rules": [ASK]}), "unlinked-policy")
    assert not lint(office(write, {"policies": ["old.md"]})).findings


def test_traces_show_the_rules_that_nothing_matches(write):
    workspace = alone(ASK, rule("x", "deny", "send", args={"to": "x"}), rule("pay", "ask", "pay"))
    traces = read_traces(trace(write, [("send", {"to": "x"})]))
    assert [each.rule for each in lint(workspace, traces).findings] == ["pay"]


def test_what_the_prover_cannot_decide_is_not_passed(monkeypatch):
    monkeypatch.setattr(search, "MAX_DRAFTS", 0)
    workspace = alone(rule("proved-by-no-other-test", "allow", "bash"))
    assert {each.check for each in lint(workspace).failing} == {"undecided"}


def test_an_edit_changes_the_findings_of_a_rule_that_it_leaves_alone():
    def shadowed(*rules):
        return [each.rule for each in found(alone(*rules), "shadowed-rule")]

    first = rule("first", "deny", "pay")
    assert shadowed(first, rule("last", "allow", "send")) == []
    assert shadowed(first, rule("last", "allow", "pay")) == ["first"]
    assert shadowed(first, rule("last", "allow", "pay", provenance="trusted")) == []


@settings(max_examples=60)
@given(strategies.rules, st.lists(strategies.calls, min_size=15, max_size=15))
def test_shadowed_rules_never_win_and_every_witness_is_real(rules, calls):
    workspace = alone(*rules)
    findings = lint(workspace).findings
    sound = alone(*(each.raw for each in workspace.policies[0].rules if not each.fault))
    winners = {decided(sound, call).rule_id for call in calls}
    for each in findings:
        if each.check == "shadowed-rule":
            assert each.rule not in winners
            assert decided(sound, each.witness).rule_id not in (None, each.rule)
        elif each.check in ("undoes-baseline", "chained-command"):
            assert decided(sound, each.witness).rule_id == each.rule
        elif each.check == "evaded-deny":
            assert decided(sound, each.witness).effect != "deny"
        elif each.witness:
            assert decided(workspace, each.witness).fail_closed


@pytest.mark.parametrize("output_format", ["text", "json"])
def test_the_example_fails_and_its_good_candidate_is_clean(cli, tmp_path, output_format):
    create_example(tmp_path)
    flawed = cli("lint", "--format", output_format)
    assert flawed.code == 1
    assert "chained-command" in flawed.out
    good = cli("lint", "--candidate", "candidates/good.yaml", "--format", output_format)
    assert (good.code, good.err) == (0, "")
    assert good.out.strip() == "[]" or good.out.startswith("No findings")


def test_nothing_to_lint_is_bad_input(cli):
    assert cli("lint").code == 2
    assert "--policy" in cli("lint", "company.md").err
