"""The one path that stands for each pair: the shortest among its weakest."""

from array import array
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache, partial

from threatmodel.core.memory import Memo
from threatmodel.paths.gate_order import STRENGTH, Gate, in_passing
from threatmodel.paths.graph import Hop, Move
from threatmodel.paths.search import Search
from threatmodel.paths.steps import Step

Steps = tuple[Step, ...]
_Exit = tuple[Hop, Steps]
"""A hop that does harm, and the feeds that lead on from it."""
_MOST_NODES_KEPT = 1_000_000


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
        # None of these refers to this object, so it is freed as soon as it is dropped.
        self._search = search
        self._shown = shown = Memo(partial(_steps_of, search))
        self._exits = cache(partial(_exits_to, search))
        self._link = cache(lambda start, end: shown[_weakest_link(search, start, end)])
        self._everywhere = lru_cache(maxsize=max(8, _MOST_NODES_KEPT // len(search.graph.nodes)))(
            partial(_everywhere_from, search)
        )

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
                        ways.ends[sink] = ways.add(ways.add(branch, self._shown[hop]), feeds)
                if not wanted:
                    break
        return ways

    def through(self, source: int, gate: Gate, sink: str, agent: str) -> Steps | None:
        """The shortest way past no stronger gate on which this agent does the harm, if any."""
        nodes, exits = self._search.graph.nodes, self._exits(sink, STRENGTH[gate])
        nearest_first, came_from = self._everywhere(source, STRENGTH[gate])
        if not (own := {n for n in exits if nodes[n].name == agent and n in came_from}):
            return None
        node, ways = next(filter(own.__contains__, nearest_first)), Ways()
        ways.ends[sink] = self._branch_to(node, came_from, {source: 0}, ways)
        hop, feeds = exits[node]
        return ways[sink] + self._shown[hop] + feeds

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


def _everywhere_from(
    search: Search, source: int, strength: int
) -> tuple[list[int], dict[int, int]]:
    """The nodes that a source reaches, nearest first, and the one before each."""
    came_from: dict[int, int] = {}
    return list(search.flow(strength).shortest_ways(source, came_from)), came_from


def _exits_to(search: Search, sink: str, strength: int) -> Mapping[int, _Exit]:
    """The nodes that harm a sink past no stronger gate, and how."""
    exits: dict[int, _Exit] = {}
    usable = [way for way in search.graph.harms[sink] if search.last(way[0]) <= strength]
    for way in sorted(usable, key=lambda way: (search.last(way[0]), len(way[1]))):
        exits.setdefault(way[0].start, way)
    return exits


def _weakest_link(search: Search, start: int, end: int) -> Hop:
    links = search.graph.links
    between = (at for at in search.graph.links_from[start] if links[at].end == end)
    return links[min(between, key=search.passing.__getitem__)]


def _steps_of(search: Search, hop: Hop) -> Steps:
    """The call that starts a sub-agent is honest work, shown only if it is in the way."""
    starts = [step for start in hop.needs for step in _ruled(search, start)]
    if not starts or any(in_passing(step.gate or "open") == "open" for step in starts):
        return _ruled(search, hop)
    return min(starts, key=lambda step: STRENGTH[step.gate or "open"]), *_ruled(search, hop)


def _ruled(search: Search, hop: Hop | Move) -> Steps:
    if hop.step is None:
        return ()
    if hop.use is None:
        return (hop.step,)
    ruling = search.rulings[hop.use]
    provenance = "trusted" if ruling.unmarked else hop.use.provenance
    return (hop.step.ruled(ruling, ruling.tool or hop.step.engine_tool, provenance),)
