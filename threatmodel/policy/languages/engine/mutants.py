"""Looser versions of one of the engine's rules, for `test --mutate`."""

from collections.abc import Iterator, Mapping
from typing import Any

from threatmodel.core.terms import EFFECTS
from threatmodel.policy.languages.engine.compiling import compile_rule
from threatmodel.policy.rules import Rule

MOST_ITEMS_DROPPED = 8


def mutants(rule: Rule) -> Iterator[tuple[str, Rule]]:
    return ((change, compile_rule(raw, rule.location)) for change, raw in _relaxed(rule))


def _relaxed(rule: Rule) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """An allow is relaxed by matching more, and an ask or a deny by matching less."""
    match = rule.raw["match"]
    if rule.effect == "allow":
        matches = _widened(match)
    else:
        milder = EFFECTS[EFFECTS.index(rule.effect) - 1]
        yield f"{milder} in place of {rule.effect}", {**rule.raw, "effect": milder}
        matches = _narrowed(match)
    yield from ((change, {**rule.raw, "match": each}) for change, each in matches)


def _widened(match: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    for key in ("tool", "provenance", "source", "command"):
        if key in match:
            yield f"without its '{key}'", _without(match, key)
    for name in match.get("args") or ():
        yield f"whatever '{name}' is", {**match, "args": _without(match["args"], name)}


def _narrowed(match: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    if "provenance" not in match:
        yield "only in untrusted sessions", {**match, "provenance": "untrusted"}
    for item, rest in _shortened(match.get("tool")):
        yield f"without the tool '{item}'", {**match, "tool": rest}
    for name, globs in (match.get("args") or {}).items():
        for item, rest in _shortened(globs):
            yield (
                f"without '{item}' under '{name}'",
                {**match, "args": {**match["args"], name: rest}},
            )


def _shortened(globs: Any) -> Iterator[tuple[Any, list[Any]]]:
    if isinstance(globs, list) and len(globs) > 1:
        for at, item in enumerate(globs[:MOST_ITEMS_DROPPED]):
            yield item, globs[:at] + globs[at + 1 :]


def _without(mapping: Mapping[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in mapping.items() if name != key}
