"""The cheapest choice that has a member of every set."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce
from operator import or_

from threatmodel.paths.flow import members

MAX_WORK = 300_000
"""After looking at this many sets, the search settles for the best choice so far."""

Options = frozenset[int]


def cheapest_cover(sets: Iterable[Options], costs: Sequence[int]) -> tuple[Options, bool]:
    """The choice, and whether it is proved that none is cheaper. Members index `costs`."""
    wanted = sorted(map(sorted, set(sets)), key=lambda options: (len(options), options))
    covers = [_Puzzle(part, costs).solve() for part in _apart(wanted)]
    return frozenset().union(*(chosen for chosen, _ in covers)), all(done for _, done in covers)


def _apart(wanted: Sequence[list[int]]) -> Iterator[list[list[int]]]:
    """Sets that are not linked by members are separate puzzles, and each is far smaller."""
    having = _having(wanted)
    while having:
        part: set[int] = set()
        waiting = [next(iter(having))]
        while waiting:
            for at in set(having.pop(waiting.pop(), ())) - part:
                part.add(at)
                waiting += filter(having.__contains__, wanted[at])
        yield [wanted[at] for at in sorted(part)]


def _having(wanted: Sequence[list[int]]) -> dict[int, list[int]]:
    """For each option, the places of the sets that have it."""
    having = defaultdict(list)
    for at, options in enumerate(wanted):
        for option in options:
            having[option].append(at)
    return dict(having)


class _Puzzle:
    """A selection of the wanted sets is an int, with a bit for each."""

    def __init__(self, wanted: Sequence[list[int]], costs: Sequence[int]) -> None:
        self._wanted, self._costs = wanted, costs
        self._all = (1 << len(wanted)) - 1
        self._meets = {
            option: sum([1 << at for at in places]) for option, places in _having(wanted).items()
        }
        self._bound = cache(self._bound_of)

    def solve(self) -> tuple[Options, bool]:
        """Branch and bound, starting from the greedy choice."""
        costs, best, work = self._costs, self._greedy(), 0
        least = sum(costs[option] for option in best)
        branches: list[tuple[tuple[int, ...], int, int]] = [((), 0, self._all)]
        while branches and work < MAX_WORK:
            chosen, cost, left = branches.pop()
            work += left.bit_count()
            left &= ~self._meets[chosen[-1]] if chosen else left
            if cost + self._at_least(left) >= least:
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
            cheapest, unrelated = self._bound((left & -left).bit_length() - 1)
            total, left = total + cheapest, left & unrelated
        return total

    def _bound_of(self, at: int) -> tuple[int, int]:
        options = self._wanted[at]
        related = reduce(or_, map(self._meets.__getitem__, options))
        return min(self._costs[option] for option in options), self._all & ~related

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
        kept = set(chosen)
        for option in chosen:  # A later pick can leave an earlier one with nothing to do.
            if all(len(kept.intersection(self._wanted[at])) > 1 for at in members(meets[option])):
                kept.remove(option)
        return frozenset(kept)
