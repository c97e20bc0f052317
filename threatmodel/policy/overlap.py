"""Smaller rule sets for proofs. Rules about different tools never meet the same call."""

from collections.abc import Iterable
from functools import lru_cache

from threatmodel.core.memory import Memo
from threatmodel.policy.call import Call
from threatmodel.policy.conditions import OriginIs, ProvenanceIs
from threatmodel.policy.evaluate import RuleSet, try_rule
from threatmodel.policy.globs import Globs, fits, is_literal
from threatmodel.policy.rules import Rule, tool_globs
from threatmodel.policy.shell.parse import TooComplex


def around(ruleset: RuleSet, rule: Rule | None) -> RuleSet:
    """A smaller set with the same decision on every call that `rule` applies to."""
    return ruleset.with_rules(ruleset.index.near(rule))


def rivals(ruleset: RuleSet, rule: Rule | None, other: Rule | None) -> RuleSet:
    """A smaller set in which `rule` wins the same calls, of those that `other` applies to too."""
    rules = ruleset.rules
    own = next((at for at, each in enumerate(rules) if each is rule), 0)
    kept: Iterable[Rule] = (*(each for each in rules[:own] if each.can_fail), *rules[own:])
    for each in filter(None, (rule, other)):
        kept = filter(_meeting(tool_globs(each), each.circumstances).__getitem__, kept)
    return ruleset.with_rules(kept)


def may_meet(one: Rule, other: Rule) -> bool:
    """False if their tools, provenances or origins keep any one call from reaching both."""
    return _meeting(tool_globs(one), one.circumstances)[other]


@lru_cache(maxsize=1 << 10)
def _meeting(tools: Globs, circumstances: tuple[ProvenanceIs | OriginIs, ...]) -> Memo[Rule, bool]:
    names = tools if all(map(is_literal, tools)) else None

    def meets(rule: Rule) -> bool:
        for own, others in ((names, tool_globs(rule)), (rule.tool_names, tools)):
            if own is not None and not any(fits(others, name) for name in own):
                return False
        facts = {*circumstances, *rule.circumstances}
        return len(facts) == len(set(map(type, facts)))

    return Memo(meets)


def reaches(rule: Rule, call: Call) -> bool:
    """False if the rule has no bearing on this part of a call, wherever it stands."""
    try:
        return any(try_rule(rule, call, 1))
    except TooComplex:
        return True


def narrowed(ruleset: RuleSet, call: Call) -> RuleSet:
    """A smaller set with the same decision on every call of this tool, provenance and origin."""
    meeting = _meeting(("*",), (ProvenanceIs(call.provenance), OriginIs(call.origin)))
    return ruleset.with_rules(filter(meeting.__getitem__, ruleset.index.for_tool(call.tool)))
