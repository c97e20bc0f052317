"""Reachability for all sources at once. A set of sources or sinks is an int with a bit each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import networkx as nx

Link = tuple[int, int]


class Flow:
    """The nodes of a graph, joined by the hops that text can take."""

    def __init__(self, size: int, links: Iterable[Link], sources: Iterable[int]) -> None:
        self.network: nx.DiGraph[int] = nx.DiGraph()
        self.network.add_nodes_from(range(size))
        self.network.add_edges_from(links)
        self._sources = tuple(sources)
        # With each cycle drawn together into one node, a single sweep visits every link once.
        self._acyclic = nx.condensation(self.network)
        self._order = list(nx.topological_sort(self._acyclic))

    @cached_property
    def sources_at(self) -> list[int]:
        """For each node, the sources whose text gets there."""
        seeds = {node: 1 << bit for bit, node in enumerate(self._sources)}
        return self._spread(seeds, self._order, self._acyclic.succ)

    def leading_to(self, goals: Mapping[int, int]) -> list[int]:
        """For each node, the bits of all the `goals` that it can reach."""
        return self._spread(goals, reversed(self._order), self._acyclic.pred)

    def _spread(
        self, seeds: Mapping[int, int], order: Iterable[int], onward: Mapping[int, Iterable[int]]
    ) -> list[int]:
        part_of = self._acyclic.graph["mapping"]
        bits: dict[int, int] = defaultdict(int)
        for node, seed in seeds.items():
            bits[part_of[node]] |= seed
        for part in order:
            if held := bits[part]:
                for following in onward[part]:
                    bits[following] |= held
        return [bits[part_of[node]] for node in self.network]

    def shortest_ways(self, start: int, came_from: dict[int, int]) -> Iterator[int]:
        """The nodes that `start` reaches, the nearest first, noting how in `came_from`."""
        # This runs for every source, and plain lists make it three times as quick as networkx's.
        onward, queue = self._onward, [start]
        came_from[start] = start
        for node in queue:
            yield node
            for following in onward[node]:
                if following not in came_from:
                    came_from[following] = node
                    queue.append(following)

    @cached_property
    def _onward(self) -> list[list[int]]:
        return [list(following) for _, following in self.network.adjacency()]


def members(bits: int) -> Iterator[int]:
    """The positions of the bits that are set, rising."""
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest
