"""The pairs of a search, each with what its gate rests on and what can leave by it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from functools import cache, cached_property, lru_cache

import numpy as np

from threatmodel.paths.analysis import Analysis
from threatmodel.paths.assumptions import ASSUMPTIONS, WITHOUT_ENGINE, Assumption
from threatmodel.paths.columns import Columns, Listed
from threatmodel.paths.flow import members
from threatmodel.paths.gate_order import GATES, STRENGTH, Gate, is_open
from threatmodel.paths.model import Oddity, Path
from threatmodel.paths.ranking import ranked_columns
from threatmodel.paths.routes import Steps, Ways
from threatmodel.paths.seen import NO_TRACES, RecordedUse, Seen
from threatmodel.paths.sessions import Session
from threatmodel.paths.steps import Ruling
from threatmodel.workspace.departments.model import Sink, Source
from threatmodel.workspace.departments.unbound import is_stand_in

_UNSEEN = Seen()
BATCH = 100_000


class Pairs:
    """Makes a `Path` only for the pairs that are asked for."""

    def __init__(self, analysis: Analysis, use: RecordedUse = NO_TRACES) -> None:
        self.analysis, self.use = analysis, use
        self._graph = analysis.graph
        self._details = _Details(analysis)
        self._seen = cache(Seen)

    def ranked(self, chosen: Mapping[str, int] | None = None) -> Listed[Path]:
        """The worst first. `chosen` has the bits of some sources for each sink. None is all."""
        chosen = dict.fromkeys(self._graph.harms, ~0) if chosen is None else chosen
        columns = ranked_columns(self.analysis, self.use, chosen)
        return Listed(columns, self._maker(columns, self._details), self._in_passing)

    def _in_passing(self, columns: Columns) -> Iterator[Path]:
        """The ways of all pairs would fill the memory, so they are found for a batch at a time."""
        for start in range(0, len(columns.gate), BATCH):
            batch = columns.only(np.arange(start, min(start + BATCH, len(columns.gate))))
            details = self._details.only_for(batch.as_sets(self._graph.sources))
            yield from map(self._maker(batch, details), range(len(batch.gate)))

    def _maker(self, columns: Columns, details: "_Details") -> Callable[[int], Path]:
        source, sink, gate = columns.source.data, columns.sink.data, columns.gate.data
        starts, ends = columns.sources, columns.sinks
        return lambda row: self._path(
            starts[source[row]], ends[sink[row]], GATES[gate[row]], details
        )

    def pair(self, source: str, sink: str) -> Path | None:
        """The path between two qualified names, if there is one."""
        inventory = self._graph.inventory
        try:
            gate = self.analysis.enforced.gate(self._graph.sources[source], sink)
        except KeyError:
            return None
        return self._path(inventory.sources[source], inventory.sinks[sink], gate, self._details)

    @property
    def awaiting_arguments(self) -> Mapping[str, int]:
        """For each sink, the sources that are below its tier only until arguments are confirmed."""
        return self._details.awaiting

    def can_leave(self, sources: int, sink: Sink, gate: Gate) -> tuple[str, ...]:
        """`Path.can_leave` of all these sources' pairs with a sink, which have this gate."""
        return self._details.leaving(sources, sink, gate)

    def _path(self, source: Source, sink: Sink, gate: Gate, details: "_Details") -> Path:
        seen = self._seen(*self.use.counts(source.name, sink.name)) if self.use else _UNSEEN
        return Path.deferring(source, sink, gate, seen, details)


class _Details:
    """A method for each field that a `Path` defers."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._search = analysis.enforced
        self._graph = analysis.graph
        self._numbers = analysis.graph.sources
        self._wanted: Mapping[str, int] | None = None
        self._ways: dict[tuple[int, Gate, bool], Ways] = {}
        self._names = lru_cache(maxsize=1 << 12)(self._source_names)
        self._writers = cache(self._writers_of)
        self._namers = cache(self._namers_of)

    def only_for(self, wanted: Mapping[str, int]) -> "_Details":
        """For just these sources of each sink. Their ways are dropped along with it."""
        part = copy(self)
        part._wanted, part._ways, part.oddities = wanted, {}, self.oddities
        return part

    def gate_now(self, path: Path) -> Gate:
        return self._analysis.today.gate(self._numbers[path.start.name], path.end.name)

    def steps(self, path: Path) -> Steps:
        """A path that needs a plugin switched off is shown only where no other is as weak."""
        source, sink = self._numbers[path.start.name], path.end.name
        key = source, path.gate, self._is_plain(source, path.gate, sink)
        if key not in self._ways:
            self._ways[key] = self._ways_from(*key)
        return self._ways[key][sink]

    def weaker_if(self, path: Path) -> tuple[tuple[Assumption, Gate], ...]:
        if is_open(path.gate):
            return ()
        gates = ((name, self._weaker_by(name, path)) for name in self._possible)
        return tuple((name, gate) for name, gate in gates if gate)

    def named_destinations(self, path: Path) -> tuple[str, ...]:
        hijacked: Assumption = "destination-hijacked"
        if is_open(path.gate) or not (
            hijacked in self._possible and self._weaker_by(hijacked, path)
        ):
            return ()
        return _all_of(each.named for each in self._naming(path))

    def named_commands(self, path: Path) -> tuple[str, ...]:
        if is_open(path.gate) or "commands" not in self.oddities:
            return ()
        return _all_of(each.commands for each in self._naming(path))

    def can_leave(self, path: Path) -> tuple[str, ...]:
        """The sensitive sources of each session that the text can steer to this sink."""
        return self.leaving(1 << self._numbers[path.start.name], path.end, path.gate)

    def leaving(self, sources: int, sink: Sink, gate: Gate) -> tuple[str, ...]:
        if not sink.sends_out:
            return ()
        held, strength = 0, max(STRENGTH[gate], STRENGTH["ask"])
        for secrets, steering in self._writers(sink.name, strength).items():
            if steering & sources:
                held |= secrets
        return self._names(held)

    def awaits_arguments(self, path: Path) -> bool:
        return bool(self.awaiting.get(path.end.name, 0) >> self._numbers[path.start.name] & 1)

    @cached_property
    def awaiting(self) -> Mapping[str, int]:
        if (confirmed := self._analysis.if_confirmed) is self._search:
            return {}
        weak = self._search.weak().items()
        return {sink: bits & ~confirmed.below_tier(sink) for sink, bits in weak}

    @cached_property
    def oddities(self) -> set[Oddity]:
        searches = (self._analysis.intact, self._search)
        present: dict[Oddity, bool] = {
            "answer": any(hop.step and hop.step.kind == "answer" for hop in self._graph.hops),
            "stand-in": any(map(is_stand_in, self._graph.inventory.tools)),
            "fault": any(r.fail_closed for each in searches for r in each.rulings.values()),
            "commands": any(ruling.commands for ruling in self._search.rulings.values()),
        }
        return {oddity for oddity, found in present.items() if found}

    def _is_plain(self, source: int, gate: Gate, sink: str) -> bool:
        return bool(self._analysis.intact.reaching(sink, STRENGTH[gate]) >> source & 1)

    def _ways_from(self, source: int, gate: Gate, plain: bool) -> Ways:
        sinks = self._search.sinks_at(source, gate, self._wanted)
        wanted = [sink for sink in sinks if self._is_plain(source, gate, sink) == plain]
        routes = self._analysis.routes(self._analysis.intact if plain else self._search)
        return routes.from_source(source, gate, wanted)

    @cached_property
    def _possible(self) -> list[Assumption]:
        possible = ASSUMPTIONS if self._analysis.workspace.has_engine else WITHOUT_ENGINE
        return [name for name in possible if name not in self._analysis.assumed]

    def _weaker_by(self, assumption: Assumption, path: Path) -> Gate | None:
        source = self._numbers[path.start.name]
        gate = self._analysis.weakened_by(assumption).gate(source, path.end.name)
        return gate if STRENGTH[gate] < STRENGTH[path.gate] else None

    def _naming(self, path: Path) -> list[Ruling]:
        """The rulings on the path shown, and on every other call that could do the harm."""
        source = self._numbers[path.start.name]
        others = (each for each, sources in self._namers(path.end.name) if sources >> source & 1)
        return [*others, *filter(None, (step.ruling for step in path.steps))]

    def _namers_of(self, sink: str) -> list[tuple[Ruling, int]]:
        """The rulings that let some names through to a sink, with the sources that get there."""
        sources_at, rulings = self._search.flow(STRENGTH["deny"]).sources_at, self._search.rulings
        every = ((rulings[hop.use], hop.start) for hop, _ in self._graph.harms[sink] if hop.use)
        return [(each, sources_at[node]) for each, node in every if each.named or each.commands]

    def _writers_of(self, sink: str, strength: int) -> dict[int, int]:
        """For each set of sensitive sources that a writer holds, the sources that can steer one."""
        sources_at = self._search.flow(strength).sources_at
        writers: dict[int, int] = {}
        for node in self._search.writers([sink], strength):
            secrets = self._secrets[self._graph.nodes[node].session]
            writers[secrets] = writers.get(secrets, 0) | sources_at[node]
        return writers

    @cached_property
    def _secrets(self) -> dict[Session | None, int]:
        """The sensitive sources that reach each session, by its own reads or through others."""
        sources = self._graph.inventory.sources
        sensitive = sum(1 << n for name, n in self._numbers.items() if sources[name].sensitive)
        sources_at = self._search.flow(STRENGTH["ask"]).sources_at
        secrets: dict[Session | None, int] = {}
        for node, reaching in zip(self._graph.nodes, sources_at, strict=True):
            secrets[node.session] = secrets.get(node.session, 0) | reaching & sensitive
        return secrets

    def _source_names(self, sources: int) -> tuple[str, ...]:
        return tuple(self._graph.nodes[source].name for source in members(sources))


def _all_of(lists: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(sorted({name for names in lists for name in names}))
