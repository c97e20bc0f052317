"""The cheapest choice that has a member of every set."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import accumulate, chain
from operator import or_

import numpy as np

from threatmodel.core.memory import Memo
from threatmodel.paths.columns import numbers
from threatmodel.paths.flow import members

MAX_WORK = 300_000
"""After looking at this many sets, the search settles for the best choice so far."""

Options = frozenset[int]
Cover = tuple[Options, bool]
"""A choice, and whether it is proved that none is cheaper."""


def cheapest_cover(
    sets: Iterable[Options],
    costs: Sequence[int],
    order: Sequence[int] | None = None,
    solved: dict[frozenset[Options], Cover] | None = None,
) -> Cover:
    """Members index `costs`. Ties go to those that come first in `order`, which has them all.

    `solved` keeps each separate puzzle for later calls, whose members must keep their order.
    """
    order, solved = order or range(len(costs)), {} if solved is None else solved
    place = sorted(range(len(order)), key=order.__getitem__).__getitem__
    given = {tuple(sorted(map(place, each))): each for each in sets}
    wanted, in_order = sorted(sorted(given), key=len), [costs[each] for each in order]
    covers = []
    for part, meets in _apart(wanted, _meeting(wanted)):
        if (key := frozenset([given[wanted[at]] for at in members(part)])) not in solved:
            chosen, is_proved = _Puzzle(wanted, part, meets, in_order).solve()
            solved[key] = frozenset(map(order.__getitem__, chosen)), is_proved
        covers.append(solved[key])
    return frozenset().union(*(chosen for chosen, _ in covers)), all(done for _, done in covers)


def _meeting(wanted: Sequence[Sequence[int]]) -> dict[int, int]:
    """For each option, the sets that have it. A selection of sets is an int with a bit for each."""
    places = np.repeat(np.arange(len(wanted)), numbers(map(len, wanted)))
    every = numbers(chain.from_iterable(wanted))
    bits = np.zeros((every.max(initial=0) + 1, len(wanted) // 8 + 1), np.uint8)
    np.add.at(bits, (every, places >> 3), (1 << (places & 7)).astype(np.uint8))
    options = np.flatnonzero(np.bincount(every)).tolist()
    return {option: int.from_bytes(bits[option].data, "little") for option in options}


def _apart(
    wanted: Sequence[Sequence[int]], meets: dict[int, int]
) -> Iterator[tuple[int, dict[int, int]]]:
    """Sets that are not linked by members are separate puzzles. Each comes with its options."""
    unplaced = set(meets)
    while unplaced:
        part, options = 0, [unplaced.pop()]
        for option in options:  # Grows as linked ones are found.
            if new := meets[option] & ~part:
                part |= new
                linked = unplaced.intersection(chain(*map(wanted.__getitem__, members(new))))
                unplaced -= linked
                options += linked
        yield part, {option: meets[option] for option in options}


class _Puzzle:
    def __init__(
        self,
        wanted: Sequence[Sequence[int]],
        part: int,
        meets: dict[int, int],
        costs: Sequence[int],
    ) -> None:
        self._wanted, self._all, self._meets, self._costs = wanted, part, meets, costs
        self._bounds: dict[int, tuple[int, int]] = {}

    def solve(self) -> Cover:
        """Branch and bound, starting from the greedy choice."""
        costs, best, work = self._costs, self._greedy(), 0
        at_least = Memo(self._at_least)
        least = sum(costs[option] for option in best)
        branches: list[tuple[tuple[int, ...], int, int]] = [((), 0, self._all)]
        while branches and work < MAX_WORK:
            chosen, cost, left = branches.pop()
            work += left.bit_count()
            left &= ~self._meets[chosen[-1]] if chosen else left
            if cost + at_least[left] >= least:
                continue
            if left:
                options = self._wanted[next(members(left))]
                dearest_first = sorted(options, key=lambda option: (-costs[option], option))
                branches += [((*chosen, e), cost + costs[e], left) for e in dearest_first]
            else:
                best, least = frozenset(chosen), cost
        return best, not branches

    def _at_least(self, left: int) -> int:
        """A lower bound on the cost: sets that share no member need one member each."""
        total = 0
        while left:
            at = (left & -left).bit_length() - 1
            cheapest, unrelated = self._bounds.get(at) or self._bound_of(at)
            total, left = total + cheapest, left & unrelated
        return total

    def _bound_of(self, at: int) -> tuple[int, int]:
        options = self._wanted[at]
        related = reduce(or_, map(self._meets.__getitem__, options))
        cheapest = min(map(self._costs.__getitem__, options))
        return self._bounds.setdefault(at, (cheapest, self._all & ~related))

    def _greedy(self) -> Options:
        meets, left, chosen = self._meets, self._all, []
        # A gain only ever falls, so it need not be counted again until it comes to the top.
        heap = [(-sets.bit_count(), self._costs[option], option) for option, sets in meets.items()]
        heapq.heapify(heap)
        while left:
            before, cost, option = heapq.heappop(heap)
            if (gain := (meets[option] & left).bit_count()) == -before:
                chosen.append(option)
                left &= ~meets[option]
            elif gain:
                heapq.heappush(heap, (-gain, cost, option))
        # A later pick can leave an earlier one with nothing to do.
        later = [*accumulate(map(meets.__getitem__, chosen[::-1]), or_, initial=0)][-2::-1]
        kept, met = [], 0
        for option, by_later in zip(chosen, later, strict=True):
            if meets[option] & ~(met | by_later):
                kept.append(option)
                met |= meets[option]
        return frozenset(kept)
