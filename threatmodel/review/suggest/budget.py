"""How far each guard must be weakened to meet a budget."""

from collections.abc import Mapping, Sequence
from functools import reduce
from math import floor
from operator import or_

from threatmodel.review.suggest.guards import Guard
from threatmodel.review.suggest.rules import Level

Costs = Mapping[Guard, Mapping[Level, int]]
"""The set of sessions that each guard interrupts at each level that it may have."""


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
    for guard, level in _steps(costs, costly):
        if interrupted() <= most:
            break
        if costs[guard][levels[guard]] & ~costs[guard][level]:
            taken.append((guard, levels[guard], level))
            levels[guard] = level
    # A step is taken back if the later ones have made it needless, the most harmful first.
    enough = max(most, interrupted())
    taken.sort(key=lambda step: step[0].harm)
    for guard, before, level in reversed(taken):
        if levels[guard] == level:
            levels[guard] = before
            if interrupted() > enough:
                levels[guard] = level
    return levels


def _steps(costs: Costs, guards: Sequence[Guard]) -> list[tuple[Guard, Level]]:
    """Every mild step before any other, the least harm first, and then the largest saving."""

    def rank(step: tuple[Guard, Level]) -> tuple[bool, int, Level, int]:
        guard, level = step
        saving = (costs[guard][Level.EXCEPTIONS] & ~costs[guard][level]).bit_count()
        return level > Level.MILD, guard.harm, level, -saving

    steps = ((guard, level) for guard in guards for level in costs[guard] if level >= Level.MILD)
    return sorted(steps, key=rank)
