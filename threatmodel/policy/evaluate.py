"""Rule matching and precedence, for one call or a million at once.

A set of calls is an int with one bit a call. Whoever holds the calls answers single conditions
through `Facts`. What those answers add up to is decided here and nowhere else.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import chain
from typing import Any, Protocol, Self

from threatmodel.core.errors import Problem
from threatmodel.core.terms import EFFECTS, Effect, Mode
from threatmodel.policy.call import Call
from threatmodel.policy.conditions import Condition, Fault
from threatmodel.policy.rules import JoinedIndex, Rule, RuleIndex

Texts = tuple[tuple[str, str], ...]
Part = tuple[str, Texts]
"""A tool and its named arguments. A replay makes millions, and finds equal ones by their hash."""


@dataclass(frozen=True)
class Splitter:
    """What the evaluator needs of a language. As it stands here, each call is decided whole."""

    def split(self, call: Call) -> "Sequence[Call | Decision]":
        """The parts of a call that rules are tried on, one at least. The strictest answer wins.

        A `Decision` stands for a part that is settled without rules, such as a command that
        cannot be split.
        """
        return (call,)

    def join(self, call: Call, decisions: "Sequence[Decision]") -> "Decision":
        """The decision on a whole call, from those on its parts in the order of `split`."""
        return strictest(decisions)

    def split_with_key(self, call: Call) -> "tuple[Sequence[Part | Decision], Hashable]":
        """`split`, and all that `join` needs of the call, so that a replay joins like calls once.

        The parts may lack texts that no rule can read. As it stands here, no two keys are equal.
        """
        return [
            (each.tool, tuple((name, str(value)) for name, value in each.args.items()))
            if isinstance(each, Call)
            else each
            for each in self.split(call)
        ], object()

    def part_words(self, part: Call) -> str:
        """A part as its user would know it."""
        return " ".join([f"{part.tool}:", *map(str, list(part.args.values())[:1])])

    def splits_like(self, other: "Splitter") -> bool:
        """Whether both split every call alike, so that a replay can keep its splits."""
        return self == other

    def second_call(self, call: Call) -> Call | None:
        """The call as a server decides it again after it was let through, if one does."""
        return None


@dataclass(frozen=True)
class RuleSet:
    """The rules of one language that apply in one scope. The last that matches decides."""

    rules: tuple[Rule, ...] = ()
    mode: Mode = "enforce"
    default_effect: Effect = "allow"
    problems: tuple[Problem, ...] = ()
    """What is wrong with the scope's documents. One problem fails every call."""
    language: Splitter = field(default_factory=Splitter)

    @classmethod
    def joining(cls, parts: Sequence[RuleIndex], *settings: Any) -> Self:
        """With the rules of each part in turn. `settings` are the other fields."""
        ruleset = cls(tuple(chain(*[part.rules for part in parts])), *settings)
        vars(ruleset)["index"] = JoinedIndex(*parts)
        return ruleset

    def with_rules(self, rules: Iterable[Rule]) -> "RuleSet":
        return RuleSet(tuple(rules), self.mode, self.default_effect, self.problems, self.language)

    @cached_property
    def index(self) -> JoinedIndex:
        return JoinedIndex(RuleIndex(self.rules))

    @cached_property
    def _hash(self) -> int:
        return hash((self.rules, self.mode, self.default_effect, self.problems))

    def __hash__(self) -> int:
        return self._hash

    def __getstate__(self) -> dict[str, object]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


@dataclass(frozen=True)
class Decision:
    effect: Effect
    rule: Rule | None = None
    """The rule that won. None for the default effect, mode `off` and a fail-closed deny."""
    enforced: bool = False
    failure: str | None = None
    """Why the call failed closed, if it did."""
    culprit: tuple[Rule, Fault] | None = field(default=None, compare=False)
    """The rule and the fault that made the call fail closed. None for a broken document."""
    second: bool = False
    """Whether the backend made it, overruling the plugin's decision on the same call."""
    doubt: str | None = None
    """What it rests on that is not modelled or not known, as a clause. None if it is certain."""
    sandboxed: bool | None = None
    """Whether the call runs in the harness's sandbox. None if that is not known."""
    harness: str | None = None
    """The title of the harness whose own rules made it. None for the engine."""

    @property
    def blocks(self) -> bool:
        """The engine aborts a call that it asks about. A harness asks, and may hear yes."""
        return self.enforced and not (self.harness and self.effect == "ask")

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


def as_calls(parts: Iterable[Part | Decision], whole: Call) -> list[Call | Decision]:
    return [
        p if isinstance(p, Decision) else Call(p[0], dict(p[1]), whole.provenance) for p in parts
    ]


class Facts(Protocol):
    def holds(self, condition: Condition, among: int) -> int:
        """Those of the calls `among` for which `condition` holds."""


@dataclass(frozen=True)
class Outcome:
    decisions: tuple[tuple[Decision, int], ...]
    """Each decision with its calls. Every call is in exactly one, and none is empty."""
    matches: tuple[tuple[Rule, int], ...] = ()
    """In order, each rule that matched some call, whether or not it won."""


def decide(ruleset: RuleSet, facts: Facts, among: int, tool: str | None = None) -> Outcome:
    """Decide the calls `among`, each as one part. Naming their one `tool` saves time."""
    if not among:
        return Outcome(())
    if ruleset.mode == "off":
        return Outcome(((Decision("allow"), among),))
    if ruleset.problems:
        return Outcome(((_failed(f"a policy is broken: {ruleset.problems[0]}"), among),))

    decisions, matches = [], []
    for rule in ruleset.rules if tool is None else ruleset.index.for_tool(tool):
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


def strictest(decisions: Iterable[Decision]) -> Decision:
    """One that blocks the call goes before one that is only logged. A tie goes to the first."""
    return max(decisions, key=lambda each: (each.enforced, EFFECTS.index(each.effect)))


def together(decisions: Sequence[Decision]) -> Decision:
    """The strictest of several rule sets' decisions, in doubt if another could be stricter."""
    winner = strictest(decisions)
    others = () if winner.enforced and winner.effect == "deny" else decisions
    doubt = next((each.doubt for each in (winner, *others) if each.doubt), None)
    boxed = next((e.sandboxed for e in (winner, *decisions) if e.sandboxed is not None), None)
    return replace(winner, doubt=doubt, sandboxed=boxed)


def decide_call(ruleset: RuleSet, call: Call) -> Decision:
    """The answer to one request: the strictest of the decisions on its parts.

    Raises `TooComplex` for a command past the shell parser's limit of work.
    """
    decisions = [
        part if isinstance(part, Decision) else decide(ruleset, part, 1, part.tool).decisions[0][0]
        for part in ruleset.language.split(call)
    ]
    return ruleset.language.join(call, decisions)


def final_decision(ruleset: RuleSet, call: Call) -> Decision:
    """What becomes of a call: `decide_call`, unless a server decides again and is stricter."""
    outcome = Outcome(((decide_call(ruleset, call), 1),))
    if second := ruleset.language.second_call(call):
        outcome = stricter_of(outcome, decide_again(ruleset, outcome, second, 1))
    return outcome.decisions[0][0]


def decide_again(ruleset: RuleSet, first: Outcome, facts: Facts, among: int) -> Outcome:
    """The second decisions on those of the calls `among` that `first` did not block."""
    for decision, calls in first.decisions:
        if among and decision.enforced:
            among &= ~calls
    return decide(ruleset, facts, among)


def stricter_of(first: Outcome, second: Outcome) -> Outcome:
    """Each call with the stricter of its two decisions, or with the first if they are equal."""
    if not second.decisions:
        return first
    decisions = []
    for decision, calls in first.decisions:
        kept = calls
        for later, again in second.decisions:
            stricter = EFFECTS.index(later.effect) > EFFECTS.index(decision.effect)
            if (stricter or later.enforced) and (overruled := calls & again):
                decisions.append((replace(later, second=True), overruled))
                kept ^= overruled
        if kept:
            decisions.append((decision, kept))
    return Outcome(tuple(decisions), first.matches + second.matches)


def try_rule(rule: Rule, facts: Facts, among: int) -> Iterator[tuple[Fault | None, int]]:
    """Yields each fault with the calls that hit it, and then None with the calls that match."""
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
