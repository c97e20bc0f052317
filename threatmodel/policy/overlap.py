"""Smaller rule sets for proofs. Rules about different tools never meet the same call."""

from functools import lru_cache
from itertools import permutations

from threatmodel.policy.call import Call
from threatmodel.policy.conditions import OriginIs, ProvenanceIs
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.globs import fits, is_literal
from threatmodel.policy.rules import Rule, tool_globs


def around(ruleset: RuleSet, rule: Rule | None) -> RuleSet:
    """A smaller set with the same decision on every call that `rule` applies to."""
    return ruleset.with_rules(ruleset.index.near(rule))


def rivals(ruleset: RuleSet, rule: Rule | None, other: Rule | None) -> RuleSet:
    """A smaller set in which `rule` wins the same calls, of those that `other` applies to too."""
    rules = ruleset.rules
    own = next((at for at, each in enumerate(rules) if each is rule), 0)
    kept = (
        each
        for at, each in enumerate(rules)
        if (at >= own or each.can_fail) and may_meet(each, rule) and may_meet(each, other)
    )
    return ruleset.with_rules(kept)


@lru_cache(maxsize=1 << 16)
def may_meet(one: Rule | None, other: Rule | None) -> bool:
    """False if their tools, provenances or origins keep any one call from reaching both."""
    if one is None or other is None:
        return True
    for own, others in permutations((tool_globs(one), tool_globs(other))):
        if all(map(is_literal, own)) and not any(fits(others, name) for name in own):
            return False
    facts = {*_facts(one), *_facts(other)}
    return len(facts) == len(set(map(type, facts)))


def _facts(rule: Rule) -> list[ProvenanceIs | OriginIs]:
    return [step for step in rule.steps[:3] if isinstance(step, ProvenanceIs | OriginIs)]


def narrowed(ruleset: RuleSet, call: Call) -> RuleSet:
    """A smaller set with the same decision on every call of this tool, provenance and origin."""
    rules = (
        rule for rule in ruleset.index.for_tool(call.tool) if all(map(call.meets, _facts(rule)))
    )
    return ruleset.with_rules(rules)
