"""The weakest decision that any harmful call of a tool can get."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

from threatmodel.core.terms import EFFECTS, Effect, Origin, Provenance
from threatmodel.policy.call import Call
from threatmodel.policy.conditions import ArgumentFits, OriginIs, ProvenanceIs, ToolFits
from threatmodel.policy.evaluate import Decision, RuleSet
from threatmodel.policy.globs import escape, fits
from threatmodel.policy.overlap import narrowed
from threatmodel.policy.proofs.drafts import Draft
from threatmodel.policy.proofs.harm import EVERY_CALL, Demand, Harm
from threatmodel.policy.proofs.search import Evaluates, Found, Goal, Wins, first_of, search
from threatmodel.policy.rules import Rule


class Weakest(NamedTuple):
    effect: Effect | None
    """`allow`: `witness` goes ahead. `ask` or `deny`: no harmful call gets less. None: unknown."""
    decision: Decision | None = None
    """What the evaluator says of `witness`. In dry_run that can be an ask that is not enforced."""
    witness: Mapping[str, Any] | None = None
    """The arguments of a harmful call that gets `effect`, where one was found."""
    named: tuple[str, ...] = ()
    """The destinations and commands that weaker rules let through."""
    only_if: str | None = None
    """What must be so for a call to get no more than `effect`, as a clause."""
    why: str | None = None
    """How a call may get through, if `effect` is unknown for a reason other than a hard proof."""


@dataclass(frozen=True)
class _Question:
    ruleset: RuleSet
    harm: Harm
    provenance: Provenance
    origin: Origin
    # Tools that are left with the same rules have the same answer.
    tool: str = field(compare=False)


def weakest(
    ruleset: RuleSet,
    tool: str,
    provenance: Provenance = "trusted",
    origin: Origin = "workstation",
    harm: Harm = EVERY_CALL,
) -> Weakest:
    """What is enforced counts, so outside `enforce` only failing closed can stop a call.

    The rules must be of a language that decides each call whole.
    """
    rules = narrowed(ruleset, Call(tool, {}, provenance, origin))
    return _answer(_Question(_contenders(rules), harm, provenance, origin, tool))


def _contenders(ruleset: RuleSet) -> RuleSet:
    """Before a rule that takes every call, only one that can fail has any bearing."""
    rules = ruleset.rules
    if not (last := max((at for at, rule in enumerate(rules) if rule.takes_all), default=0)):
        return ruleset
    failing = (rule for rule in rules[:last] if rule.can_fail)
    return ruleset.with_rules((*failing, *rules[last:]))


@lru_cache(maxsize=65536)
def _answer(question: _Question) -> Weakest:
    ruleset, harm = question.ruleset, question.harm
    cases = _cases(harm, question.tool, question.provenance, question.origin)

    def answer(effect: Effect, witness: Draft | None) -> Weakest:
        named = tuple(dict.fromkeys(_named(ruleset.rules, harm, effect)))
        if witness is None:
            return Weakest(effect, named=named)
        return Weakest(effect, witness.decision(ruleset), witness.call.args, named)

    plainest, is_harmless = _first(cases, [[]])
    if is_harmless:
        return Weakest(None)  # No call is harmful, which says more of the inventory than the rules.
    of_plainest = plainest.decision(ruleset) if plainest else None
    if of_plainest and not of_plainest.enforced:
        return answer("allow", plainest)
    passing = _first(cases, _goals(ruleset, "allow"))
    if passing.witness:
        return answer("allow", passing.witness)
    if not passing.proved:
        return Weakest(None, named=tuple(dict.fromkeys(_named(ruleset.rules, harm, "ask"))))
    if of_plainest and of_plainest.effect == "ask":
        return answer("ask", plainest)
    asked = _first(cases, _goals(ruleset, "ask"))
    return answer("deny", plainest) if asked.proved else answer("ask", asked.witness)


@lru_cache(maxsize=1 << 12)
def _cases(harm: Harm, tool: str, provenance: Provenance, origin: Origin) -> tuple[Demand, ...]:
    fixed = ToolFits((escape(tool),)), ProvenanceIs(provenance), OriginIs(origin)
    return tuple(replace(case, yes=(*case.yes, *fixed)) for case in harm.cases())


def _goals(ruleset: RuleSet, effect: Effect) -> list[list[Goal]]:
    """The ways to get `effect`."""
    if ruleset.mode != "enforce":
        return [[Evaluates(ruleset)]]
    rules: list[Rule | None] = [rule for rule in reversed(ruleset.rules) if rule.effect == effect]
    if ruleset.default_effect == effect:
        rules.append(None)
    return [[Wins(ruleset, rule)] for rule in rules]


def _first(cases: Sequence[Demand], ways: Sequence[Sequence[Goal]]) -> Found:
    return first_of(search(case, goals) for case in cases for goals in ways)


def _named(rules: Sequence[Rule], harm: Harm, effect: Effect) -> Iterator[str]:
    """Only rules after the last that takes every call can let anything through."""
    arguments = harm.commands if harm.shell else harm.destination[0] if harm.destination else ()
    for rule in reversed(rules):
        if rule.takes_all:
            return
        if EFFECTS.index(rule.effect) < EFFECTS.index(effect):
            for step in rule.steps:
                if isinstance(step, ArgumentFits) and any(fits((step.key,), a) for a in arguments):
                    yield from step.globs
