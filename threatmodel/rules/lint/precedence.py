"""Mistakes that come from "the last match decides"."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile

from threatmodel.core.findings import Finding
from threatmodel.core.terms import EFFECTS, Severity
from threatmodel.core.words import listed
from threatmodel.policy.call import Call
from threatmodel.policy.conditions import ArgumentFits
from threatmodel.policy.evaluate import RuleSet, decide_call
from threatmodel.policy.globs import literal_text
from threatmodel.policy.languages.interface import Subject
from threatmodel.policy.proofs.search import Evaluates, Matches, Wins, find_call
from threatmodel.policy.rules import Rule, is_particular
from threatmodel.rules.diff.proofs import weaker


def shadowing(subject: Subject) -> Iterator[Finding]:
    """For a rule that is proved never to decide a call."""
    rule, ruleset = subject.rule, subject.ruleset
    taken = list(_taken_from(rule, ruleset))
    if not taken:
        if find_call(Matches(rule)).proved:
            message = f"No call can meet all the conditions of {rule.name}."
            yield subject.finding("never-matches", "high", message, "Correct them.")
        return
    witness, loosest = min(taken, key=lambda each: EFFECTS.index(each[1].effect))
    severity: Severity = "high" if weaker(rule.effect, loosest.effect) else "medium"
    remedy = "Move it after them, or narrow them: the last match decides."
    if all(later.effect == rule.effect for _, later in taken):
        severity, remedy = "low", "They have the same effect, so remove it."
    by = listed(f"{later.name} ({later.effect})" for _, later in taken)
    message = f"{rule.name} ({rule.effect}) never decides: every call that it matches goes to {by}."
    if len(taken) == 1:
        remedy = remedy.replace("them", "that rule").replace("They have", "Both have")
    yield subject.finding("shadowed-rule", severity, message, remedy, witness)


def _taken_from(rule: Rule, ruleset: RuleSet) -> Iterator[tuple[Call, Rule]]:
    """The later rules that together override it on every call, each with one such call."""
    takers: list[Rule] = []
    while call := find_call(Wins(RuleSet((rule, *takers)), rule), Evaluates(ruleset)).call:
        taker = decide_call(ruleset, call).rule
        assert taker
        assert taker is not rule
        takers.append(taker)
        yield call, taker


def undoing(subject: Subject, strict: bool) -> Iterator[Finding]:
    """An allow over the baseline or a wider scope. `strict` looks for more that softens a deny."""
    effect = subject.rule.effect
    if effect == "allow":
        yield from _undone(subject, "undoes-baseline", subject.built_in)
        yield from _undone(subject, "undoes-wider-scope", subject.wider)
        if strict:
            yield from _undone(subject, "softens-deny", list(_crossed(subject)))
    elif effect == "ask" and strict:
        yield from _undone(subject, "softens-deny", (*subject.built_in, *subject.wider))


def _crossed(subject: Subject) -> Iterator[Rule]:
    """The scope's earlier denies on arguments, unless the rule lies wholly inside one.

    A rule that matches only calls of the deny is a deliberate exception to it.
    """
    rule, theirs = subject.rule, set(map(id, (*subject.built_in, *subject.wider)))
    for each in takewhile(lambda other: other is not rule, subject.ruleset.rules):
        own = each.effect == "deny" and id(each) not in theirs and is_particular(each)
        if own and find_call(Wins(RuleSet((rule, each)), rule)).call:
            yield each


def _undone(subject: Subject, check: str, earlier: Sequence[Rule]) -> Iterator[Finding]:
    rule = subject.rule
    without = replace(subject.ruleset, rules=tuple(earlier))
    stricter = [each for each in earlier if weaker(each.effect, rule.effect)]
    stricter = [each for each in stricter if _can_meet(rule, each)]
    stricter.sort(key=lambda each: each.effect != "deny")
    searches = [
        (each, find_call(Wins(subject.ruleset, rule), Wins(without, each))) for each in stricter
    ]
    undone = [(each, found.call) for each, found in searches if found.call]
    if not undone:
        if unknown := [each.name for each, found in searches if not found.proved]:
            yield subject.undecided(f"overrides {listed(unknown)}")
        return
    worst, witness = undone[0]
    severity: Severity = "high" if worst.effect == "deny" else "medium"
    if rule.effect == "ask" or (worst.effect == "ask" and _is_spelt_out(rule)):
        severity = "low"
    names = listed(f"{each.name} ({each.effect})" for each, _ in undone)
    message = f"{rule.name} ({rule.effect}) comes later than {names}, and wins where both match."
    remedy = "Narrow it, or state the stricter rule again after it."
    yield subject.finding(check, severity, message, remedy, witness)


@lru_cache(maxsize=1 << 16)
def _can_meet(rule: Rule, other: Rule) -> bool:
    """No other rule bears on this, so the answer outlasts an edit."""
    return not find_call(Matches(rule), Matches(other)).proved


def _is_spelt_out(rule: Rule) -> bool:
    """Whether it is an exception for values named in full, which is seldom an accident."""
    return any(
        all(literal_text(glob) is not None for glob in (step.key, *step.globs))
        for step in rule.steps
        if isinstance(step, ArgumentFits)
    )
