"""The one path that stands for each pair: the shortest among its weakest."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache, lru_cache

from threatmodel.paths.gate_order import STRENGTH, Gate, in_passing
from threatmodel.paths.graph import Hop, Move
from threatmodel.paths.search import Search
from threatmodel.paths.steps import Step

Steps = tuple[Step, ...]
_Exit = tuple[Hop, Steps]
"""A hop that does harm, and the feeds that lead on from it."""


class Ways(Mapping[str, Steps]):
    """The ways from one source, by their sinks. Kept as a tree, they take little room."""

    def __init__(self) -> None:
        self.ends: dict[str, int] = {}
        self._steps: list[Steps] = [()]
        self._before = array("I", [0])

    def add(self, before: int, steps: Steps) -> int:
        """Add a branch, and give its number. The source is 0."""
        if not steps:
            return before
        self._steps.append(steps)
        self._before.append(before)
        return len(self._steps) - 1

    def __getitem__(self, sink: str) -> Steps:
        at = self.ends[sink]
        way: Steps = ()
        while at:
            way, at = self._steps[at] + way, self._before[at]
        return way

    def __iter__(self) -> Iterator[str]:
        return iter(self.ends)

    def __len__(self) -> int:
        return len(self.ends)


class Routes:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._shown = cache(self._steps_of)
        self._exits = cache(self._exits_at)
        self._everywhere = lru_cache(maxsize=64)(self._everywhere_from)
        links = search.graph.links
        weakest_last = sorted(range(len(links)), key=search.passing.__getitem__)[::-1]
        self._links = {(links[at].start, links[at].end): links[at] for at in weakest_last}

    def from_source(self, source: int, gate: Gate, sinks: Collection[str]) -> Ways:
        """The way to each of `sinks`, whose pairs with this source all have `gate`."""
        exits, wanted, ways = self._exits(STRENGTH[gate]), set(sinks), Ways()
        came_from: dict[int, int] = {}
        branches = {source: 0}
        for node in self._search.flow(STRENGTH[gate]).shortest_ways(source, came_from):
            if node in exits and not wanted.isdisjoint(exits[node]):
                branch = self._branch_to(node, came_from, branches, ways)
                for sink, (hop, feeds) in exits[node].items():
                    if sink in wanted:
                        wanted.remove(sink)
                        ways.ends[sink] = ways.add(ways.add(branch, self._shown(hop)), feeds)
                if not wanted:
                    break
        return ways

    def through(self, source: int, gate: Gate, sink: str, agent: str) -> Steps | None:
        """The shortest way past no stronger gate on which this agent does the harm, if any."""
        graph, exits = self._search.graph, self._exits(STRENGTH[gate])
        came_from, distance = self._everywhere(source, STRENGTH[gate])
        own = (hop.start for hop, _ in graph.harms[sink] if graph.nodes[hop.start].name == agent)
        if not (nodes := [n for n in own if n in distance and sink in exits.get(n, ())]):
            return None
        node, ways = min(nodes, key=distance.__getitem__), Ways()
        ways.ends[sink] = self._branch_to(node, came_from, {source: 0}, ways)
        hop, feeds = exits[node][sink]
        return ways[sink] + self._shown(hop) + feeds

    def _everywhere_from(self, source: int, strength: int) -> tuple[dict[int, int], dict[int, int]]:
        """For each node that a source reaches: the one before it, and its place by distance."""
        came_from: dict[int, int] = {}
        nodes = self._search.flow(strength).shortest_ways(source, came_from)
        return came_from, {node: place for place, node in enumerate(nodes)}

    def _exits_at(self, strength: int) -> Mapping[int, Mapping[str, _Exit]]:
        """For each node, the sinks that it harms past no stronger gate, and how."""
        last = self._search.last
        exits: dict[int, dict[str, _Exit]] = defaultdict(dict)
        for sink, harms in self._search.graph.harms.items():
            usable = [way for way in harms if last(way[0]) <= strength]
            for way in sorted(usable, key=lambda way: (last(way[0]), len(way[1]))):
                exits[way[0].start].setdefault(sink, way)
        return dict(exits)

    def _branch_to(
        self, node: int, came_from: Mapping[int, int], branches: dict[int, int], ways: Ways
    ) -> int:
        unknown = []
        while node not in branches:
            unknown.append(node)
            node = came_from[node]
        for following in reversed(unknown):
            branches[following] = ways.add(
                branches[node], self._shown(self._links[node, following])
            )
            node = following
        return branches[node]

    def _steps_of(self, hop: Hop) -> Steps:
        return (*self._blocked_start(hop), *self._ruled(hop))

    def _ruled(self, hop: Hop | Move) -> Steps:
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
