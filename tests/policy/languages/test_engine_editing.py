import pytest
import yaml

from threatmodel.policy.languages.engine.editing import as_item, parse_rule, tidied, with_effect


@pytest.mark.parametrize(
    "typed",
    [
        "# Why.\n- id: a\n  match: {tool: x}\n  effect: ask",
        "  match:\n    tool:\n    - a\n  effect: ask  # Why.\n  reason: 'effect: ask'\n",
        "---\nmatch: {}  # Why.\neffect: ask\n...",
        "[{match: {}, effect: ask}]  # Why.",
        "reason: 'effect: ask'  # Why.\nmatch: {}\neffect: ask",
    ],
)
def test_a_typed_rule_keeps_its_meaning_and_comment_as_an_item_and_with_another_effect(typed):
    item = as_item(with_effect(tidied(typed), "deny"), 4)
    assert yaml.safe_load(item) == [{**parse_rule(typed), "effect": "deny"}]
    assert item.count("# Why.") == 1


def test_a_number_typed_as_json_is_still_a_number_among_yaml():
    (rule,) = yaml.safe_load(as_item(tidied('{"match": {"args": {"n": 1e3}}, "effect": "ask"}')))
    assert rule["match"]["args"]["n"] == 1000
