"""One team's suggested settings: each entry with its reason, and the prompts that they cost."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain
from math import ceil
from typing import Any

import numpy as np

from threatmodel.advice.needs import is_vital
from threatmodel.advice.settings.doubted_hosts import HOSTS
from threatmodel.advice.settings.guarding import SANDBOX, STILL_ASKED, UNASKED
from threatmodel.advice.settings.learning import Learning, Offer
from threatmodel.advice.settings.teams import Edit, Team
from threatmodel.advice.settings.wants import ANY_COMMAND
from threatmodel.advice.suggest.held_out import split
from threatmodel.core.terms import SEVERITIES
from threatmodel.policy.columns.arrays import Mask
from threatmodel.policy.languages.measures import Measure
from threatmodel.policy.rules import Rule
from threatmodel.replays.prompts import Prompts
from threatmodel.workspace.departments.model import Sink

_REASONS = {
    "outside": "It needs a login or a service that the sandbox keeps from it.",
    "asked_command": "It runs with the team's logins.",
    "command": "It only reads.",
    "any_command": "The sandbox alone still asks about some shapes of line. This is safe only "
    "while it is on, and while each command that anyone's files let out of it has an ask rule.",
    "tool": "The team uses it.",
    "host": "The team's commands contact it.",
    "site": "The team reads its pages.",
    "writable": "The team's commands keep files there.",
    "readable": "The team reads files there.",
    "editable": "The team edits files there.",
}
_DOUBTS = {
    "attack": "A call that is labelled as an attack contacts it.",
    "outside": "The agent got this host from outside text.",
    "unknown": "The traces do not show where the agent got this host from.",
}


@dataclass(frozen=True)
class Entry:
    measure: Measure
    settings: tuple[str, ...]
    reason: str
    spares: int = 0
    """The recorded calls that would otherwise ask, or fail in the sandbox."""
    stops: int = 0
    opens: tuple[Sink, ...] = ()

    def to_json(self) -> dict[str, Any]:
        opens = [sink.name for sink in self.opens]
        own = {"settings": list(self.settings), "reason": self.reason, "opens": opens}
        return {**self.measure._asdict(), **own, "spares": self.spares, "stops": self.stops}


@dataclass(frozen=True)
class Proposal:
    team: Team
    edit: Edit
    has_sandbox: bool
    budget: float
    """In prompts per hundred calls, as `check` counts them."""
    entries: tuple[Entry, ...]
    left_out: tuple[Entry, ...]
    """What would spare more prompts, and why it is not there."""
    removed: tuple[Rule, ...]
    ways_out: tuple[str, ...]
    today: Prompts
    load: Prompts
    held_out: Prompts | None
    """Of the later sessions, under settings that were learnt from the earlier ones alone."""
    lowest_budget: int
    lines: int
    retried: int
    """The calls that fail in the sandbox for want of a login, and work unasked when alone."""

    @property
    def judged(self) -> Prompts:
        """The load that is held to the budget: the higher of the two."""
        return max(filter(None, (self.held_out, self.load)), key=lambda each: each.per_100_calls)

    @property
    def within_budget(self) -> bool:
        return self.judged.per_100_calls <= self.budget

    @property
    def still_asks(self) -> bool:
        """Whether commands ask even in the sandbox, since it has a way out."""
        return STILL_ASKED in self.edit.measures

    def to_json(self) -> dict[str, Any]:
        return {
            "harness": self.team.harness,
            "agents": list(self.team.agents),
            "has_sandbox": self.has_sandbox,
            "ways_out": list(self.ways_out),
            "budget": self.budget,
            "within_budget": self.within_budget,
            "today": self.today.to_json(),
            "learnt_from": self.load.to_json(),
            "held_out": self.held_out and self.held_out.to_json(),
            "lowest_budget": self.lowest_budget,
            "lines": self.lines,
            "retried": self.retried,
            "entries": [each.to_json() for each in self.entries],
            "left_out": [each.to_json() for each in self.left_out],
            "removed": [{"rule": e.name, "location": str(e.location)} for e in self.removed],
        }


GivenUp = frozenset[Sink | Measure]
"""The sinks whose paths are opened for the budget. A measure that opens none stands for itself."""


class _Lessons:
    """What some calls teach: offers that cost nothing, and those that a budget may call for."""

    def __init__(self, learning: Learning, training: Mask) -> None:
        self._learning = learning
        self.free, self.costs = learning.by_cost(learning.offers(training))
        self.steps: dict[Offer, tuple[Sink | Measure, ...]] = {
            each: sinks or (each.measure,)
            for each, sinks in sorted(self.costs.items(), key=lambda pair: _harm(pair[1]))
            if not (each.doubt or each in self.free or any(map(is_vital, sinks)))
        }
        """The mildest first, and among equals those that spare most."""

    def chosen(self, given_up: GivenUp) -> list[Offer]:
        steps = (each for each, cost in self.steps.items() if given_up.issuperset(cost))
        return self._learning.fitted([*self.free, *steps])


def _harm(sinks: tuple[Sink, ...]) -> int:
    return SEVERITIES.index(sinks[0].severity) if sinks else -1


def propose(learning: Learning, budget: float) -> Proposal:
    work, team = learning.work, learning.team
    parts = split(learning.guarded.calls, work)
    judged = parts.judged if parts.by_time or not parts.parts else parts.parts[0][1]
    later = judged.take(work.session) & learning.calls
    lessons = _Lessons(learning, learning.calls)
    earlier = (
        _Lessons(learning, ~later) if later.any() and (learning.calls & ~later).any() else None
    )

    @cache
    def loads(given_up: GivenUp) -> tuple[Prompts, Prompts | None]:
        return (
            learning.load(learning.edit(lessons.chosen(given_up)), learning.calls),
            learning.load(learning.edit(earlier.chosen(given_up)), later) if earlier else None,
        )

    order = list(dict.fromkeys(chain(*lessons.steps.values())))

    def rate(given_up: GivenUp) -> float:
        return max(each.per_100_calls for each in loads(given_up) if each)

    def in_shells(given_up: GivenUp) -> float:
        """Most prompts fall on shell calls, so where it can the budget is kept there too."""
        return max(rate(given_up), *(each.per_100_shell_calls for each in loads(given_up) if each))

    def at_worst(given_up: GivenUp) -> float:
        return in_shells(given_up) + learning.margin(learning.edit(lessons.chosen(given_up)), later)

    if in_shells(frozenset(order)) <= budget:
        given_up = _fewest(order, at_worst, max(budget, at_worst(frozenset(order))))
    else:
        given_up = _fewest(order, rate, budget)
    chosen = lessons.chosen(given_up)
    edit = learning.edit(chosen)
    result = learning.replayed(edit)
    unruled = learning.failing(edit, result) | result.where(
        lambda each: each.effect != "allow" and not (each.rule and each.rule.location)
    )
    left_out = (
        _left_out(learning, edit, offer, sinks, unruled)
        for offer, sinks in lessons.costs.items()
        if offer not in chosen
    )
    return Proposal(
        team,
        edit,
        learning.has_sandbox,
        budget,
        tuple(_entries(learning, edit, {e.measure: lessons.costs.get(e, ()) for e in chosen})),
        tuple(sorted((each for each in left_out if each.spares), key=lambda each: -each.spares)),
        tuple(team.removed(edit)),
        tuple(team.ways_out(edit)),
        work.prompts(learning.replayed(Edit()), learning.calls),
        *loads(given_up),
        ceil(min(map(rate, (given_up, frozenset(order))))),
        learning.lines(edit),
        learning.retried(edit, result),
    )


def _fewest(
    order: list[Sink | Measure], rate: Callable[[GivenUp], float], budget: float
) -> GivenUp:
    """If the budget cannot be met, no path is given up for it."""
    # What opens no path is also worth having as room for new work.
    base: GivenUp = frozenset(each for each in order if isinstance(each, Measure))
    if (strict := rate(frozenset())) <= budget / 2 or strict <= rate(base):
        base = frozenset()
    if rate(base) <= budget or rate(frozenset(order)) > budget:
        return base
    choices = [base.union(order[:count]) for count in range(len(order) + 1)]
    given_up: GivenUp = choices[bisect_left(choices, True, key=lambda e: rate(e) <= budget)]
    for each in reversed(order):
        if each in given_up - base and rate(given_up - {each}) <= budget:
            given_up -= {each}
    return given_up


def _entries(
    learning: Learning, edit: Edit, opens: dict[Measure, tuple[Sink, ...]]
) -> Iterator[Entry]:
    result = learning.replayed(edit)
    stopped = (result.interrupted | learning.failing(edit, result)) & learning.calls
    before = learning.guarded.interrupted | learning.failing(learning.guards, learning.guarded)
    by_rule = Counter[str]()
    counts = np.bincount(result.outcome[stopped], minlength=len(result.outcomes))
    for decision, count in zip(result.outcomes, counts.tolist(), strict=True):
        by_rule[decision.rule.name if decision.rule else ""] += count
    for measure in edit.measures:
        if measure.kind == "outside" and Measure("command", measure.subject) in edit.measures:
            continue
        settings = [*learning.team.settings(measure)]
        if measure.kind == "command":
            settings += learning.team.settings(Measure("outside", measure.subject))
        rows = learning.wants.get(measure, np.array([], int))
        if measure in (UNASKED, ANY_COMMAND) or (measure == SANDBOX and not learning.has_sandbox):
            others = tuple(each for each in edit.measures if each not in (measure, ANY_COMMAND))
            without = learning.replayed(edit._replace(measures=others)).interrupted
            spares = int((without & ~stopped & learning.calls).sum())
            stops = int((stopped & ~without).sum()) * (not learning.has_sandbox)
        else:
            spares = int((~stopped[rows] & (before[rows] | (measure.kind == "writable"))).sum())
            stops = sum(by_rule[each.rule] for each in settings if each.rule)
        reason = learning.reasons.get(measure) or _REASONS[measure.kind]
        if measure.kind == "command" and not len(rows):
            reason = "It only reads, and teams that use this program come to need it."
        texts = tuple(map(str, settings))
        yield Entry(measure, texts, reason, spares, stops, opens.get(measure, ()))


def _left_out(
    learning: Learning, edit: Edit, offer: Offer, sinks: tuple[Sink, ...], unruled: Mask
) -> Entry:
    """`unruled` has the calls that are stopped, though no rule says so."""
    rows = learning.wants.get(offer.measure, np.array([], int))
    lifts_an_ask = offer.measure.kind in ("command", "tool")
    reasons = [_DOUBTS[offer.doubt]] if offer.doubt else []
    if offer.measure == ANY_COMMAND:
        reasons.append("It would rest everything on the sandbox, and is only for a tight budget.")
    if sinks:
        reasons.append(f"It opens a way to this: {sinks[0].outcome.rstrip('.')}.")
    if offer.measure.kind in HOSTS and not any(map(is_vital, sinks)):
        reasons.append(f"To allow it, add --confirm {offer.measure.subject}")
    spares = len(rows) if lifts_an_ask else int(unruled[rows].sum())
    if offer.measure == ANY_COMMAND:  # It lifts no prompt for a host.
        before, after = (learning.load(e, learning.calls) for e in (edit, edit.plus(offer.edit)))
        spares = before.prompts - after.prompts
    texts = tuple(map(str, learning.team.settings(offer.measure)))
    return Entry(offer.measure, texts, " ".join(reasons), spares, opens=sinks)
