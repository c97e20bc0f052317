"""How far each guard must be weakened to meet a budget."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from math import floor
from operator import or_

from threatmodel.advice.suggest.guards import Guard
from threatmodel.advice.suggest.rules import Level

Costs = Mapping[Guard, Mapping[Level, int]]
"""For each guard and each level that it may have, the sessions interrupted, one bit each."""
_Step = tuple[list[Guard], Level]


def allowed(budget: float, sessions: int) -> int:
    # The margin keeps 0.29 * 100 from rounding down to 28.
    return floor(budget * sessions + 1e-9)


def choose(costs: Costs, regardless: int, most: int) -> dict[Guard, Level]:
    """Levels that interrupt at most `most` sessions, or as few as can be.

    `regardless` is the set of sessions that are interrupted whatever the levels.
    """
    levels = dict.fromkeys(costs, Level.EXCEPTIONS)
    costly = [guard for guard in costs if costs[guard][Level.EXCEPTIONS] & ~regardless]

    def interrupted() -> int:
        return reduce(or_, (costs[each][levels[each]] for each in costly), regardless).bit_count()

    taken = []
    for guards, level in _steps(costs, costly):
        if interrupted() <= most:
            break
        before = {g: levels[g] for g in guards if costs[g][levels[g]] & ~costs[g][level]}
        if before:
            taken.append((guards[0].harm, before, level))
            levels |= dict.fromkeys(before, level)
    # A step is taken back if the later ones have made it needless, the most harmful first.
    enough = max(most, interrupted())
    for _, before, level in reversed(sorted(taken, key=lambda step: step[0])):
        if all(levels[guard] == level for guard in before):
            levels |= before
            if interrupted() > enough:
                levels |= dict.fromkeys(before, level)
    return levels


def _steps(costs: Costs, guards: Sequence[Guard]) -> list[_Step]:
    """The weakenings to try: mild ones first, then by least harm, then by most sessions spared.

    A mild step covers all of a sink's tools: once one is open, asking about others closes no path.
    """

    def rank(step: _Step) -> tuple[bool, int, Level, int]:
        together, level = step
        saved = reduce(or_, (costs[g][Level.EXCEPTIONS] & ~costs[g][level] for g in together))
        return level > Level.MILD, together[0].harm, level, -saved.bit_count()

    weakenable = [guard for guard in guards if Level.MILD in costs[guard]]
    by_sinks = defaultdict(list)
    for guard in weakenable:
        by_sinks[guard.protects].append(guard)
    steps = [(together, Level.MILD) for together in by_sinks.values()]
    steps += [([guard], level) for guard in weakenable for level in Level if level > Level.MILD]
    return sorted(steps, key=rank)
