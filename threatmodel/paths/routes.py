"""The one path that stands for each pair: the shortest among its weakest."""

from array import array
from collections.abc import Iterable, Iterator, Mapping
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
        self._exits = cache(self._exits_to)
        self._link = cache(self._weakest_link)
        self._everywhere = lru_cache(maxsize=64)(self._everywhere_from)

    def from_source(self, source: int, gate: Gate, sinks: Iterable[str]) -> Ways:
        """The way to each of `sinks`, whose pairs with this source all have `gate`."""
        strength, ways = STRENGTH[gate], Ways()
        wanted, harmed = set(sinks), self._search.graph.harmed_at
        came_from: dict[int, int] = {}
        branches = {source: 0}
        for node in self._search.flow(strength).shortest_ways(source, came_from):
            if node in harmed and not wanted.isdisjoint(harmed[node]):
                for sink in filter(wanted.__contains__, harmed[node]):
                    if way_out := self._exits(sink, strength).get(node):
                        wanted.remove(sink)
                        hop, feeds = way_out
                        branch = self._branch_to(node, came_from, branches, ways)
                        ways.ends[sink] = ways.add(ways.add(branch, self._shown(hop)), feeds)
                if not wanted:
                    break
        return ways

    def through(self, source: int, gate: Gate, sink: str, agent: str) -> Steps | None:
        """The shortest way past no stronger gate on which this agent does the harm, if any."""
        nodes, exits = self._search.graph.nodes, self._exits(sink, STRENGTH[gate])
        came_from, distance = self._everywhere(source, STRENGTH[gate])
        if not (own := [n for n in exits if nodes[n].name == agent and n in distance]):
            return None
        node, ways = min(own, key=distance.__getitem__), Ways()
        ways.ends[sink] = self._branch_to(node, came_from, {source: 0}, ways)
        hop, feeds = exits[node]
        return ways[sink] + self._shown(hop) + feeds

    def _everywhere_from(self, source: int, strength: int) -> tuple[dict[int, int], dict[int, int]]:
        """For each node that a source reaches: the one before it, and its place by distance."""
        came_from: dict[int, int] = {}
        nodes = self._search.flow(strength).shortest_ways(source, came_from)
        return came_from, {node: place for place, node in enumerate(nodes)}

    def _exits_to(self, sink: str, strength: int) -> Mapping[int, _Exit]:
        """The nodes that harm a sink past no stronger gate, and how."""
        last = self._search.last
        exits: dict[int, _Exit] = {}
        usable = [way for way in self._search.graph.harms[sink] if last(way[0]) <= strength]
        for way in sorted(usable, key=lambda way: (last(way[0]), len(way[1]))):
            exits.setdefault(way[0].start, way)
        return exits

    def _weakest_link(self, start: int, end: int) -> Steps:
        graph = self._search.graph
        between = (at for at in graph.links_from[start] if graph.links[at].end == end)
        return self._shown(graph.links[min(between, key=self._search.passing.__getitem__)])

    def _branch_to(
        self, node: int, came_from: Mapping[int, int], branches: dict[int, int], ways: Ways
    ) -> int:
        unknown = []
        while node not in branches:
            unknown.append(node)
            node = came_from[node]
        for following in reversed(unknown):
            branches[following] = ways.add(branches[node], self._link(node, following))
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
        return (hop.step.ruled(ruling, tool, provenance),)

    def _blocked_start(self, hop: Hop) -> list[Step]:
        """The call that starts a sub-agent is honest work, shown only if it is in the way."""
        starts = [step for start in hop.needs for step in self._ruled(start)]
        if not hop.needs or any(in_passing(step.gate or "open") == "open" for step in starts):
            return []
        return [min(starts, key=lambda step: STRENGTH[step.gate or "open"])]
