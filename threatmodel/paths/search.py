"""The gate of every source-to-sink pair, without listing paths.

A path is as strong as its strongest call, and a pair as weak as its weakest path. So a pair's gate
is the weakest one at which the sink can still be reached over hops that are no stronger.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress, islice, pairwise, repeat
from operator import attrgetter

from threatmodel.paths.flow import Flow, members
from threatmodel.paths.gate_order import GATES, NEEDS, STRENGTH, Gate, in_passing
from threatmodel.paths.graph import Graph, Hop, Use
from threatmodel.paths.steps import Ruling
from threatmodel.paths.wider_flow import WiderFlow

Rulings = dict[Use, Ruling]

_PASSING = {gate: STRENGTH[in_passing(gate)] for gate in GATES}
_NO_CALL, _gate = Ruling("open"), attrgetter("gate")
_MOST_FLOWS = 32
"""A graph that outlives many edits keeps no more than this many."""
_FLOWS_TRIED, _FEW = 6, 10
"""A new flow builds on one of the latest, if that lacks fewer than one link in so many."""


class Search:
    def __init__(self, graph: Graph, rulings: Rulings) -> None:
        self.graph, self.rulings = graph, rulings
        self._flows: dict[int, Flow] = {}
        self._reaching: dict[tuple[str, int], int] = {}

    def changed(self, rulings: Rulings) -> "Search":
        return Search(self.graph, self.rulings | rulings) if rulings else self

    @cached_property
    def passing(self) -> bytes:
        """The strength of each of the graph's links when the path goes on after it."""
        rulings = self.rulings
        gates = map(_gate, map(rulings.get, self.graph.link_uses, repeat(_NO_CALL)))  # type: ignore[arg-type]
        strengths = bytearray(map(_PASSING.__getitem__, gates))
        for starts, links in self.graph.entries:
            if to_start := min([_PASSING[rulings[use].gate] for _, use in starts]):
                for at in links:
                    strengths[at] = max(strengths[at], to_start)
        return bytes(strengths)

    def last(self, hop: Hop) -> int:
        """The strength of a hop that is the harm itself, where an ask counts."""
        return STRENGTH[self.rulings[hop.use].gate] if hop.use else 0

    def flow(self, strength: int) -> Flow:
        """The graph of the hops that are no stronger."""
        if strength not in self._flows:
            usable = self.passing.translate(bytes(each <= strength for each in range(256)))
            self._flows[strength] = self.graph.flows.get(usable) or self._new_flow(usable)
        return self._flows[strength]

    def _new_flow(self, usable: bytes) -> Flow:
        graph, links = self.graph, self.graph.links
        if len(graph.flows) >= _MOST_FLOWS:
            graph.flows.clear()
        own = int.from_bytes(usable, "little")
        for other in islice(reversed(graph.flows), _FLOWS_TRIED):
            differing = own ^ int.from_bytes(other, "little")
            if differing & own == differing and differing.bit_count() * _FEW < len(links):
                added = compress(links, differing.to_bytes(len(links), "little"))
                changed = {
                    node: [links[at].end or 0 for at in graph.links_from[node] if usable[at]]
                    for node in {hop.start for hop in added}
                }
                return graph.flows.setdefault(usable, WiderFlow(graph.flows[other], changed))
        onward: list[list[int]] = [[] for _ in graph.nodes]
        for hop in compress(links, usable):
            onward[hop.start].append(hop.end or 0)
        return graph.flows.setdefault(usable, Flow(onward, len(graph.sources)))

    @cached_property
    def reached(self) -> Mapping[str, Sequence[int]]:
        """For each sink and strength, the outside sources that reach it past no stronger gate."""
        strengths = STRENGTH.values()
        return {
            sink: [self.reaching(sink, each) for each in strengths] for sink in self.graph.harms
        }

    def reaching(self, sink: str, strength: int) -> int:
        if (bits := self._reaching.get((sink, strength))) is None:
            bits, sources_at, rulings = 0, self.flow(strength).sources_at, self.rulings
            for hop, _ in self.graph.harms.get(sink, ()):
                if not hop.use or STRENGTH[rulings[hop.use].gate] <= strength:
                    bits |= sources_at[hop.start]
            bits = self._reaching[sink, strength] = bits & self.graph.outside
        return bits

    def sinks_at(
        self, source: int, gate: Gate, among: Mapping[str, int] | None = None
    ) -> list[str]:
        """The sinks whose pair with this source has this gate. `among` has some pairs, by sink."""
        own, bit, reached = STRENGTH[gate], 1 << source, self.reached
        sinks = reached if among is None else [sink for sink, some in among.items() if some & bit]
        return [
            s for s in sinks if reached[s][own] & bit and not (own and reached[s][own - 1] & bit)
        ]

    def by_source(self) -> dict[tuple[int, Gate], list[str]]:
        """For each source and gate, the sinks whose pair with that source has it."""
        sinks: dict[tuple[int, Gate], list[str]] = defaultdict(list)
        for sink, reached in self.reached.items():
            for gate, (weaker, bits) in zip(GATES, pairwise([0, *reached]), strict=True):
                for source in members(bits & ~weaker):
                    sinks[source, gate].append(sink)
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
        return self.reaching(sink, needed - 1) if needed else 0

    def weak(self) -> dict[str, int]:
        """`below_tier` of each sink that has such sources."""
        return {sink: bits for sink in self.graph.harms if (bits := self.below_tier(sink))}

    def gate(self, source: int, sink: str) -> Gate:
        for gate, strength in STRENGTH.items():
            if self.reaching(sink, strength) >> source & 1:
                return gate
        raise KeyError(source)

    def writers(self, sinks: Sequence[str], strength: int) -> dict[int, int]:
        """The nodes that harm `sinks` past gates of at most `strength`, with a bit a sink."""
        goals: dict[int, int] = {}
        for bit, sink in enumerate(sinks):
            for hop, _ in self.graph.harms.get(sink, ()):
                if self.last(hop) <= strength:
                    goals[hop.start] = goals.get(hop.start, 0) | 1 << bit
        return goals
