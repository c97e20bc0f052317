"""Reachability for all sources at once. A set of sources or sinks is an int with a bit each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain


class Flow:
    """The nodes of a graph, joined by the hops that text can take."""

    def __init__(self, onward: Sequence[Sequence[int]], sources: int) -> None:
        """`onward` has the nodes that follow each. The first nodes are the `sources`."""
        self.onward, self.sources = onward, sources
        self.last_asked: tuple[Mapping[int, int], list[int]] = {}, []
        """The latest goals of `leading_to`, and its answer."""

    @cached_property
    def backward(self) -> Sequence[Sequence[int]]:
        """The nodes that come before each."""
        backward: list[list[int]] = [[] for _ in self.onward]
        for node, following in enumerate(self.onward):
            for each in following:
                backward[each].append(node)
        return backward

    @cached_property
    def _parts(self) -> list[tuple[list[int], Iterable[int]]]:
        """Each cycle as one part, with the nodes that follow any of its own, as its own do.

        A part comes after all that it leads to, so one sweep visits every link.
        """
        onward = self.onward
        return [
            (part, {*chain(*map(onward.__getitem__, part))} if part[1:] else onward[part[0]])
            for part in _parts(onward)
        ]

    @cached_property
    def sources_at(self) -> list[int]:
        """For each node, the sources whose text gets there."""
        return self.reached_from({node: 1 << node for node in range(self.sources)})

    def reached_from(self, starts: Mapping[int, int]) -> list[int]:
        """For each node, the bits of all the `starts` that can reach it."""
        bits = self._filled(starts)
        for part, onward in reversed(self._parts):
            held = 0
            for node in part:
                held |= bits[node]
            for following in onward if held else ():
                bits[following] |= held
        return bits

    def leading_to(self, goals: Mapping[int, int]) -> list[int]:
        """For each node, the bits of all the `goals` that it can reach."""
        bits = self._filled(goals)
        for part, onward in self._parts:
            held = bits[part[0]]
            for following in onward:
                held |= bits[following]
            for node in part:
                bits[node] = held
        self.last_asked = goals, bits
        return bits

    def _filled(self, given: Mapping[int, int]) -> list[int]:
        bits = [0] * len(self.onward)
        for node, own in given.items():
            bits[node] = own
        return bits

    def shortest_ways(self, start: int, came_from: dict[int, int]) -> Iterator[int]:
        """The nodes that `start` reaches, nearest first. `came_from` gets their predecessors."""
        onward, queue = self.onward, [start]
        came_from[start] = start
        for node in queue:
            yield node
            for following in onward[node]:
                if following not in came_from:
                    came_from[following] = node
                    queue.append(following)


def _parts(onward: Sequence[Sequence[int]]) -> list[list[int]]:
    """Tarjan's strongly connected components. With networkx they take five times as long."""
    done = len(onward) + 1
    low = [0 if each else done for each in onward]  # A dead end needs no place in the order.
    parts: list[list[int]] = []
    waiting: list[int] = []
    for root in range(len(onward)):
        if low[root]:
            continue
        waiting.append(root)
        low[root] = 1
        trail = [(root, 1, iter(onward[root]))]
        while trail:
            node, depth, rest = trail[-1]
            for following in rest:
                if not (reaches := low[following]):
                    waiting.append(following)
                    low[following] = len(waiting)
                    trail.append((following, len(waiting), iter(onward[following])))
                    break
                if reaches < low[node]:
                    low[node] = reaches
            else:
                trail.pop()
                if low[node] == depth:
                    parts.append(waiting[depth - 1 :])
                    del waiting[depth - 1 :]
                    for member in parts[-1]:
                        low[member] = done
                elif low[node] < low[trail[-1][0]]:
                    low[trail[-1][0]] = low[node]
    return parts


def members(bits: int) -> Iterator[int]:
    """The positions of the bits that are set, lowest first."""
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest
