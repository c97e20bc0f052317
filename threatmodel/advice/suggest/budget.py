"""How far each guard must be weakened to meet a budget."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import or_

from threatmodel.advice.suggest.guards import Guard
from threatmodel.advice.suggest.rules import Level
from threatmodel.core.terms import SEVERITIES

Costs = Mapping[Guard, Mapping[Level, int]]
"""For each guard and each level that it may have, the sessions interrupted, one bit each."""
_Step = tuple[list[Guard], Level]


def choose(costs: Costs, fits: Callable[[int], bool]) -> dict[Guard, Level]:
    """Levels whose interrupted sessions fit the budget. If none do, nothing is given up."""
    levels = dict.fromkeys(costs, Level.EXCEPTIONS)
    costly = [guard for guard in costs if costs[guard][Level.EXCEPTIONS]]

    def is_met() -> bool:
        return fits(reduce(or_, (costs[each][levels[each]] for each in costly), 0))

    taken = []
    for guards, level in _steps(costs, costly):
        if is_met():
            break
        before = {g: levels[g] for g in guards if costs[g][levels[g]] & ~costs[g][level]}
        if before:
            taken.append((guards[0].harm, before, level))
            levels |= dict.fromkeys(before, level)
    if not is_met():
        return dict.fromkeys(costs, Level.EXCEPTIONS)
    # A step is taken back if the others make it needless, the most harmful first.
    for _, before, level in reversed(sorted(taken, key=lambda step: step[0])):
        if all(levels[guard] == level for guard in before):
            levels |= before
            if not is_met():
                levels |= dict.fromkeys(before, level)
    return levels


def _steps(costs: Costs, guards: Sequence[Guard]) -> list[_Step]:
    """The weakenings to try: mild ones first, then by least harm, then by most sessions spared.

    A step covers all of a sink's tools: once one is open, asking about others closes no path.
    But the tools of a severe sink are opened one at a time.
    """

    def rank(step: _Step) -> tuple[bool, int, Level, int]:
        together, level = step
        saved = reduce(or_, (costs[g][Level.EXCEPTIONS] & ~costs[g][level] for g in together))
        return level == Level.OPEN, together[0].harm, level, -saved.bit_count()

    steps: dict[tuple[object, Level], list[Guard]] = defaultdict(list)
    for guard in guards:
        for level in costs[guard]:
            if level > Level.EXCEPTIONS:
                alone = level == Level.OPEN and guard.harm >= SEVERITIES.index("high")
                steps[guard if alone else guard.protects, level].append(guard)
    return sorted(((together, level) for (_, level), together in steps.items()), key=rank)
