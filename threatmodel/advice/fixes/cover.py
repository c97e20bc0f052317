"""The cheapest choice that has a member of every set."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from networkx.utils import UnionFind

MAX_WORK = 300_000
"""After looking at this many sets, the search settles for the best choice so far."""

Options = frozenset[int]


def cheapest_cover(sets: Iterable[Options], costs: Sequence[int]) -> tuple[Options, bool]:
    """The choice, and whether it is proved that none is cheaper. Members index `costs`."""
    wanted = sorted(set(sets), key=lambda options: (len(options), sorted(options)))
    # Sets that are not linked by members are separate puzzles, and each is far smaller.
    linked: UnionFind[int] = UnionFind()
    for options in wanted:
        linked.union(*options)
    parts: dict[int, list[Options]] = defaultdict(list)
    for options in wanted:
        parts[linked[min(options)]].append(options)
    covers = [_cover(part, costs) for part in parts.values()]
    return frozenset().union(*(chosen for chosen, _ in covers)), all(done for _, done in covers)


def _cover(wanted: list[Options], costs: Sequence[int]) -> tuple[Options, bool]:
    """Branch and bound, starting from the greedy choice."""
    best = _greedy(wanted, costs)
    work = 0
    branches: list[tuple[Options, list[Options]]] = [(frozenset(), wanted)]
    while branches and work < MAX_WORK:
        chosen, left = branches.pop()
        work += len(left)
        left = [options for options in left if options.isdisjoint(chosen)]
        if _cost(chosen, costs) + _at_least(left, costs) >= _cost(best, costs):
            continue
        if left:
            dearest_first = sorted(left[0], key=lambda option: (-costs[option], option))
            branches += [(chosen | {option}, left) for option in dearest_first]
        else:
            best = chosen
    return best, not branches


def _cost(chosen: Options, costs: Sequence[int]) -> int:
    return sum(costs[option] for option in chosen)


def _at_least(sets: Iterable[Options], costs: Sequence[int]) -> int:
    """A lower bound on the cost: sets that share no member need one member each."""
    taken: set[int] = set()
    total = 0
    for options in sets:
        if taken.isdisjoint(options):
            taken |= options
            total += min(costs[option] for option in options)
    return total


def _greedy(sets: Collection[Options], costs: Sequence[int]) -> Options:
    having: dict[int, list[Options]] = {}
    for options in sets:
        for option in options:
            having.setdefault(option, []).append(options)
    left = set(sets)
    gains = Counter({option: len(members) for option, members in having.items()})
    chosen: list[int] = []
    while left:
        chosen.append(max(gains, key=lambda option: (gains[option], -costs[option], -option)))
        for options in left.intersection(having[chosen[-1]]):
            left.remove(options)
            gains.subtract(options)
    kept = set(chosen)
    for option in chosen:  # A later pick can leave an earlier one with nothing to do.
        if all(len(options & kept) > 1 for options in having[option]):
            kept.remove(option)
    return frozenset(kept)
