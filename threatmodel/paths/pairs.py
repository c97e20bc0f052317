"""Each pair of a search, with what its gate rests on and what can leave by it."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from threatmodel.paths.analysis import Analysis
from threatmodel.paths.assumptions import ASSUMPTIONS, WITHOUT_ENGINE, Assumption
from threatmodel.paths.flow import members
from threatmodel.paths.gate_order import STRENGTH, Gate, is_open, meets
from threatmodel.paths.model import Path
from threatmodel.paths.routes import Routes, Steps
from threatmodel.paths.search import Search
from threatmodel.paths.seen import NO_TRACES, RecordedUse, Seen
from threatmodel.paths.sessions import Session
from threatmodel.paths.steps import Ruling

_UNSEEN = Seen()


class Pairs:
    def __init__(self, analysis: Analysis, use: RecordedUse = NO_TRACES) -> None:
        self._use = use
        self._analysis = analysis
        self._search = analysis.enforced
        self._graph = analysis.graph
        self._names = cache(self._source_names)
        self._writers = cache(self._writers_of)

    def __iter__(self) -> Iterator[Path]:
        inventory, today = self._graph.inventory, self._analysis.today
        if_confirmed = self._analysis.if_confirmed
        for source, gate, sink, steps in self._weakest_ways():
            start, end = inventory.sources[self._graph.nodes[source].name], inventory.sinks[sink]
            weaker_if = () if is_open(gate) else self._weaker_if(source, sink, gate)
            rests_on_names = any(name == "destination-hijacked" for name, _ in weaker_if)
            names_commands = self._any_commands and not is_open(gate)
            rulings = self._rulings(source, sink, steps) if rests_on_names or names_commands else []
            yield Path(
                start,
                end,
                gate,
                today.gate(source, sink),
                steps,
                weaker_if,
                _all_of(each.named for each in rulings if rests_on_names),
                self._can_leave(source, sink, gate) if end.sends_out else (),
                _all_of(each.commands for each in rulings),
                not meets(gate, end.tier) and meets(if_confirmed.gate(source, sink), end.tier),
                self._use.of(start.name, sink) if self._use else _UNSEEN,
            )

    def _weakest_ways(self) -> Iterator[tuple[int, Gate, str, Steps]]:
        """A path that needs a plugin switched off is shown only where no other is as weak."""
        routes = cache(Routes)
        intact = self._analysis.intact
        as_weak = intact.by_source()
        for (source, gate), sinks in self._search.by_source().items():
            plain = sinks & as_weak.get((source, gate), set())
            for search, wanted in ((intact, plain), (self._search, sinks - plain)):
                for sink, steps in (
                    routes(search).from_source(source, gate, wanted) if wanted else ()
                ):
                    yield source, gate, sink, steps

    @cached_property
    def _weakened(self) -> dict[Assumption, Search]:
        possible = ASSUMPTIONS if self._analysis.workspace.has_engine else WITHOUT_ENGINE
        unassumed = (name for name in possible if name not in self._analysis.assumed)
        return {name: self._analysis.weakened_by(name) for name in unassumed}

    def _weaker_if(self, source: int, sink: str, gate: Gate) -> tuple[tuple[Assumption, Gate], ...]:
        gates = ((name, search.gate(source, sink)) for name, search in self._weakened.items())
        return tuple((name, other) for name, other in gates if STRENGTH[other] < STRENGTH[gate])

    def _rulings(self, source: int, sink: str, steps: Steps) -> list[Ruling]:
        """The rulings on the path shown, and on every other call that could do the harm."""
        sources_at = self._search.flows[STRENGTH["deny"]].sources_at
        hops = (self._graph.hops[number] for number, _ in self._graph.harms[sink])
        uses = (hop.use for hop in hops if hop.use and sources_at[hop.start] >> source & 1)
        return [
            *map(self._search.rulings.__getitem__, uses),
            *filter(None, (s.ruling for s in steps)),
        ]

    @cached_property
    def _any_commands(self) -> bool:
        return any(ruling.commands for ruling in self._search.rulings.values())

    def _can_leave(self, source: int, sink: str, gate: Gate) -> tuple[str, ...]:
        """The sensitive sources of each session that the text can steer to this sink."""
        held = 0
        for secrets, sources in self._writers(sink, max(STRENGTH[gate], STRENGTH["ask"])).items():
            if sources >> source & 1:
                held |= secrets
        return self._names(held)

    def _writers_of(self, sink: str, strength: int) -> dict[int, int]:
        """For each set of sensitive sources that a writer holds, the sources that can steer one."""
        sources_at = self._search.flows[strength].sources_at
        writers: dict[int, int] = {}
        for node in self._search.writers([sink], strength):
            secrets = self._secrets[self._graph.nodes[node].session]
            writers[secrets] = writers.get(secrets, 0) | sources_at[node]
        return writers

    @cached_property
    def _secrets(self) -> dict[Session | None, int]:
        """The sensitive sources that reach each session, by its own reads or through others."""
        sources = self._graph.inventory.sources
        sensitive = sum(
            1 << n for name, n in self._graph.sources.items() if sources[name].sensitive
        )
        sources_at = self._search.flows[STRENGTH["ask"]].sources_at
        secrets: dict[Session | None, int] = {}
        for node, reaching in zip(self._graph.nodes, sources_at, strict=True):
            secrets[node.session] = secrets.get(node.session, 0) | reaching & sensitive
        return secrets

    def _source_names(self, sources: int) -> tuple[str, ...]:
        return tuple(self._graph.nodes[source].name for source in members(sources))


def _all_of(lists: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(sorted({name for names in lists for name in names}))
