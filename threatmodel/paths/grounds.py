"""What the ruling on a use rests on. A change to anything else leaves the ruling as it was."""

from collections.abc import Hashable, Mapping
from functools import lru_cache, partial
from typing import NamedTuple

from threatmodel.core.engine_tools import backend_name
from threatmodel.core.memory import Memo, interned, token
from threatmodel.policy.conditions import ToolFits
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.rules import Rule, RuleIndex
from threatmodel.workspace.scopes import Native, Scope


class ToolRules(NamedTuple):
    """The engine's rules that bear on one tool. They no longer name it, and hold for any call."""

    own: RuleSet
    on_backend: tuple[str, RuleSet] | None
    """For a tool of the engine's own MCP server, its name there and the rules for that."""


class Grounds(dict[str, Hashable]):
    """By the name that rules see for a tool. Equal grounds mean equal rulings.

    They are made of a token for each policy, so an edit costs no work on the other policies.
    """

    def __init__(self, scope: Scope, natives: tuple[Native, ...], gates_only: bool) -> None:
        self.scope, self.natives = scope, natives
        engine = scope.engine
        only_failing = _is_only_logged(scope, gates_only)
        orders = {} if only_failing else scope.other_orders
        self._policies: list[Mapping[str, Hashable]] = []
        for ruleset in filter(None, (engine, *orders.values())):
            self._policies += [_BETWEEN_ORDERS] * bool(self._policies)
            self._policies += (_tokens(each, only_failing) for each in ruleset.index.parts)
        settings = engine and _without_rules(engine)
        self._shared = token((scope.surroundings, scope.obeyed, natives, settings, *orders))
        self.of_all = Memo(self._of_all)
        """For several tools at once."""

    def _of_all(self, tools: tuple[str, ...]) -> frozenset[object]:
        """A set, because that keeps its hash."""
        return frozenset([tuple(map(self.__getitem__, tools))])

    def __missing__(self, tool: str) -> Hashable:
        found = self[tool] = self._shared, *filter(None, [each[tool] for each in self._policies])
        return found


grounds_of = lru_cache(maxsize=1 << 12)(Grounds)


_BETWEEN_ORDERS = Memo[str, Hashable](lambda tool: True)


@lru_cache(maxsize=1 << 13)
def _tokens(policy: RuleIndex, only_failing: bool) -> Mapping[str, Hashable]:
    return Memo(partial(_about, policy, only_failing))


def _about(policy: RuleIndex, only_failing: bool, tool: str) -> Hashable:
    """A token for a policy's rules about a tool. None if it has none."""
    second = backend_name(tool)
    both = policy.for_tool(tool), policy.for_tool(second) if second else ()
    if not any(both):
        return None
    kept = [tuple(_bare(r) for r in rules if r.can_fail or not only_failing) for rules in both]
    return token(tuple(kept)) if any(kept) else None


def _is_only_logged(scope: Scope, gates_only: bool) -> bool:
    return gates_only and scope.mode != "enforce"


def engine_rules(
    scope: Scope, tool: str, gates_only: bool
) -> tuple[ToolRules, tuple[tuple[str, ToolRules], ...]]:
    """In the order given, and with each document that the engine may load last.

    With `gates_only`, the rules that are only logged are left out, since nobody asks what they say.
    """
    if _is_only_logged(scope, gates_only):
        return _rules_for(_failing(scope.ruleset), tool), ()
    others = [(name, _rules_for(rules, tool)) for name, rules in scope.other_orders.items()]
    return _rules_for(scope.ruleset, tool), tuple(others)


@lru_cache(maxsize=1 << 12)
def _failing(ruleset: RuleSet) -> RuleSet:
    """With only the rules that can make a call fail closed, as they do in any order."""
    return interned(ruleset.with_rules(rule for rule in ruleset.rules if rule.can_fail))


@lru_cache(maxsize=1 << 16)
def _rules_for(ruleset: RuleSet, tool: str) -> ToolRules:
    def about(name: str) -> RuleSet:
        return _with_only(_without_rules(ruleset), ruleset.index.for_tool(name))

    name = backend_name(tool)
    return ToolRules(about(tool), (name, about(name)) if name else None)


@lru_cache(maxsize=1 << 12)
def _without_rules(ruleset: RuleSet) -> RuleSet:
    return interned(ruleset.with_rules(()))


@lru_cache(maxsize=1 << 16)
def _with_only(empty: RuleSet, rules: tuple[Rule, ...]) -> RuleSet:
    """An edit gives a scope a new rule set, in which most tools have the rules that they had."""
    return interned(empty.with_rules(map(_bare, rules)))


@lru_cache(maxsize=1 << 16)
def _bare(rule: Rule) -> Rule:
    """Without its place and its tools, so that tools with alike rules share their proofs."""
    steps = rule.steps[1:] if rule.steps and isinstance(rule.steps[0], ToolFits) else rule.steps
    return interned(Rule(rule.name, rule.effect, steps))
