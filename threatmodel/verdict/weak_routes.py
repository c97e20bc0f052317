"""Facts about every way from a source to a sink, where a `Path` holds only the weakest."""

import hashlib
from collections import defaultdict
from functools import cache

from threatmodel.paths.flow import members
from threatmodel.paths.gate_order import NEEDS, STRENGTH
from threatmodel.paths.model import Path
from threatmodel.paths.search import Search

SUGGEST = "threatmodel suggest -o candidates/safer.yaml"


class WeakWays:
    """Names the agents and the last calls on all of a pair's ways that are below its tier.

    They go into the finding's id, so that an accepted pair counts again when it gains a way.
    """

    def __init__(self, search: Search) -> None:
        self._search = search
        self._graph = search.graph
        self._nodes = cache(self._nodes_at)
        self._agents = cache(self._agents_of)
        self._digest = cache(self._digest_of)
        self._nodes_of: dict[str, int] = defaultdict(int)
        for number, node in enumerate(self._graph.nodes):
            if node.session:
                self._nodes_of[node.session.agent.name] |= 1 << number

    def of(self, path: Path) -> tuple[str, ...]:
        search, graph = self._search, self._graph
        strength, source = STRENGTH[NEEDS[path.tier]] - 1, graph.sources[path.source]
        sources_at = search.flows[strength].sources_at
        calls = {
            f"{hop.use.session.agent.name} {hop.use.tool.name} {search.rulings[hop.use].gate}"
            if hop.use
            else "no call"
            for hop in (graph.hops[number] for number, _ in graph.harms[path.sink])
            if search.last(hop) <= strength and sources_at[hop.start] >> source & 1
        }
        # A digest, since a pair may pass through hundreds of agents.
        return self._digest(self._on_ways(path)), *sorted(calls)

    def agents(self, path: Path) -> list[str]:
        return self._agents(self._on_ways(path))

    def _on_ways(self, path: Path) -> int:
        after, before = self._nodes(STRENGTH[NEEDS[path.tier]] - 1)
        return after[self._graph.sources[path.source]] & before[path.sink]

    def _nodes_at(self, strength: int) -> tuple[dict[int, int], dict[str, int]]:
        """As bits: the sessions' nodes that each source reaches, and that reach each sink."""
        flow, sinks = self._search.flows[strength], list(self._graph.harms)
        sinks_from = flow.leading_to(self._search.writers(sinks, strength))
        after: dict[int, int] = defaultdict(int)
        before: dict[str, int] = defaultdict(int)
        for number, node in enumerate(self._graph.nodes):
            if node.session:
                for source in members(flow.sources_at[number]):
                    after[source] |= 1 << number
                for sink in members(sinks_from[number]):
                    before[sinks[sink]] |= 1 << number
        return after, before

    def _agents_of(self, nodes: int) -> list[str]:
        return sorted(name for name, own in self._nodes_of.items() if own & nodes)

    def _digest_of(self, nodes: int) -> str:
        return hashlib.sha256(ascii(self._agents(nodes)).encode()).hexdigest()


def asking_tools(search: Search) -> dict[str, set[str]]:
    """For each agent, the tools that ask before a harm that a stranger's text can reach."""
    graph, sources_at = search.graph, search.flows[STRENGTH["ask"]].sources_at
    tools: dict[str, set[str]] = defaultdict(set)
    for hop in (graph.hops[number] for harms in graph.harms.values() for number, _ in harms):
        asks = hop.use and search.rulings[hop.use].gate == "ask"
        if hop.use and asks and sources_at[hop.start] & graph.outside:
            tools[hop.use.session.host.name].add(hop.use.tool.short_name)
    return tools
