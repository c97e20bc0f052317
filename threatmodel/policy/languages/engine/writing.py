"""Writes wishes as the engine's rules."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from threatmodel.policy.globs import escape
from threatmodel.policy.wishes import Restated, Wish


def write_rules(wishes: Iterable[Wish | Restated]) -> list[dict[str, Any]]:
    """The rules in the same order. An id that comes again gets a number."""
    rules = [write_rule(wish) for wish in wishes]
    seen: Counter[str] = Counter()
    for rule in rules:
        if name := rule.get("id"):
            seen[name] += 1
            rule["id"] = name if seen[name] == 1 else f"{name}-{seen[name]}"
    return rules


def write_rule(wish: Wish | Restated) -> dict[str, Any]:
    """One rule, as it stands in a policy file."""
    if isinstance(wish, Restated):
        old = wish.rule
        name = f"{old.id.removeprefix('baseline:')}-again-{wish.tool}" if old.id else None
        match, reason = {**old.raw["match"], "tool": escape(wish.tool)}, None
    else:
        name, match, reason = wish.id, _match(wish), wish.reason
    rule = {"id": name, "match": match, "effect": wish.effect, "reason": reason}
    return {key: value for key, value in rule.items() if value is not None}


def _match(wish: Wish) -> dict[str, Any]:
    tools, glob = wish.tools, str if wish.tool_patterns else escape
    match: dict[str, Any] = {
        "tool": glob(tools) if isinstance(tools, str) else [glob(tool) for tool in tools]
    }
    if wish.only_tainted or wish.only_trusted:
        match["provenance"] = "untrusted" if wish.only_tainted else "trusted"
    if wish.arguments:
        match["args"] = {
            name: globs if isinstance(globs, str) else list(globs) for name, globs in wish.arguments
        }
    return match
