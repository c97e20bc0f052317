import pytest

from threatmodel.paths.worst_outcomes import find_paths

SHOP = """
sources: [web]
sinks: {bank: {KEYS}}
tools: {websearch: {reads: [web]}, pay: {writes: [bank]}, bash: {}}
agents: {buyer: {tools: [websearch, TOOL]}}
"""


def ladder(company, rules, keys="", tool="pay", scope=None):
    shop = SHOP.replace("KEYS", keys).replace("TOOL", tool)
    return find_paths(company(rules, shop=shop), scope).ladder


def test_a_sink_guarded_only_after_taint_is_named_with_a_trusted_witness(company):
    rules = "rules: [{match: {tool: pay, provenance: untrusted}, effect: ask}]"
    (finding,) = ladder(company, rules)
    assert (finding.check, finding.subject) == ("sink-below-tier", ("shop.bank", "shop.pay"))
    assert finding.witness == {"tool": "pay", "args": {}, "provenance": "trusted"}


@pytest.mark.parametrize(("tier", "found"), [("automatic", 0), ("confirm", 0), ("never", 1)])
def test_an_ask_is_enough_for_all_but_never(company, tier, found):
    assert len(ladder(company, "default_effect: ask", f"tier: {tier}")) == found


def test_the_ladder_judges_the_rules_whichever_scope_is_switched(company):
    assert not ladder(company, "default_effect: ask", scope="buyer")


def test_a_shell_needs_a_yes_even_if_it_writes_no_sink(company):
    assert [each.check for each in ladder(company, "{}", tool="bash")] == ["shell-below-confirm"]
    assert not ladder(company, "default_effect: ask", tool="bash")


@pytest.mark.parametrize("kind", ["harness_config", "credentials", "permissions"])
def test_some_sinks_belong_on_the_top_tier(company, kind):
    (finding,) = ladder(company, "default_effect: deny", f"{kind}: true")
    assert finding.check == "tier-too-low"
    assert not ladder(company, "default_effect: deny", f"{kind}: true, tier: never")


def test_a_sink_that_needs_no_tool_can_meet_no_tier(company):
    shop = "{sinks: [image], agents: {helper: {answer_reaches: [image]}}}"
    (finding,) = find_paths(company("default_effect: deny", shop=shop)).ladder
    assert "no call" in finding.message


def test_the_remedy_goes_after_the_rule_that_lets_the_call_through(company):
    shop = "{sinks: [bank], tools: {pay: {writes: [bank]}}, agents: {clerk: {tools: [pay]}}}"
    rules = [{"id": "trust-pay", "match": {"tool": "pay"}, "effect": "allow"}]
    (finding,) = find_paths(company({"rules": rules}, shop=shop)).ladder
    assert finding.remedy.startswith("Add a rule after trust-pay that says ask")
