"""What holds whichever languages a scope has."""

from threatmodel.policy.call import Call
from threatmodel.policy.conditions import ToolFits
from threatmodel.policy.languages.engine.documents import policy_of
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.policy.rules import Rule, RuleIndex
from threatmodel.workspace.load import standalone


def bash(command):
    return Call("bash", {"command": command})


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
