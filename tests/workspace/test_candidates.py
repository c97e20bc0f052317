import pytest

from threatmodel.core.errors import InputError
from threatmodel.policy.languages.engine.baseline import BASELINE
from threatmodel.workspace.candidates import candidate_of, parse_candidate, read_candidate
from threatmodel.workspace.load import standalone


def rule(name, effect="ask"):
    return f'[{{"id": "{name}", "match": {{"tool": "t"}}, "effect": "{effect}"}}]'


def markdown(name):
    return f"```policy\n{rule(name)}\n```\n"


def ids(workspace, agent="helper"):
    return [each.id for each in workspace.scope(agent).ruleset.rules[len(BASELINE) :]]


@pytest.fixture
def company(load, write):
    write("policies/company.md", markdown("company"))
    write("policies/shared.md", markdown("shared"))
    return load(
        f"policies: company.md\nrules: {rule('top')}",
        it=f"""
        policies: shared.md
        rules: {rule("it")}
        taint_sources: read
        tools: {{read: , bash: }}
        agents: {{helper: {{tools: [read, bash]}}}}
        """,
        hr="policies: shared.md\nagents: {screener: }",
    )


def test_rules_are_added_after_the_scopes_own_and_other_keys_replace(company):
    changed = company.with_candidate(
        parse_candidate(f"""
        rules: {rule("new-top")}
        departments:
          it: {{rules: {rule("new-it")}, taint_sources: bash, policies: []}}
        agents:
          helper: {{mode: Enforce, tools: read}}
        """)
    )
    assert ids(changed) == ["company", "top", "new-top", "it", "new-it"]
    assert (changed.scope("helper").mode, changed.scope("helper").taint_sources) == (
        "enforce",
        {"bash"},
    )
    assert changed.inventory.agents["helper"].tools == ("it.read",)
    assert changed.before_candidates is company
    assert ids(company) == ["company", "top", "shared", "it"]


def test_a_rule_is_removed_from_its_scope_and_those_within_it(company):
    everywhere = company.with_candidate(candidate_of({"remove_rules": ["company", "shared"]}))
    assert (ids(everywhere), ids(everywhere, "screener")) == (["top", "it"], ["top"])
    in_it = company.with_candidate(parse_candidate("departments: {it: {remove_rules: shared}}"))
    assert "shared" not in ids(in_it)
    assert "shared" in ids(in_it, "screener")


def test_a_rule_can_be_replaced_under_its_own_id(company):
    text = f"remove_rules: top\nrules: {rule('top', 'deny')}"
    rules = company.with_candidate(parse_candidate(text)).scope().ruleset.rules
    assert [each.effect for each in rules if each.id == "top"] == ["deny"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("remove_rules: compny", "No rule of the organization .* Did you mean 'company'"),
        ("remove_rules: baseline:fork-bomb", "built into the engine"),
        ("departments: {it: {remove_rules: top}}", "belongs to the organization"),
        ("departments: {hr: {remove_rules: it}}", "No rule of department hr"),
        ("departments: {itt: {mode: off}}", "no department named 'itt'. Did you mean 'it'"),
        ("agents: {helpr: {mode: off}}", "no agent named 'helpr'"),
        ("agents: {helper: {tools: [reed]}}", "no tool named 'reed'. Did you mean 'read'"),
        ("agents: {helper: {tools: }}", "The list is missing"),
        ("policies: absent.md", "no file 'absent.md'"),
        ("rule: []", "Did you mean 'rules'"),
    ],
)
def test_a_change_that_would_do_nothing_is_an_error(company, text, message):
    with pytest.raises(InputError, match=f"^candidate.yaml:1: .*{message}"):
        company.with_candidate(parse_candidate(text))


def test_a_document_replaces_the_policy_of_its_name_wherever_it_is_linked(company, write):
    path = write("next/shared.md", markdown("next"))
    changed = company.with_candidate(read_candidate(path))
    assert ids(changed) == ["company", "top", "next", "it"]
    assert ids(changed, "screener") == ["company", "top", "next"]
    assert changed.files[-1] == path


@pytest.mark.parametrize("name", ["draft.md", "draft.yaml", "draft.json"])
def test_a_document_of_another_name_must_say_what_is_meant(company, write, name):
    path = write(name, markdown("draft") if name.endswith(".md") else rule("draft"))
    with pytest.raises(InputError, match=r"--replaces NAME \(one of company.md, shared.md\)"):
        company.with_candidate(read_candidate(path))
    replaced = company.with_candidate(read_candidate(path, replaces="company.md"))
    assert ids(replaced) == ["draft", "top", "shared", "it"]
    added = company.with_candidate(read_candidate(path, add=True))
    assert ids(added) == ["company", "top", "draft", "shared", "it"]
    with pytest.raises(InputError, match=r"Did you mean 'company\.md'"):
        company.with_candidate(read_candidate(path, replaces="compny.md"))


def test_a_document_replaces_all_loose_policies(write):
    workspace = standalone([write("a.md", markdown("a")), write("b.md", markdown("b"))])
    path = write("c.yaml", "- {id: c, match: {}, effect: ask}")
    assert ids(workspace.with_candidate(read_candidate(path))) == ["c"]
    assert ids(workspace.with_candidate(read_candidate(path, replaces="a.md"))) == ["c", "b"]


def test_warnings_follow_the_candidate(company, write):
    broken = company.with_candidate(read_candidate(write("a/company.md", "```policy\n[")))
    assert [warning.check for warning in broken.warnings] == ["broken-policy"]
    mended = broken.with_candidate(read_candidate(write("b/company.md", markdown("x"))))
    assert mended.warnings == ()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "is empty"),
        ("mode: off", {"add": True}, "only for a policy document"),
        ("[]", {"add": True, "replaces": "company.md"}, "not both"),
    ],
)
def test_an_unclear_candidate_is_refused(write, text, options, message):
    with pytest.raises(InputError, match=message):
        read_candidate(write("c.yaml", text), **options)


def test_clearing_takes_out_only_the_scopes_own_rules(company):
    text = f"departments: {{it: {{clear_rules: true, rules: {rule('new')}}}}}"
    changed = company.with_candidate(parse_candidate(text))
    assert ids(changed) == ["company", "top", "new"]
    assert ids(changed, "screener") == ["company", "top", "shared"]
