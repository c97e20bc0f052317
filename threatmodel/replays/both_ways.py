"""Every call's decision under both provenances. Sessions play no part yet."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from threatmodel.core.terms import EFFECTS, PROVENANCES
from threatmodel.policy.call import hidden_on_backend
from threatmodel.policy.columns.answers import CallColumns, TableFacts
from threatmodel.policy.columns.arrays import Mask, Numbers, to_bits, to_mask
from threatmodel.policy.columns.parts import numbers_of
from threatmodel.policy.conditions import (
    UNPARSEABLE,
    ArgumentCondition,
    ArgumentFits,
    CommandUnparseable,
    Condition,
)
from threatmodel.policy.evaluate import (
    Decision,
    Outcome,
    RuleSet,
    decide,
    decide_again,
    stricter_of,
    together,
)
from threatmodel.policy.rules import Rule
from threatmodel.replays.native_calls import NativeCalls, NativeRules


@dataclass(frozen=True, eq=False)
class Rulings:
    """What each call gets if it has one given provenance."""

    decision: Numbers
    """Places in `BothWays.decisions`."""
    uncertain: Mask
    """What the trace leaves out could change the effect."""
    may_be_blocked: Mask
    """Uncertain, and some arguments would have had it blocked before it ran."""


@dataclass(frozen=True, eq=False)
class BothWays:
    decisions: tuple[Decision, ...]
    trusted: Rulings
    untrusted: Rulings
    too_complex: Mask
    """The shell parser gave up on the command."""


@dataclass(frozen=True, eq=False)
class Circumstances:
    """What calls are decided by, besides their tools, arguments and provenance."""

    rulesets: tuple[RuleSet | None, ...]
    """The engine's rules. None where a scope has only a harness's own."""
    ruleset: Numbers
    """Each call's place in `rulesets`."""
    natives: tuple[NativeRules | None, ...]
    native: Numbers
    """Each call's place in `natives`."""
    backend: Mask
    incomplete: Mask
    """The arguments are missing or cut."""

    def of(self, rows: Numbers) -> "Circumstances":
        columns = ("ruleset", "native", "backend", "incomplete")
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})


def decide_both_ways(
    columns: Callable[[], CallColumns], recorded: Callable[[], NativeCalls], given: Circumstances
) -> BothWays:
    """Each form of the calls is asked for only if some rules need it."""
    if not any(given.natives):
        return _by_engine(columns(), given)
    places: dict[Decision, int] = {}
    size, calls = len(given.native), recorded()
    own = np.full(size, -1, np.int64)
    for place, rules in enumerate(given.natives):
        if rules and (among := given.native == place).any():
            own[among] = calls.decide(rules, among, places)
    if any(given.rulesets):
        return _with_native(_by_engine(columns(), given), given, tuple(places), own)
    none = np.zeros(size, np.bool_)
    doubted = np.array([bool(each.doubt) for each in places]).take(own)
    rulings = Rulings(own.astype(np.min_scalar_type(len(places))), doubted, none)
    return BothWays(tuple(places), rulings, rulings, none)


def _with_native(
    engine: BothWays, given: Circumstances, decisions: tuple[Decision, ...], own: Numbers
) -> BothWays:
    """The stricter of two decisions. `own` has places in `decisions`, or -1 for none."""
    has_engine = np.array([each is not None for each in given.rulesets]).take(given.ruleset)
    places: dict[Decision, int] = {}

    def of_pair(pair: int) -> Decision:
        first, second = divmod(pair, len(decisions) + 1)
        return together([*engine.decisions[first - 1 : first], *decisions[second - 1 : second]])

    def rulings(ruled: Rulings) -> Rulings:
        first = np.where(has_engine, ruled.decision.astype(np.int64) + 1, 0)
        pairs, which = np.unique(first * (len(decisions) + 1) + own + 1, return_inverse=True)
        joint = list(map(of_pair, pairs.tolist()))
        doubted = np.array([bool(each.doubt) for each in joint]).take(which)
        numbers = numbers_of(joint, places).take(which)
        return Rulings(numbers, ruled.uncertain | doubted, ruled.may_be_blocked)

    trusted, untrusted = rulings(engine.trusted), rulings(engine.untrusted)
    return BothWays(tuple(places), trusted, untrusted, engine.too_complex)


class _Ruled(NamedTuple):
    """What one rule set makes of its calls, under one provenance."""

    decisions: tuple[tuple[Decision, int], ...]
    uncertain: int
    may_be_blocked: int


_LAST: WeakKeyDictionary[CallColumns, dict[Hashable, list[_Ruled]]] = WeakKeyDictionary()
"""The latest replay's, since a change to one department leaves the others' rule sets alone."""
_MOST_KEPT = 20_000_000
"""Rule sets times calls."""


def _by_engine(columns: CallColumns, given: Circumstances) -> BothWays:
    backend, incomplete = to_bits(given.backend), to_bits(given.incomplete)
    wanted = [
        (each, to_bits(given.ruleset == place), backend, incomplete)
        for place, each in enumerate(given.rulesets)
        if each
    ]
    last = _LAST.pop(columns, {})
    kept: dict[Hashable, list[_Ruled]] = {}
    columns.expect({key[0]: key[1] for key in wanted if key not in last})
    places: dict[Decision, int] = {}

    def rulings(way: int) -> Rulings:
        facts = TableFacts(columns, PROVENANCES[way], backend)
        calls_by_place: dict[int, int] = {}
        uncertain = may_be_blocked = 0
        for key in wanted:
            ruled = last[key][way] if key in last else _ruled(*key[:2], facts, incomplete)
            if len(wanted) * columns.size <= _MOST_KEPT:
                kept.setdefault(key, []).append(ruled)
            for decision, calls in ruled.decisions:
                place = places.setdefault(decision, len(places))
                calls_by_place[place] = calls_by_place.get(place, 0) | calls
            uncertain |= ruled.uncertain
            may_be_blocked |= ruled.may_be_blocked
        size = columns.size
        return Rulings(
            _as_numbers(calls_by_place, size),
            to_mask(uncertain, size),
            to_mask(may_be_blocked, size),
        )

    trusted, untrusted = rulings(0), rulings(1)
    _LAST[columns] = kept
    return BothWays(tuple(places), trusted, untrusted, to_mask(columns.too_complex, columns.size))


def _ruled(ruleset: RuleSet, among: int, facts: TableFacts, incomplete: int) -> _Ruled:
    outcome, as_backend = decide(ruleset, facts, among), facts.second_calls()
    second = decide_again(ruleset, outcome, as_backend, among & facts.decided_twice)
    decisions = stricter_of(outcome, second).decisions
    uncertain = may_be_blocked = 0
    for decision, calls in decisions:
        if decision.failure == UNPARSEABLE.reason:
            uncertain |= calls & facts.columns.too_complex
    for other, calls in _other_readings(ruleset, facts, outcome, incomplete):
        uncertain |= calls
        may_be_blocked |= calls if other.enforced else 0
    for _, calls in _other_readings(ruleset, as_backend, second, incomplete):
        uncertain |= calls
    return _Ruled(decisions, uncertain, may_be_blocked)


def kind_of(decision: Decision) -> int:
    """A number for allow, ask, deny or fail-closed, whichever rule made the decision."""
    return EFFECTS.index(decision.effect) + decision.fail_closed


@dataclass(frozen=True)
class _AnyArguments:
    """Facts in which the arguments are whatever each rule asks for."""

    facts: TableFacts
    unparseable: bool

    def holds(self, condition: Condition, among: int) -> int:
        if isinstance(condition, CommandUnparseable):
            return among if self.unparseable else 0
        if isinstance(condition, ArgumentFits) and hidden_on_backend(condition.key):
            return among & ~self.facts.backend
        if isinstance(condition, ArgumentCondition):
            return among
        return self.facts.holds(condition, among)


def _other_readings(
    ruleset: RuleSet, facts: TableFacts, outcome: Outcome, incomplete: int
) -> Iterator[tuple[Decision, int]]:
    """For calls with incomplete arguments: each different decision that they could have got."""
    among = reduce(or_, (calls & incomplete for _, calls in outcome.decisions), 0)
    if not among:
        return
    others = [among] * (len(EFFECTS) + 1)
    for decision, calls in outcome.decisions:
        others[kind_of(decision)] &= ~calls
    # An effect is possible if it wins when the arguments fit its rules and no other effect's.
    trials = [(ruleset, _AnyArguments(facts, unparseable=True))]
    for effect in (None, *EFFECTS):
        rules = (
            rule
            for rule in ruleset.rules
            if not _reads_arguments(rule) or (rule.effect == effect and not rule.fault)
        )
        trials.append((replace(ruleset, rules=tuple(rules)), _AnyArguments(facts, False)))
    for trial, supposed in trials:
        for decision, calls in decide(trial, supposed, among).decisions:
            if differing := calls & others[kind_of(decision)]:
                yield decision, differing


def _reads_arguments(rule: Rule) -> bool:
    return any(isinstance(step, ArgumentCondition) for step in rule.steps)


def _as_numbers(calls_by_number: Mapping[int, int], size: int) -> Numbers:
    """Each call's number. Building them bit by bit takes far fewer passes than one a number."""
    largest = max(calls_by_number, default=0)
    numbers = np.zeros(size, np.min_scalar_type(largest))
    for digit in reversed(range(largest.bit_length())):
        ones = 0
        for number, calls in calls_by_number.items():
            if number >> digit & 1:
                ones |= calls
        numbers += numbers
        numbers += to_mask(ones, size).view(np.uint8)
    return numbers
