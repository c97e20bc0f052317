"""Reachability for all sources at once. A set of sources or sinks is an int with a bit each."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import networkx as nx

Link = tuple[int, int]


class Flow:
    """The nodes of a graph, joined by the hops that text can take."""

    def __init__(self, size: int, links: Iterable[Link], sources: Iterable[int]) -> None:
        network: nx.DiGraph[int] = nx.DiGraph()
        network.add_nodes_from(range(size))
        network.add_edges_from(links)
        self._sources = tuple(sources)
        # Plain lists are three times as quick to walk as the network.
        self._onward = [list(following) for _, following in network.adjacency()]
        self._parts = list(nx.strongly_connected_components(network))
        """Each cycle as one part. Tarjan's algorithm gives a part after all that it leads to, so a
        single sweep in either direction visits every link once."""

    @cached_property
    def sources_at(self) -> list[int]:
        """For each node, the sources whose text gets there."""
        bits = [0] * len(self._onward)
        for bit, node in enumerate(self._sources):
            bits[node] = 1 << bit
        for part in reversed(self._parts):
            held = 0
            for node in part:
                held |= bits[node]
            # Within a cycle, each node follows another, and so gets all that the part holds.
            for node in part if held else ():
                for following in self._onward[node]:
                    bits[following] |= held
        return bits

    def leading_to(self, goals: Mapping[int, int]) -> list[int]:
        """For each node, the bits of all the `goals` that it can reach."""
        bits = [0] * len(self._onward)
        for part in self._parts:
            held = 0
            for node in part:
                held |= goals.get(node, 0)
                for following in self._onward[node]:
                    held |= bits[following]
            for node in part:
                bits[node] = held
        return bits

    def shortest_ways(self, start: int, came_from: dict[int, int]) -> Iterator[int]:
        """The nodes that `start` reaches, nearest first. `came_from` gets their predecessors."""
        onward, queue = self._onward, [start]
        came_from[start] = start
        for node in queue:
            yield node
            for following in onward[node]:
                if following not in came_from:
                    came_from[following] = node
                    queue.append(following)


def members(bits: int) -> Iterator[int]:
    """The positions of the bits that are set, lowest first."""
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest
