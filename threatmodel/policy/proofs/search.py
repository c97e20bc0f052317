"""Search all possible calls for one that the rules treat in a given way.

Draft a call and let the evaluator decide it. If some other rule takes it, then any call that will
do must fail one of that rule's conditions: try each in turn. When no way is left, none exists.
Precedence is never restated here. The search only learns from what the evaluator answers.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from threatmodel.policy.call import Call
from threatmodel.policy.conditions import Condition, Fault
from threatmodel.policy.evaluate import Decision, RuleSet
from threatmodel.policy.proofs.drafts import Draft, draft
from threatmodel.policy.proofs.harm import EVERY_CALL, Demand, Harm
from threatmodel.policy.rules import Rule
from threatmodel.policy.shell.parse import TooComplex

MAX_DRAFTS = 300

Obstacle = tuple[Condition, ...]
"""Conditions that together keep a call from the goal."""


class Found(NamedTuple):
    """A call that the evaluator confirmed, a proof that there is none, or neither."""

    witness: Draft | None = None
    proved: bool = False

    @property
    def call(self) -> Call | None:
        return self.witness.call if self.witness else None


class Goal(Protocol):
    @property
    def needs(self) -> tuple[Condition, ...]: ...

    def obstacle(self, attempt: Draft) -> Obstacle | None:
        """What is in the way of a call that meets `needs`, if anything."""


@dataclass(frozen=True)
class Wins:
    """This rule of the set decides the call. None stands for the default effect."""

    ruleset: RuleSet
    rule: Rule | None

    @property
    def needs(self) -> tuple[Condition, ...]:
        return self.rule.conditions() if self.rule else ()

    def obstacle(self, attempt: Draft) -> Obstacle | None:
        decision = attempt.decision(self.ruleset)
        if decision.fail_closed:
            return _cause_of_failure(decision)
        if decision.rule is self.rule:
            return None
        return decision.rule.conditions() if decision.rule else ()


@dataclass(frozen=True)
class Matches:
    """The rule's conditions hold, whichever rule wins."""

    rule: Rule

    @property
    def needs(self) -> tuple[Condition, ...]:
        return self.rule.conditions()

    def obstacle(self, attempt: Draft) -> Obstacle | None:
        return () if self.rule.fault else None


@dataclass(frozen=True)
class FailsClosed:
    """The call would meet this fault of this rule."""

    ruleset: RuleSet
    rule: Rule
    fault: Fault

    @property
    def needs(self) -> tuple[Condition, ...]:
        return self.rule.conditions(self.fault)

    def obstacle(self, attempt: Draft) -> Obstacle | None:
        return None if attempt.decision(self.ruleset).fail_closed else ()


@dataclass(frozen=True)
class Evaluates:
    """The call does not fail closed."""

    ruleset: RuleSet
    needs: tuple[Condition, ...] = ()

    def obstacle(self, attempt: Draft) -> Obstacle | None:
        decision = attempt.decision(self.ruleset)
        return _cause_of_failure(decision) if decision.fail_closed else None


def find_call(*goals: Goal, harm: Harm = EVERY_CALL, fixed: Iterable[Condition] = ()) -> Found:
    """A harmful call that meets every goal and the conditions in `fixed`."""
    fixed = tuple(fixed)
    return first_of(search(replace(case, yes=case.yes + fixed), goals) for case in harm.cases())


def first_of(searches: Iterable[Found]) -> Found:
    """The first call found. That there is none is proved only if every search proves it."""
    proved = True
    for found in searches:
        if found.witness:
            return found
        proved &= found.proved
    return Found(proved=proved)


def search(start: Demand, goals: Sequence[Goal]) -> Found:
    needs = (condition for goal in goals for condition in goal.needs)
    start = Demand(tuple(dict.fromkeys((*start.yes, *needs))), start.no, start.arguments)
    waiting, seen, proved = [start], set(), True
    for _ in range(MAX_DRAFTS):
        if not waiting:
            return Found(proved=proved)
        demand = waiting.pop()
        try:
            if (attempt := draft(demand)) is None:
                continue
            obstacles = (goal.obstacle(attempt) for goal in goals)
            obstacle = next((each for each in obstacles if each is not None), None)
        except TooComplex:
            return Found()
        if obstacle is None:
            if attempt.is_witness:
                return Found(attempt)
            proved = False
            continue
        ways_round = [condition for condition in obstacle if condition not in start.yes]
        if not ways_round:
            return Found(proved=True)
        for condition in ways_round:
            if (key := frozenset((*demand.no, condition))) not in seen:
                seen.add(key)
                waiting.append(Demand(demand.yes, (*demand.no, condition), demand.arguments))
    return Found()


def _cause_of_failure(decision: Decision) -> Obstacle:
    if decision.culprit is None:
        return ()
    rule, fault = decision.culprit
    return rule.conditions(fault)
