"""Facts about every way from a source to a sink, where a `Path` holds only the weakest."""

import hashlib
from collections import defaultdict
from functools import cache, reduce
from operator import or_

import numpy as np

from threatmodel.paths.analysis import Analysis
from threatmodel.paths.columns import unpacked
from threatmodel.paths.flow import members
from threatmodel.paths.gate_order import NEEDS, STRENGTH, Gate
from threatmodel.paths.graph import Hop
from threatmodel.paths.model import Path
from threatmodel.paths.search import Search
from threatmodel.paths.seen import Seen

SUGGEST = "threatmodel suggest -o candidates/safer.yaml"


class WeakWays:
    """Names the agents and the last calls on all of a pair's ways that are below its tier.

    They go into the finding's id, so that an accepted pair counts again when it gains a way.
    """

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._search = search = analysis.enforced
        self._graph = search.graph
        self._after = cache(self._after_at)
        self._reached = cache(self._reached_from)
        self._before = cache(self._before_at)
        self._to_sink = cache(self._leading_to_sink)
        self._last_hops = cache(self._last_hops_of)
        self._agents = cache(self._agents_of)
        self._digest = cache(self._digest_of)
        self._bits = {at: 1 << at for at, node in enumerate(self._graph.nodes) if node.session}
        self._names, self._agent_at = np.unique(
            np.array([node.name for node in self._graph.nodes], object), return_inverse=True
        )

    def of(self, path: Path) -> tuple[str, ...]:
        # A digest, since a pair may pass through hundreds of agents.
        source = 1 << self._graph.sources[path.source]
        return self._digest(self._on_ways(path)), *self.last_calls(path, source)

    def agents(self, path: Path) -> list[str]:
        return self._agents(self._on_ways(path))

    def through(self, path: Path, agent: str, gate: Gate, seen: Seen) -> Path:
        """The pair, with the way of one of its `doers`."""
        source = self._graph.sources[path.source]
        searches = (self._analysis.intact, self._search)
        ways = (
            self._analysis.routes(each).through(source, gate, path.sink, agent) for each in searches
        )
        return path.by_way_of(next(filter(None, ways)), gate, seen)

    def leading_to(self, path: Path, sources: int, agent: str) -> tuple[str, ...]:
        """The agents on the weak ways from these sources that end at one of the `doers`."""
        sink, strength = path.sink, _too_weak(path)
        before = self._before(strength)
        reached = self._reached(sources, strength)
        leading = reduce(or_, (before[hop.start] for hop in self._last_hops(sink, agent)), 0)
        return tuple(self._agents(reached & leading))

    def last_calls(self, path: Path, sources: int, agent: str | None = None) -> list[str]:
        """Each call that ends a weak way from these sources to a path's sink."""
        search = self._search
        sources_at = search.flow(_too_weak(path)).sources_at
        calls = {
            f"{hop.use.session.agent.name} {hop.use.tool.name} {search.rulings[hop.use].gate}"
            if hop.use
            else "no call"
            for hop in self._last_hops(path.sink, agent)
            if sources_at[hop.start] & sources
        }
        return sorted(calls)

    def _last_hops_of(self, sink: str, agent: str | None) -> list[Hop]:
        graph = self._graph
        if agent:
            return [h for h in self._last_hops(sink, None) if graph.nodes[h.start].name == agent]
        needed = STRENGTH[NEEDS[graph.inventory.sinks[sink].tier]]
        return [hop for hop, _ in graph.harms[sink] if self._search.last(hop) < needed]

    def doers(self, sink: str) -> dict[str, list[int]]:
        """For each agent that does the harm, and each too weak strength: the sources behind it."""
        search, graph = self._search, self._graph
        needed = STRENGTH[NEEDS[graph.inventory.sinks[sink].tier]]
        writers: dict[str, list[int]] = defaultdict(lambda: [0] * needed)
        for hop, _ in graph.harms[sink]:
            for strength in range(search.last(hop), needed):
                sources = search.flow(strength).sources_at[hop.start]
                writers[graph.nodes[hop.start].name][strength] |= sources
        return writers

    def _on_ways(self, path: Path) -> int:
        strength = _too_weak(path)
        after = self._after(strength)[self._graph.sources[path.source]]
        return after & self._to_sink(path.sink, strength)

    def _leading_to_sink(self, sink: str, strength: int) -> int:
        before = self._before(strength)
        return reduce(or_, (before[hop.start] for hop in self._last_hops(sink, None)), 0)

    def _after_at(self, strength: int) -> list[int]:
        """For each source, as bits: the sessions' nodes that it reaches."""
        return self._search.flow(strength).leading_to(self._bits)[: len(self._graph.sources)]

    def _reached_from(self, sources: int, strength: int) -> int:
        return reduce(or_, map(self._after(strength).__getitem__, members(sources)))

    def _before_at(self, strength: int) -> list[int]:
        """For each node, as bits: the sessions' nodes that reach it."""
        return self._search.flow(strength).reached_from(self._bits)

    def _agents_of(self, nodes: int) -> list[str]:
        (chosen,) = unpacked([nodes], len(self._agent_at))
        return list(self._names[np.flatnonzero(np.bincount(self._agent_at[chosen]))])

    def _digest_of(self, nodes: int) -> str:
        return hashlib.sha256(ascii(self._agents(nodes)).encode()).hexdigest()


def _too_weak(path: Path) -> int:
    """The strength of the strongest gate that is below a path's tier."""
    return STRENGTH[NEEDS[path.tier]] - 1


def asking_tools(search: Search) -> dict[str, set[str]]:
    """For each agent, the tools that ask before a harm that a stranger's text can reach."""
    graph, sources_at = search.graph, search.flow(STRENGTH["ask"]).sources_at
    tools: dict[str, set[str]] = defaultdict(set)
    for hop in (hop for harms in graph.harms.values() for hop, _ in harms):
        asks = hop.use and search.rulings[hop.use].gate == "ask"
        if hop.use and asks and sources_at[hop.start] & graph.outside:
            tools[hop.use.session.host.name].add(hop.use.tool.short_name)
    return tools
