from threatmodel.policy.languages.engine.compiling import compile_rule
from threatmodel.policy.languages.engine.writing import write_rule, write_rules
from threatmodel.policy.wishes import Restated, Wish


def test_tools_are_exact_names_and_arguments_are_globs():
    wish = Wish("ask", ("a*", "b"), (("to", ("*@x",)),), only_tainted=True, id="i", reason="Why.")
    match = {"tool": ["a[*]", "b"], "provenance": "untrusted", "args": {"to": ["*@x"]}}
    assert write_rule(wish) == {"id": "i", "match": match, "effect": "ask", "reason": "Why."}
    assert write_rule(Wish("deny", "a?")) == {"match": {"tool": "a[?]"}, "effect": "deny"}


def test_a_restated_rule_keeps_its_conditions_for_one_tool():
    old = compile_rule({"id": "baseline:x", "match": {"args": {"p": "*.env"}}, "effect": "ask"})
    match = {"args": {"p": "*.env"}, "tool": "edit"}
    again = write_rule(Restated(old, "edit", "deny"))
    assert again == {"id": "x-again-edit", "match": match, "effect": "deny"}


def test_a_repeated_id_is_numbered():
    rules = write_rules(Wish("ask", "a", id=name) for name in ("x", None, "x", None))
    assert [rule.get("id") for rule in rules] == ["x", None, "x-2", None]
