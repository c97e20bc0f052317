"""What the ruling on a use rests on. A change to anything else leaves the ruling as it was."""

from collections.abc import Hashable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from threatmodel.core.engine_tools import backend_name
from threatmodel.core.memory import interned, token
from threatmodel.paths.sessions import Session
from threatmodel.policy.conditions import Fault, ToolFits
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.rules import Rule
from threatmodel.workspace.scopes import Native, Scope


class ToolRules(NamedTuple):
    """The engine's rules that bear on one tool."""

    own: RuleSet
    on_backend: tuple[str, RuleSet] | None
    """For a tool of the engine's own MCP server, its name there and the rules for that."""


@lru_cache(maxsize=1 << 15)
def grounds_of(
    session: Session, scope: Scope, natives: tuple[Native, ...], gates_only: bool
) -> dict[str, Hashable]:
    """A token for each of a session's tools, by its name. Equal tokens mean equal rulings."""
    shared = token((scope.surroundings, scope.obeyed, natives))
    rules: dict[str, list[Hashable]] = {}
    for tool in session.tools:
        own = engine_rules(scope, tool.engine_name, gates_only) if scope.engine else None
        rules.setdefault(tool.name, []).append(own)
    # What a command can do depends on the files that the other tools can edit.
    every = [each for own in rules.values() for each in own]
    rules |= {tool.name: every for tool in session.tools if tool.shell}
    return {name: token((shared, *own)) for name, own in rules.items()}


def engine_rules(
    scope: Scope, tool: str, gates_only: bool
) -> tuple[ToolRules, tuple[tuple[str, ToolRules], ...]]:
    """In the order given, and with each document that the engine may load last.

    With `gates_only`, the rules that are only logged are left out, since nobody asks what they say.
    """
    if gates_only and scope.ruleset.mode != "enforce":
        return _rules_for(_failing(scope.ruleset), tool), ()
    others = [(name, _rules_for(rules, tool)) for name, rules in scope.other_orders.items()]
    return _rules_for(scope.ruleset, tool), tuple(others)


@lru_cache(maxsize=1 << 12)
def _failing(ruleset: RuleSet) -> RuleSet:
    """With only the rules that can make a call fail closed, as they do in any order."""
    rules = (rule for rule in ruleset.rules if any(isinstance(step, Fault) for step in rule.steps))
    return interned(replace(ruleset, rules=tuple(rules)))


@lru_cache(maxsize=1 << 16)
def _rules_for(ruleset: RuleSet, tool: str) -> ToolRules:
    def about(name: str) -> RuleSet:
        return _with_only(_without_rules(ruleset), ruleset.index.for_tool(name))

    name = backend_name(tool)
    return ToolRules(about(tool), (name, about(name)) if name else None)


@lru_cache(maxsize=1 << 12)
def _without_rules(ruleset: RuleSet) -> RuleSet:
    return interned(replace(ruleset, rules=()))


@lru_cache(maxsize=1 << 16)
def _with_only(empty: RuleSet, rules: tuple[Rule, ...]) -> RuleSet:
    """An edit gives a scope a new rule set, in which most tools have the rules that they had."""
    return interned(replace(empty, rules=tuple(map(_bare, rules))))


@lru_cache(maxsize=1 << 16)
def _bare(rule: Rule) -> Rule:
    """Without its place and its tools, so that tools with alike rules share their proofs."""
    steps = rule.steps[1:] if rule.steps and isinstance(rule.steps[0], ToolFits) else rule.steps
    return interned(Rule(rule.name, rule.effect, steps))
