"""The rules that can bear on a tool's calls, whatever their arguments."""

from dataclasses import replace
from functools import lru_cache

from threatmodel.policy.call import Call
from threatmodel.policy.conditions import OriginIs, ProvenanceIs, ToolFits
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.globs import Globs, fits, is_literal
from threatmodel.policy.rules import Rule


def narrowed(ruleset: RuleSet, call: Call) -> RuleSet:
    """A smaller set that decides alike each call with this tool, provenance and origin."""
    rules = (
        rule
        for rule in _for_tool(ruleset, call.tool)
        if all(call.meets(s) for s in rule.steps[:3] if isinstance(s, ProvenanceIs | OriginIs))
    )
    return replace(ruleset, rules=tuple(rules))


@lru_cache(maxsize=4096)
def _for_tool(ruleset: RuleSet, tool: str) -> tuple[Rule, ...]:
    by_name, by_globs = _index(ruleset)
    wild = (at for globs, positions in by_globs.items() if fits(globs, tool) for at in positions)
    return tuple(ruleset.rules[at] for at in sorted({*by_name.get(tool, ()), *wild}))


@lru_cache(maxsize=1024)
def _index(ruleset: RuleSet) -> tuple[dict[str, list[int]], dict[Globs, list[int]]]:
    """Where each tool name, and each list of tool globs, stands among the rules."""
    by_name: dict[str, list[int]] = {}
    by_globs: dict[Globs, list[int]] = {}
    for at, rule in enumerate(ruleset.rules):
        first = rule.steps[0] if rule.steps else None
        globs = first.globs if isinstance(first, ToolFits) else ("*",)
        if all(map(is_literal, globs)):
            for name in globs:
                by_name.setdefault(name, []).append(at)
        else:
            by_globs.setdefault(globs, []).append(at)
    return by_name, by_globs
