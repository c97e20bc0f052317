"""The gate of every source-to-sink pair, without listing paths.

A path is as strong as its strongest call, and a pair as weak as its weakest path. So a pair's gate
is the weakest one at which the sink can still be reached over hops that are no stronger.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import compress, pairwise

from threatmodel.paths.flow import Flow, members
from threatmodel.paths.gate_order import GATES, NEEDS, STRENGTH, Gate, in_passing
from threatmodel.paths.graph import Graph, Hop, Use
from threatmodel.paths.steps import Ruling

Rulings = dict[Use, Ruling]

_PASSING = {gate: STRENGTH[in_passing(gate)] for gate in GATES}


class Search:
    def __init__(self, graph: Graph, rulings: Rulings, flows: dict[bytes, Flow]) -> None:
        """`flows` is shared between searches of one graph, which mostly have the same ones."""
        self.graph = graph
        self.rulings = rulings
        self._flows = flows
        self.passing = bytes(0 if hop.end is None else self._passing(hop) for hop in graph.hops)
        """The strength of each hop when the path goes on after it."""

    def changed(self, rulings: Rulings) -> "Search":
        return Search(self.graph, self.rulings | rulings, self._flows) if rulings else self

    def _passing(self, hop: Hop) -> int:
        own = _PASSING[self.rulings[hop.use].gate] if hop.use else 0
        return max(own, min(map(self._passing, hop.needs))) if hop.needs else own

    def last(self, hop: Hop) -> int:
        """The strength of a hop that is the harm itself, where an ask counts."""
        return STRENGTH[self.rulings[hop.use].gate] if hop.use else 0

    @cached_property
    def flows(self) -> Sequence[Flow]:
        """For each strength, the graph of the hops that are no stronger."""
        return [self._flow(strength) for strength in STRENGTH.values()]

    def _flow(self, strength: int) -> Flow:
        graph = self.graph
        usable = self.passing.translate(bytes(each <= strength for each in range(256)))
        if usable not in self._flows:
            hops = compress(graph.hops, usable)
            links = ((hop.start, hop.end) for hop in hops if hop.end is not None)
            self._flows[usable] = Flow(len(graph.nodes), links, graph.sources.values())
        return self._flows[usable]

    @cached_property
    def reached(self) -> dict[str, list[int]]:
        """For each sink and strength, the outside sources that reach it past no stronger gate."""
        sources_at = [flow.sources_at for flow in self.flows]
        reached = {}
        for sink, harms in self.graph.harms.items():
            bits = [0] * len(GATES)
            for number, _ in harms:
                hop = self.graph.hops[number]
                for strength in range(self.last(hop), len(GATES)):
                    bits[strength] |= sources_at[strength][hop.start]
            reached[sink] = [each & self.graph.outside for each in bits]
        return reached

    def by_source(self) -> dict[tuple[int, Gate], set[str]]:
        """For each source and gate, the sinks whose pair with that source has it."""
        sinks: dict[tuple[int, Gate], set[str]] = defaultdict(set)
        for sink, reached in self.reached.items():
            for gate, (weaker, bits) in zip(GATES, pairwise([0, *reached]), strict=True):
                for source in members(bits & ~weaker):
                    sinks[source, gate].add(sink)
        return sinks

    def gates(self) -> dict[tuple[str, str], Gate]:
        """The gate of each pair, by the names of its source and sink."""
        return {
            (self.graph.nodes[source].name, sink): gate
            for (source, gate), sinks in self.by_source().items()
            for sink in sorted(sinks)
        }

    def below_tier(self, sink: str) -> int:
        """The sources whose pair with this sink is weaker than its tier requires."""
        needed = STRENGTH[NEEDS[self.graph.inventory.sinks[sink].tier]]
        return self.reached[sink][needed - 1] if needed and sink in self.reached else 0

    def gate(self, source: int, sink: str) -> Gate:
        for gate, bits in zip(GATES, self.reached[sink], strict=True):
            if bits >> source & 1:
                return gate
        raise KeyError(source)

    def writers(self, sinks: Sequence[str], strength: int) -> dict[int, int]:
        """The nodes that harm `sinks` past gates of at most `strength`, with a bit a sink."""
        goals: dict[int, int] = {}
        for bit, sink in enumerate(sinks):
            for number, _ in self.graph.harms.get(sink, ()):
                hop = self.graph.hops[number]
                if self.last(hop) <= strength:
                    goals[hop.start] = goals.get(hop.start, 0) | 1 << bit
        return goals
