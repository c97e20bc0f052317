"""Several files as one list of rules. opencode merges the JSON, and then reads it top to bottom."""

from collections import defaultdict
from collections.abc import Iterable

from threatmodel.policy.languages.opencode.entries import BUILT_IN, LAST_WORD, entry_of
from threatmodel.policy.languages.opencode.files import LAYERS, Holder, OpencodePolicy
from threatmodel.policy.rules import Rule

_Block = dict[str, dict[str | None, Rule]]
"""By key and then by pattern. What is overridden keeps its position, as in JavaScript."""


def in_order(policies: Iterable[OpencodePolicy]) -> list[OpencodePolicy]:
    return sorted(policies, key=lambda policy: LAYERS.index(policy.layer or "project"))


def merged_rules(policies: Iterable[OpencodePolicy]) -> tuple[Rule, ...]:
    blocks: defaultdict[Holder, _Block] = defaultdict(dict)
    for policy in in_order(policies):
        for holder, key, is_object in policy.keys:
            patterns = blocks[holder].setdefault(key, {})
            if is_object:
                patterns.pop(None, None)
        for rule in policy.rules:
            entry = entry_of(rule)
            _put(blocks[entry.section, entry.agent], rule)
    rules = list(BUILT_IN)
    for agent in dict.fromkeys((None, *(agent for _, agent in blocks))):
        below, above = ("tools", "permission") if agent is None else ("permission", "mode")
        block = blocks[below, agent]
        for key, patterns in blocks[above, agent].items():
            block.setdefault(key, {}).pop(None, None)
            for rule in patterns.values():
                _put(block, rule)
        rules += (rule for patterns in block.values() for rule in patterns.values())
    if not any(rule.effect == "deny" and rule.steps == LAST_WORD.steps for rule in rules):
        rules.append(LAST_WORD)
    return tuple(rules)


def _put(block: _Block, rule: Rule) -> None:
    """A plain action replaces an object, and an object a plain action."""
    entry = entry_of(rule)
    patterns = block.setdefault(entry.key, {})
    if entry.pattern is None or None in patterns:
        patterns.clear()
    patterns[entry.pattern] = rule
