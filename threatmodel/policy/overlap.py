"""Which rules can meet the same call. Those about different tools never do."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from threatmodel.policy.conditions import ArgumentCondition, ToolFits
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.globs import Globs, fits, is_literal
from threatmodel.policy.rules import Rule


def tool_globs(rule: Rule | None) -> Globs:
    """The tools that a rule, or else the default effect, applies to."""
    first = rule.steps[0] if rule and rule.steps else None
    return first.globs if isinstance(first, ToolFits) else ("*",)


def is_particular(rule: Rule) -> bool:
    """Whether it looks at a call's arguments."""
    return any(isinstance(step, ArgumentCondition) for step in rule.steps)


def near(rules: Iterable[Rule], rule: Rule | None) -> tuple[Rule, ...]:
    """Those of `rules` that may bear on a call that `rule` applies to."""
    tools = tool_globs(rule)
    return tuple(other for other in rules if _may_meet(tools, tool_globs(other)))


def around(ruleset: RuleSet, rule: Rule | None) -> RuleSet:
    """A smaller set that decides alike every call that `rule` applies to."""
    return replace(ruleset, rules=near(ruleset.rules, rule))


@lru_cache(maxsize=1 << 18)
def _may_meet(first: Globs, second: Globs) -> bool:
    for names, globs in ((first, second), (second, first)):
        if all(map(is_literal, names)):
            return any(fits(globs, name) for name in names)
    return True
