"""Smaller rule sets for proofs. Rules about different tools never meet the same call."""

from dataclasses import replace

from threatmodel.policy.call import Call
from threatmodel.policy.conditions import OriginIs, ProvenanceIs
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.rules import Rule


def around(ruleset: RuleSet, rule: Rule | None) -> RuleSet:
    """A smaller set with the same decision on every call that `rule` applies to."""
    return replace(ruleset, rules=ruleset.index.near(rule))


def narrowed(ruleset: RuleSet, call: Call) -> RuleSet:
    """A smaller set with the same decision on every call of this tool, provenance and origin."""
    rules = (
        rule
        for rule in ruleset.index.for_tool(call.tool)
        if all(call.meets(s) for s in rule.steps[:3] if isinstance(s, ProvenanceIs | OriginIs))
    )
    return replace(ruleset, rules=tuple(rules))
