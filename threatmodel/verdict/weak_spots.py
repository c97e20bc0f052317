"""The weak paths as people are told of them: one finding for each sink and agent."""

import json
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from threatmodel.core.findings import Finding
from threatmodel.paths.columns import Listed, Numbers, grouped
from threatmodel.paths.gate_order import GATES, Gate
from threatmodel.paths.model import Path
from threatmodel.paths.seen import Seen
from threatmodel.verdict.case import Case
from threatmodel.verdict.protection import KINDS, WeakPair, kind_of, weak_path


class Way(NamedTuple):
    """One source of a weak spot."""

    pair: WeakPair
    gate: Gate
    """By way of the spot's own agent."""
    seen: Seen

    @property
    def path(self) -> Path:
        return self.pair.path

    @property
    def finding(self) -> Finding:
        return self.pair.finding

    def to_json(self) -> dict[str, Any]:
        pair = {"id": self.pair.id, "source": self.path.source, "gate": self.gate}
        return pair | {"sessions": self.seen.in_order}


@dataclass(frozen=True)
class WeakSpot:
    finding: Finding
    agent: str
    """The one that does the harm. Others may bring it the text."""
    path: Path
    """From the first of `ways`, through this agent."""
    sources: int
    """As bits."""
    by_gate: Mapping[Gate, int]
    """The sources by their gate through this agent, the weakest first."""
    to_sink: "_ToSink"
    agents: tuple[str, ...]
    """All that are on its ways. To accept it by its sink, each must be accepted."""

    @property
    def ways(self) -> Iterator[Way]:
        """One for each of its sources: the weakest first, and then the most used."""
        return chain.from_iterable(self.to_sink.ways(*e, self.agent) for e in self.by_gate.items())


class _ToSink:
    """The weak pairs of one kind that end in one sink. Sets of their sources are bits."""

    def __init__(self, case: Case, weak: Listed[WeakPair], rows: Numbers) -> None:
        columns, self._weak, self._use = weak.columns, weak, case.recorded_use
        self.sink = columns.sinks[columns.sink[rows[0]]]
        self.sources = [columns.sources[at] for at in columns.source[rows].tolist()]
        """In the order of the pairs."""
        numbers = case.analysis.graph.sources
        self.bits = [1 << numbers[each.name] for each in self.sources]
        self._rows: list[int] = rows.tolist()
        self._places = {each.name: at for at, each in enumerate(self.sources)}
        self._by_reads = sorted(self._places.values(), key=self._less_read)

    def ways(self, gate: Gate, sources: int, agent: str) -> Iterator[Way]:
        """The most used first."""
        for at in self.most_used(sources, agent):
            seen = self._use.of(self.sources[at].name, self.sink.name, agent)
            yield Way(self._weak[self._rows[at]], gate, seen)

    def most_used(self, sources: int, agent: str) -> Iterator[int]:
        """Places in `sources`, in the order of `Seen.rank` and then in their own."""
        before = self._use.sources_before.get((self.sink.name, agent), {})
        seen = {self._places[name]: n for name, n in before.items() if name in self._places}
        first = sorted(seen, key=lambda at: (-seen[at], self._less_read(at), at))
        rest = (at for at in self._by_reads if at not in seen)
        return (at for at in chain(first, rest) if self.bits[at] & sources)

    def _less_read(self, at: int) -> int:
        return -self._use.reads.get(self.sources[at].name, 0)


class PathOf(Mapping[str, Path]):
    """By the id of a finding. Those about one source and sink are made only if one is asked for."""

    def __init__(self, spots: Mapping[str, WeakSpot], weak: Iterable[WeakPair]) -> None:
        self._spots, self._weak = spots, weak

    @cached_property
    def _all(self) -> dict[str, Path]:
        of_pairs = {each.id: each.path for each in self._weak}
        return of_pairs | {name: spot.path for name, spot in self._spots.items()}

    def __getitem__(self, name: str) -> Path:
        if name in self._spots:
            return self._spots[name].path
        if not name.startswith(KINDS):
            raise KeyError(name)
        return self._all[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)


def weak_spots(
    case: Case, weak: Listed[WeakPair], apart: Container[WeakPair] = ()
) -> list[WeakSpot]:
    """Of all the weak pairs but those that are told `apart`."""
    rows, kinds = np.arange(len(weak)), weak.columns.sink * len(KINDS)
    if apart:
        rows = np.flatnonzero([each not in apart for each in weak])
    if weak and weak[0].path.may_have("stand-in"):
        kinds += [each.path.has_stand_in for each in weak]
    ends = (_ToSink(case, weak, rows[each]) for each in grouped(kinds[rows]))
    return sorted((spot for end in ends for spot in _spots(case, end)), key=lambda e: e.path.rank())


def _spots(case: Case, end: _ToSink) -> Iterator[WeakSpot]:
    routes, sink, every = case.weak_ways, end.sink.name, sum(end.bits)
    written_by: dict[str, int] = defaultdict(int)
    for bit, source in zip(end.bits, end.sources, strict=True):
        written_by[source.written_by] |= bit
    doers = [each for each in routes.doers(sink).items() if each[1][-1] & every]
    doers.sort(key=lambda doer: next(at for at, bit in enumerate(end.bits) if bit & doer[1][-1]))
    for agent, reaching in doers:
        sources = reaching[-1] & every
        own = {
            gate: exactly
            for gate, (weaker, some) in zip(GATES, pairwise([0, *reaching]), strict=False)
            if (exactly := some & ~weaker & sources)
        }
        pair, gate, seen = next(end.ways(*next(iter(own.items())), agent))
        path = routes.through(pair.path, agent, gate, seen)
        agents = routes.leading_to(path, sources, agent)
        writers = sorted(writer for writer, having in written_by.items() if having & sources)
        # The sources are not in the id, so that it stays the same when another is added.
        subject = (
            *(sink, agent, json.dumps([gate, path.severity, path.tier, writers])),
            *sorted(case.every_pair.can_leave(sources, end.sink, gate)),
            *routes.last_calls(path, sources, agent),
            *agents,
        )
        finding = replace(weak_path(case, path, ()), check=kind_of(pair.path), subject=subject)
        yield WeakSpot(finding, agent, path, sources, own, end, agents)
