import pytest

from threatmodel.core.errors import InputError
from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.languages.engine.baseline import BASELINE, DEFAULT_TAINT_SOURCES
from threatmodel.policy.languages.engine.documents import policy_of
from threatmodel.workspace.load import standalone


def rule(name):
    return f"[{{id: {name}, match: {{tool: t}}, effect: ask}}]"


def ids(scope):
    return [each.id for each in scope.ruleset.rules[len(BASELINE) :]]


@pytest.fixture
def company(load, write):
    write("policies/all.yaml", rule("all"))
    write("policies/pay.md", f"```policy\n{rule('pay')}\n```")
    return load(
        f"mode: enforce\npolicies: all.yaml\nrules: {rule('top')}",
        operations=f"default_effect: ask\ntaint_sources: [Read]\nrules: {rule('operations')}",
        finance=f"""\
        parent: operations
        mode: dry_run
        policies: [pay.md, ./all.yaml]
        rules: {rule("finance")}
        agents:
          payer: {{mode: off, taint_sources: [], policies: pay.md, rules: {rule("payer")}}}
          clerk: {{}}
          finance: {{origin: backend}}
        """,
        it="agents: {helper: }",
    )


def test_rules_run_from_the_top_down_and_a_file_counts_where_it_is_first_linked(company):
    assert ids(company.scope("payer")) == ["all", "top", "operations", "pay", "finance", "payer"]
    assert ids(company.scope("helper")) == ["all", "top"]


def test_each_setting_comes_from_its_own_nearest_scope(company):
    clerk, payer, helper = map(company.scope, ("clerk", "payer", "helper"))
    assert [s.mode for s in (clerk, payer, helper)] == ["dry_run", "off", "enforce"]
    assert [s.ruleset.default_effect for s in (clerk, helper)] == ["ask", "allow"]
    assert [s.taint_sources for s in (clerk, payer)] == [{"read"}, set()]
    assert helper.taint_sources == DEFAULT_TAINT_SOURCES
    assert (clerk.mode_from.scope, clerk.mode_from.location.line) == ("department finance", 2)
    assert str(helper.default_effect_from) == "the engine's default"


def test_a_backend_agent_is_never_marked(company):
    assert company.scope("clerk").marks("READ")
    assert not company.scope("finance").marks("read")


def test_an_unknown_agent_gets_the_top_scope(company):
    assert company.scope("nobody") is company.scope(None)


def test_agents_with_the_same_rules_share_them(company):
    assert company.scope("clerk").ruleset is company.scope("finance").ruleset


def test_a_mode_can_be_set_everywhere_or_for_one_scope(company):
    def modes(workspace):
        return [workspace.scope(name).mode for name in ("clerk", "payer", "finance", "helper")]

    assert modes(company.with_mode("off")) == ["off"] * 4
    assert modes(company.with_mode("enforce", "finance")) == [
        "enforce",
        "off",
        "enforce",
        "enforce",
    ]
    assert modes(company.with_mode("off", "agent:finance")) == ["dry_run", "off", "off", "enforce"]
    assert modes(company) == ["dry_run", "off", "dry_run", "enforce"]
    with pytest.raises(InputError, match="Did you mean 'finance'"):
        company.with_mode("enforce", "finanse")


def test_a_department_holds_the_agents_of_its_sub_departments(company):
    assert company.agents_in("operations") == ("payer", "clerk", "finance")
    assert company.agents_in("agent:finance") == ("finance",)


def test_taint_sources_can_be_set_everywhere(company):
    changed = company.with_taint_sources(["a, B"])
    assert changed.scope("payer").taint_sources == {"a", "b"}
    assert changed.before_candidates is company


def test_rules_in_place_are_typed_as_the_engine_types_them(load):
    workspace = load("rules:\n- {match: {tool: t, args: {urgent: [yes], n: [010]}}, effect: deny}")
    ruleset = workspace.scope().ruleset
    assert decide_call(ruleset, Call("t", {"urgent": True, "n": 8})).effect == "deny"
    assert decide_call(ruleset, Call("t", {"urgent": "yes", "n": "010"})).effect == "allow"
    assert ruleset.rules[-1].location.line == 2


def test_a_broken_policy_loads_loudly_and_fails_only_its_scope_closed(load, write):
    write("policies/it.md", "# IT\n\n```policy\n- {match: [\n```\n")
    workspace = load(it="policies: it.md\nagents: {helper: }", hr="agents: {screener: }")
    assert decide_call(workspace.scope("helper").ruleset, Call("t")).fail_closed
    assert not decide_call(workspace.scope("screener").ruleset, Call("t")).fail_closed
    assert workspace.warnings[0].severity == "critical"
    assert "Block 1 (```policy, line 3)" in workspace.warnings[0].message


def test_a_policy_that_no_scope_links_is_reported(load, write):
    write("policies/forgotten.yaml", rule("x"))
    assert [warning.check for warning in load().warnings] == ["unlinked-policy"]


def test_loose_policies_of_one_name_all_apply(write):
    first, second = write("a/p.yaml", rule("a")), write("b/p.yaml", rule("b"))
    made = policy_of([{"id": "c", "match": {}, "effect": "ask"}])
    scope = standalone([first, second, first, made], ["Read", "a,b"]).scope("anyone")
    assert ids(scope) == ["a", "b", "c"]
    assert scope.taint_sources == {"read", "a", "b"}
    assert standalone().scope().taint_sources == DEFAULT_TAINT_SOURCES
