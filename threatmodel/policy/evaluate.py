"""Rule matching and precedence, for one call or a million at once.

A set of calls is an int with one bit a call. Whoever holds the calls answers single conditions
through `Facts`. What those answers add up to is decided here and nowhere else.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from threatmodel.core.errors import Problem
from threatmodel.core.terms import Effect, Mode
from threatmodel.policy.baseline import BASELINE, DEFAULT_EFFECT, DEFAULT_MODE
from threatmodel.policy.conditions import Condition, Fault
from threatmodel.policy.rules import Rule

if TYPE_CHECKING:
    from threatmodel.policy.documents import Policy


@dataclass(frozen=True)
class RuleSet:
    """All that decides a call in one scope."""

    rules: tuple[Rule, ...] = BASELINE
    mode: Mode = DEFAULT_MODE
    default_effect: Effect = DEFAULT_EFFECT
    problems: tuple[Problem, ...] = ()
    """What is wrong with the scope's documents. One problem fails every call."""

    @classmethod
    def of(
        cls,
        policies: Iterable["Policy"],
        mode: Mode = DEFAULT_MODE,
        default_effect: Effect = DEFAULT_EFFECT,
    ) -> "RuleSet":
        """The baseline, followed by these policies."""
        policies = list(policies)
        rules = tuple(rule for policy in policies for rule in policy.rules)
        problems = tuple(problem for policy in policies for problem in policy.problems)
        return cls(BASELINE + rules, mode, default_effect, problems)

    @cached_property
    def _hash(self) -> int:
        return hash((self.rules, self.mode, self.default_effect, self.problems))

    def __hash__(self) -> int:
        return self._hash


@dataclass(frozen=True)
class Decision:
    effect: Effect
    rule: Rule | None = None
    """The rule that won. None for the default effect, mode `off` and a fail-closed deny."""
    enforced: bool = False
    failure: str | None = None
    """Why the call failed closed, if it did."""
    culprit: tuple[Rule, Fault] | None = field(default=None, compare=False)
    """Where it failed, unless a whole document is broken."""
    second: bool = False
    """Whether the backend made it, overruling the plugin's decision on the same call."""

    @property
    def fail_closed(self) -> bool:
        return self.failure is not None

    @property
    def rule_id(self) -> str | None:
        return self.rule.id if self.rule else None

    @property
    def reason(self) -> str:
        if self.rule:
            return self.rule.reason or f"{self.rule.name} matched"
        return self.failure or "no rule decided"


class Facts(Protocol):
    def holds(self, condition: Condition, among: int) -> int:
        """Those of the calls `among` for which `condition` holds."""


@dataclass(frozen=True)
class Outcome:
    decisions: tuple[tuple[Decision, int], ...]
    """Each decision with its calls. Every call is in exactly one, and none is empty."""
    matches: tuple[tuple[Rule, int], ...] = ()
    """In order, each rule that matched some call, whether or not it won."""


def decide(ruleset: RuleSet, facts: Facts, among: int) -> Outcome:
    """Decide the calls `among` as the engine would."""
    if not among:
        return Outcome(())
    if ruleset.mode == "off":
        return Outcome(((Decision("allow"), among),))
    if ruleset.problems:
        return Outcome(((_failed(f"a policy is broken: {ruleset.problems[0]}"), among),))

    decisions, matches = [], []
    for rule in ruleset.rules:
        for fault, calls in try_rule(rule, facts, among):
            if fault is None:
                matches.append((rule, calls))
            else:
                # An error ends evaluation at once, so no later allow rescues these calls.
                blame = fault.reason if fault.when else f"{rule.name} is malformed: {fault.reason}"
                decisions.append((_failed(blame, (rule, fault)), calls))
                among ^= calls
    for rule, calls in reversed(matches):
        if won := calls & among:
            decisions.append((_decided(ruleset, rule.effect, rule), won))
            among ^= won
    if among:
        decisions.append((_decided(ruleset, ruleset.default_effect, None), among))
    return Outcome(tuple(decisions), tuple(matches))


def try_rule(rule: Rule, facts: Facts, among: int) -> Iterator[tuple[Fault | None, int]]:
    """The calls that meet each fault of the rule, and last, with None, those that it matches."""
    for step in rule.steps:
        if not among:
            return
        if not isinstance(step, Fault):
            among = facts.holds(step, among)
        elif failed := facts.holds(step.when, among) if step.when else among:
            yield step, failed
            among ^= failed
    if among:
        yield None, among


def _decided(ruleset: RuleSet, effect: Effect, rule: Rule | None) -> Decision:
    return Decision(effect, rule, enforced=ruleset.mode == "enforce" and effect != "allow")


def _failed(reason: str, culprit: tuple[Rule, Fault] | None = None) -> Decision:
    """A fail-closed deny is enforced in dry_run too."""
    return Decision("deny", enforced=True, failure=reason, culprit=culprit)
