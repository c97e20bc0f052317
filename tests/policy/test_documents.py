import pytest

from threatmodel.core.errors import InputError
from threatmodel.policy.languages.engine.documents import parse_markdown, policy_of
from threatmodel.policy.languages.lookup import read_policy

RULE = "- {id: r, match: {tool: send}, effect: deny}"


def checks(policy):
    return [finding.check for finding in policy.warnings]


def test_rules_know_their_lines_in_yaml_and_in_json():
    policy = parse_markdown(
        f"# P\n```policy\n\n{RULE}\n{RULE}\n```\n"
        '```json\n[\n{"match": {},\n"effect": "ask"},\n{"match": {}, "effect": "ask"}]\n```\n'
    )
    assert [rule.location.line for rule in policy.rules] == [4, 5, 9, 11]
    assert not policy.warnings


def test_a_broken_block_is_named_with_its_line():
    text = f"```policy\n{RULE}\n```\n\n```yaml\n- id: r\n  match: {{tool: *}}\n```\n"
    (warning,) = parse_markdown(text, "company.md").warnings
    assert warning.severity == "critical"
    assert str(warning).startswith("company.md:7: Block 2 (```yaml, line 5) is neither JSON nor")
    assert "put quotes around a glob" in warning.message


def test_an_indented_block_loses_the_indent_of_its_first_line_as_in_the_engine():
    assert parse_markdown(f"  ```policy\n  {RULE}\n  {RULE}\n  ```").problems


@pytest.mark.parametrize(
    "text",
    [
        f"```yml\n{RULE}\n```",
        f"```\n{RULE}\n```",
        f"~~~policy\n{RULE}\n~~~",
        f"    ```policy\n    {RULE}\n    ```",
        f"```yaml\nrules:\n{RULE}\n```",
    ],
)
def test_rules_that_never_run_are_pointed_out(text):
    assert checks(parse_markdown(text)) == ["fence-not-run"]


def test_examples_and_prose_are_left_alone():
    assert not parse_markdown(f"Write `effect: deny`.\n```text\n{RULE}\n```\n").warnings


@pytest.mark.parametrize(
    ("rule", "check", "words"),
    [
        ({"match": {"tools": "a"}}, "ignored-key", "Did you mean 'tool'?"),
        ({"match": {"origin": "backend"}}, "ignored-key", "Did you mean 'source'?"),
        ({"match": {}, "provenance": "untrusted"}, "ignored-key", "outside 'match'"),
        ({"match": {"command": {"args_any_of": "a"}}}, "ignored-key", "without 'program'"),
        ({"match": {"provenance": "Untrusted"}}, "never-matches", "'Untrusted'"),
        ({"match": {"tool": []}}, "never-matches", "empty list"),
        ({"match": {"tool": "a", "args": {"n": 1}}}, "malformed-rule", "gets that far"),
        ({"match": {}, "effect": "Deny"}, "malformed-rule", "(allow, ask or deny)"),
    ],
)
def test_what_the_engine_passes_over_in_a_rule_is_pointed_out(rule, check, words):
    (warning,) = policy_of([{"effect": "ask", **rule}]).warnings
    assert warning.check == check
    assert words in str(warning)


@pytest.mark.parametrize(
    "body",
    ["- {match: {}, effect: deny, effect: ask}", '[{"match":{},"effect":"deny","effect":"ask"}]'],
)
def test_a_repeated_key_is_pointed_out_and_the_last_holds(body):
    policy = parse_markdown(f"```policy\n{body}\n```")
    assert (checks(policy), policy.rules[0].effect) == (["ignored-key"], "ask")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("match: {}\neffect: deny", "rules.yaml:1: expected a list of rules"),
        (f"{RULE}\n- deny", "rules.yaml:2: The list has an item that is not a rule"),
        (f"{RULE}\n- {{a: [}}", "rules.yaml:2: cannot be read"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=["no list", "no rule", "no yaml", "deep"],
)
def test_a_bare_list_that_is_none_is_bad_input(write, text, message):
    with pytest.raises(InputError, match=message):
        read_policy(write("rules.yaml", text))


def test_aliases_that_expand_without_bound_are_refused():
    levels = [f"  k{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)]
    with pytest.raises(InputError, match="aliases expand"):
        parse_markdown("\n".join(["```policy", "- k0: &a0 [x]", *levels, "```"]))


@pytest.mark.parametrize("text", ["x" * 2**20 + "x", f"```json\n{'[' * 70_000}\n```"], ids=len)
def test_the_engines_size_limits_fail_closed(text):
    assert checks(parse_markdown(text)) == ["broken-policy"]
