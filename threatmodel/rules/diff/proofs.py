"""The calls that two sets of rules decide differently, out of all possible calls.

Rules that both sets share, in the same order, cannot cause a difference. So a decision changes
only through a rule that was added, removed or moved, or through the default effect. Each such rule
is tried against every rule of the other set that could match the same call.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import lru_cache

from threatmodel.core.memory import token
from threatmodel.core.terms import EFFECTS, Effect
from threatmodel.policy.call import Call
from threatmodel.policy.conditions import Fault, OriginIs, ProvenanceIs
from threatmodel.policy.evaluate import Decision, RuleSet
from threatmodel.policy.overlap import around, may_meet, rivals
from threatmodel.policy.proofs.search import (
    Evaluates,
    FailsClosed,
    Found,
    Matches,
    Wins,
    find_call,
    first_of,
)
from threatmodel.policy.rules import Rule

Question = Wins | FailsClosed | Evaluates
Compare = Callable[[Effect, Effect], bool]
Changed = tuple[Sequence[Rule], Sequence[Rule]]
"""The rules that were removed, and those that were added. One that moved is among both."""


@dataclass(frozen=True)
class Way:
    """One way in which a decision changes. None stands for the default effect."""

    old: Rule | None
    new: Rule | None
    call: Call | None
    """None where the change could be neither shown nor ruled out."""
    failed_closed: bool = False
    """Whether the old set failed closed, on `old` or on a broken document."""


def weaker(before: Effect, after: Effect) -> bool:
    return EFFECTS.index(after) < EFFECTS.index(before)


def is_looser(before: Decision, after: Decision) -> bool:
    """A weaker effect, or a block that is no longer enforced."""
    return weaker(before.effect, after.effect) or (before.enforced and not after.enforced)


def looser_ways(old: RuleSet, new: RuleSet) -> Iterator[Way]:
    """Every way in which `new` gives a weaker effect, or stops failing closed. Modes aside."""
    if "off" in (old.mode, new.mode) or new.problems:
        return
    yield from recoveries(old, new)
    if not old.problems:
        yield from ways(old, new, weaker)


def ways(
    old: RuleSet, new: RuleSet, compare: Compare, changed: Changed | None = None
) -> Iterator[Way]:
    """The changes of decision for which `compare(old effect, new effect)` holds. Faults aside."""
    removed, added = changed or _changed(old, new)
    for rule in (each for each in removed if _may_win(old, each)):
        old_part, new_part = around(old, rule), around(new, rule)
        for other in _deciders(new_part):
            yield from _pair(old_part, new_part, rule, other, compare)
    done = set(map(id, removed))
    for rule in (each for each in added if _may_win(new, each)):
        old_part, new_part = around(old, rule), around(new, rule)
        for other in _deciders(old_part):
            if id(other) not in done:
                yield from _pair(old_part, new_part, other, rule, compare)
    yield from _pair(old, new, None, None, compare)


def stopped_call(old: RuleSet, new: RuleSet) -> Found:
    """A call that `old` asks about or denies, and that fails closed in neither."""
    strict = (rule for rule in _deciders(old) if _effect(old, rule) != "allow")
    return first_of(find_call(Wins(around(old, rule), rule), Evaluates(new)) for rule in strict)


def given(ruleset: RuleSet, fact: ProvenanceIs | OriginIs) -> RuleSet:
    """Rules that treat any call as `ruleset` treats it when `fact` holds."""
    rules = (
        replace(rule, steps=tuple(e for e in rule.steps if e != fact))
        if fact in rule.steps
        else rule
        for rule in ruleset.rules
        if all(step == fact for step in rule.steps if type(step) is type(fact))
    )
    return replace(ruleset, rules=tuple(rules))


def _changed(old: RuleSet, new: RuleSet) -> Changed:
    before, after = (list(map(_meaning, each.rules)) for each in (old, new))
    removed: list[Rule] = []
    added: list[Rule] = []
    for edit, start, end, new_start, new_end in SequenceMatcher(
        None, before, after, autojunk=False
    ).get_opcodes():
        if edit != "equal":
            removed += old.rules[start:end]
            added += new.rules[new_start:new_end]
    return removed, added


@lru_cache(maxsize=1 << 14)
def _meaning(rule: Rule) -> Hashable:
    return token((rule.effect, rule.steps))


def _pair(
    old: RuleSet, new: RuleSet, before: Rule | None, after: Rule | None, compare: Compare
) -> Iterator[Way]:
    if not compare(_effect(old, before), _effect(new, after)):
        return
    if _is_overruled(old, before, by=after) or _is_overruled(new, after, by=before):
        return
    if _may_both_match(before, after):
        found = _search(
            Wins(rivals(old, before, after), before), Wins(rivals(new, after, before), after)
        )
        if not found.proved:
            yield Way(before, after, found.call)


def _may_win(ruleset: RuleSet, rule: Rule) -> bool:
    """One proof that a rule is shadowed saves one for each rule that it could trade calls with."""
    return not (rule.fault or _search(Wins(rivals(ruleset, rule, None), rule)).proved)


def _is_overruled(ruleset: RuleSet, rule: Rule | None, by: Rule | None) -> bool:
    """Whether `by` comes later in the set, so that `rule` wins no call that it matches."""
    for each in reversed(ruleset.rules):
        if each is rule or each is by:
            return each is not rule
    return False


@lru_cache(maxsize=1 << 16)
def _may_both_match(one: Rule | None, other: Rule | None) -> bool:
    """Most pairs cannot, whatever the other rules are, and that is quick to prove."""
    if one is None or other is None:
        return True
    return may_meet(one, other) and not find_call(Matches(one), Matches(other)).proved


def recoveries(old: RuleSet, new: RuleSet) -> Iterator[Way]:
    """Calls that fail closed today, and that `new` lets through or only asks about."""
    if old.problems:
        yield from _recovery(new, None, ())
        return
    # A call fails on a rule wherever it stands, and whatever its effect.
    kept = set(map(id, new.rules))
    gone = [rule for rule in old.rules if id(rule) not in kept and rule.can_fail]
    steps = {rule.steps for rule in new.rules if rule.can_fail} if gone else set()
    for rule in (each for each in gone if each.steps not in steps):
        for fault in (step for step in rule.steps if isinstance(step, Fault)):
            fails = FailsClosed(around(old, rule), rule, fault)
            if not _search(fails, Evaluates(around(new, rule))).proved:
                yield from _recovery(around(new, rule), rule, (fails,))


def _recovery(new: RuleSet, culprit: Rule | None, goals: tuple[Question, ...]) -> Iterator[Way]:
    still_blocked = "deny" if new.mode == "enforce" else None
    passing = (rule for rule in _deciders(new) if _effect(new, rule) != still_blocked)
    found = first_of(_search(*goals, Wins(new, rule)) for rule in passing)
    if not found.proved:
        yield Way(culprit, None, found.call, failed_closed=True)


def _deciders(ruleset: RuleSet) -> list[Rule | None]:
    return [None, *(rule for rule in reversed(ruleset.rules) if not rule.fault)]


def _effect(ruleset: RuleSet, rule: Rule | None) -> Effect:
    return rule.effect if rule else ruleset.default_effect


def _search(*goals: Question) -> Found:
    # Two rules that are written alike compare equal, yet only the later one can win.
    return _remembered(goals, tuple(id(goal.rule) for goal in goals if isinstance(goal, Wins)))


@lru_cache(maxsize=65536)
def _remembered(goals: tuple[Question, ...], _rules: tuple[int, ...]) -> Found:
    """Scopes that inherit one change ask the same questions about it."""
    return find_call(*goals)
