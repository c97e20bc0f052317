"""A made-up second language shows that the seam carries one with no change elsewhere."""

import json
import random
from dataclasses import replace

import pytest

import threatmodel as tm
from threatmodel.policy.call import Call
from threatmodel.policy.conditions import ArgumentFits, ToolFits
from threatmodel.policy.documents import Policy
from threatmodel.policy.evaluate import Decision, RuleSet, decide_call
from threatmodel.policy.languages.engine.documents import policy_of
from threatmodel.policy.languages.interface import Language
from threatmodel.policy.languages.lookup import ENGINE, LANGUAGES
from threatmodel.policy.rules import Rule, RuleIndex
from threatmodel.replays.explain.call import explain
from threatmodel.rules.lint.all_checks import lint
from threatmodel.workspace.load import standalone


class LinesPolicy(Policy):
    language = "lines"


class Lines(Language):
    """Each line is an effect and a command's glob. A call is split at `&&`."""

    name = "lines"

    def recognises(self, path):
        return path.suffix == ".lines"

    def read(self, path, lenient):
        lines = (line.split(" ", 1) for line in path.read_text().splitlines())
        rules = (Rule(glob, effect, (ArgumentFits("command", (glob,)),)) for effect, glob in lines)
        return LinesPolicy(path.name, tuple(rules))

    def combine(self, policies, mode=None, default_effect=None):
        return RuleSet(tuple(rule for each in policies for rule in each.rules), language=self)

    def split(self, call):
        return [
            Decision("ask", enforced=True)
            if "$(" in text
            else replace(call, args={"command": text})
            for text in call.args["command"].split(" && ")
        ]

    def add(self, wishes):
        return []

    def write(self, title, rules):
        return "".join(f"{rule.effect} {rule.id}\n" for rule in rules)

    def misreadings(self, subject):
        if "&&" in subject.rule.id:
            yield subject.finding("never-matches", "high", "No part holds &&.", "Split it.")

    def mutants(self, rule):
        return ()


@pytest.fixture
def lines(tmp_path, monkeypatch):
    languages = {"lines": Lines(), "engine": LANGUAGES["engine"]}
    monkeypatch.delitem(LANGUAGES, "engine")
    for name, language in languages.items():
        monkeypatch.setitem(LANGUAGES, name, language)
    path = tmp_path / "rules.lines"
    path.write_text("deny git push*\nask rm *\nask a && b\n")
    return tm.read_policy(path)


def bash(command):
    return Call("bash", {"command": command})


@pytest.mark.parametrize(
    ("command", "effect", "rule"),
    [
        ("ls", "allow", None),
        ("ls && git push", "deny", "git push*"),
        ("git push && rm x", "deny", "git push*"),
        ("ls && echo $(x)", "ask", None),
        ("rm -rf /", "ask", "rm *"),
    ],
)
def test_the_strictest_part_decides_and_the_baseline_plays_no_part(lines, command, effect, rule):
    decision = explain(standalone([lines]), "bash", {"command": command}).decision
    assert (decision.effect, decision.rule_id) == (effect, rule)


def test_replay_decides_as_single_calls_do(lines, tmp_path):
    chance = random.Random(1)
    words = ["ls", "git push", "rm x", "echo $(x)", "cat <<'A'"]
    commands = [" && ".join(chance.choices(words, k=chance.randint(1, 3))) for _ in range(200)]
    path = tmp_path / "calls.jsonl"
    rows = ({"session": "s", "tool": "bash", "args": {"command": each}} for each in commands)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    replayed = tm.replay(path, lines)
    ruleset = standalone([lines]).scope().ruleset
    expected = [decide_call(ruleset, bash(each)) for each in commands]
    assert [replayed.outcomes[at] for at in replayed.outcome] == expected
    assert {each.effect for each in expected} == {"allow", "ask", "deny"}


def test_the_stricter_of_a_scopes_rule_sets_wins(lines):
    scope = standalone([policy_of([]), lines]).with_mode("enforce").scope()
    assert scope.decide(bash("git push"))[0].rule_id == "git push*"
    assert scope.decide(bash("rm -rf /"))[0].rule_id == "baseline:rm-rf-root"
    with pytest.raises(ValueError, match="too many"):
        _ = scope.ruleset


def test_lint_runs_a_languages_own_checks(lines):
    assert [(f.check, f.rule) for f in lint(standalone([lines])).findings] == [
        ("never-matches", "a && b")
    ]


def test_a_scope_with_no_policy_has_the_engines_baseline():
    assert standalone().scope().rulesets == (ENGINE.combine([]),)
    assert standalone().scope().decide(bash("mkfs"))[0].rule_id == "baseline:disk-format"


def test_the_index_finds_rules_by_name_and_by_glob_in_order():
    tools = {"a": ("mail_*",), "b": ("mail_send", "bash"), "c": ("*",), "d": ("read",), "e": ()}
    rules = {name: Rule(name, "ask", (ToolFits(globs),)) for name, globs in tools.items()}
    index = RuleIndex(rules.values())
    assert [rule.id for rule in index.for_tool("mail_send")] == ["a", "b", "c"]
    assert [rule.id for rule in index.near(rules["a"])] == ["a", "b", "c"]
    assert [rule.id for rule in index.near(rules["d"])] == ["c", "d"]
    assert index.near(rules["e"]) == ()


def test_an_untranslated_argument_is_a_warning_of_the_workspace():
    rule = {"id": "env", "match": {"tool": "read", "args": {"file_path": "*"}}, "effect": "deny"}
    (warning,) = standalone([policy_of([rule])]).warnings
    assert (warning.check, warning.remedy) == ("untranslated-name", "Write 'filePath'.")
