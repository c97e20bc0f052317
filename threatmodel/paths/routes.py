"""The one path that stands for each pair: the shortest among its weakest."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from threatmodel.paths.flow import Link
from threatmodel.paths.gate_order import STRENGTH, Gate, in_passing
from threatmodel.paths.graph import Hop
from threatmodel.paths.search import Search
from threatmodel.paths.steps import Step

Steps = tuple[Step, ...]


class Routes:
    def __init__(self, search: Search) -> None:
        self._search = search
        hops = search.graph.hops
        self._steps: dict[Hop, Steps] = {}
        self._links: dict[Link, Hop] = {}
        for number in sorted(range(len(hops)), key=search.passing.__getitem__):
            if (end := hops[number].end) is not None:
                self._links.setdefault((hops[number].start, end), hops[number])
        self._exits: list[dict[int, dict[str, tuple[Hop, Steps]]]] = [
            defaultdict(dict) for _ in STRENGTH
        ]
        """For each strength and node: the sinks that it harms past no stronger gate, and how."""
        for sink, harms in search.graph.harms.items():
            ways = [(hops[number], feeds) for number, feeds in harms]
            for hop, feeds in sorted(ways, key=lambda way: (search.last(way[0]), len(way[1]))):
                for exits in self._exits[search.last(hop) :]:
                    exits[hop.start].setdefault(sink, (hop, feeds))

    def from_source(self, source: int, gate: Gate, sinks: set[str]) -> Iterator[tuple[str, Steps]]:
        """The way to each of `sinks`, whose pairs with this source all have `gate`."""
        exits = self._exits[STRENGTH[gate]]
        wanted = set(sinks)
        came_from: dict[int, int] = {}
        ways: dict[int, Steps] = {source: ()}
        for node in self._search.flows[STRENGTH[gate]].shortest_ways(source, came_from):
            if node in exits and not wanted.isdisjoint(exits[node]):
                found = wanted.intersection(exits[node])
                way = self._way_to(node, came_from, ways)
                for sink in found:
                    hop, feeds = exits[node][sink]
                    yield sink, way + self._shown(hop) + feeds
                wanted -= found
                if not wanted:
                    return

    def through(self, source: int, gate: Gate, sink: str, agent: str) -> Steps | None:
        """The shortest way past no stronger gate on which this agent does the harm, if any."""
        exits, nodes = self._exits[STRENGTH[gate]], self._search.graph.nodes
        came_from: dict[int, int] = {}
        for node in self._search.flows[STRENGTH[gate]].shortest_ways(source, came_from):
            if nodes[node].name == agent and sink in exits.get(node, ()):
                hop, feeds = exits[node][sink]
                return self._way_to(node, came_from, {source: ()}) + self._shown(hop) + feeds
        return None

    def _way_to(self, node: int, came_from: dict[int, int], ways: dict[int, Steps]) -> Steps:
        unknown = []
        while node not in ways:
            unknown.append(node)
            node = came_from[node]
        for following in reversed(unknown):
            ways[following] = ways[node] + self._shown(self._links[node, following])
            node = following
        return ways[node]

    def _shown(self, hop: Hop) -> Steps:
        if hop not in self._steps:
            self._steps[hop] = (*self._blocked_start(hop), *self._ruled(hop))
        return self._steps[hop]

    def _ruled(self, hop: Hop) -> Steps:
        if hop.step is None:
            return ()
        if hop.use is None:
            return (hop.step,)
        ruling = self._search.rulings[hop.use]
        provenance = "trusted" if ruling.unmarked else hop.use.provenance
        tool = ruling.tool or hop.step.engine_tool
        return (replace(hop.step, ruling=ruling, provenance=provenance, engine_tool=tool),)

    def _blocked_start(self, hop: Hop) -> list[Step]:
        """The call that starts a sub-agent is honest work, shown only if it is in the way."""
        starts = [step for start in hop.needs for step in self._ruled(start)]
        if not hop.needs or any(in_passing(step.gate or "open") == "open" for step in starts):
            return []
        return [min(starts, key=lambda step: STRENGTH[step.gate or "open"])]
