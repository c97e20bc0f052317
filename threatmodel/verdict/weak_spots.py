"""The weak paths as people are told of them: one finding for each sink and agent."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain, pairwise
from typing import Any, NamedTuple

from threatmodel.core.findings import Finding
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
        pair = {"id": self.finding.id, "source": self.path.source, "gate": self.gate}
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
    pairs: Mapping[Gate, Sequence[WeakPair]]
    """By their gate through this agent, the weakest first."""
    agents: tuple[str, ...]
    """All that are on its ways. To accept it by its sink, each must be accepted."""

    @cached_property
    def ways(self) -> tuple[Way, ...]:
        """The weakest first, and then the most used."""
        each_gate = (_ways(pairs, gate, self.agent) for gate, pairs in self.pairs.items())
        return tuple(chain.from_iterable(each_gate))


def _ways(pairs: Iterable[WeakPair], gate: Gate, agent: str) -> list[Way]:
    ways = (Way(e, gate, e.case.recorded_use.of(e.path.source, e.path.sink, agent)) for e in pairs)
    return sorted(ways, key=lambda way: way.seen.rank())


class PathOf(Mapping[str, Path]):
    """By the id of a finding. Those about one source and sink are made only if one is asked for."""

    def __init__(self, spots: Mapping[str, WeakSpot], weak: Iterable[WeakPair]) -> None:
        self._spots, self._weak = spots, weak

    @cached_property
    def _all(self) -> dict[str, Path]:
        of_pairs = {each.finding.id: each.path for each in self._weak}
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


def weak_spots(case: Case, weak: Iterable[WeakPair]) -> list[WeakSpot]:
    groups: dict[tuple[str, str], list[WeakPair]] = defaultdict(list)
    for pair in weak:
        groups[kind_of(pair.path), pair.path.end.name].append(pair)
    spots = (spot for pairs in groups.values() for spot in _spots(case, pairs))
    return sorted(spots, key=lambda each: each.path.rank())


def _spots(case: Case, pairs: Sequence[WeakPair]) -> Iterator[WeakSpot]:
    """For pairs with one sink. Sets of their sources are bits."""
    numbers, routes, sink = case.analysis.graph.sources, case.weak_ways, pairs[0].path.sink
    counts, rank = case.recorded_use.counts, cache(lambda counted: Seen(*counted).rank())
    bits = [(1 << numbers[each.path.start.name], each) for each in pairs]
    alike: dict[tuple[str, tuple[str, ...]], int] = defaultdict(int)
    for bit, each in bits:
        alike[each.path.start.written_by, each.path.can_leave] |= bit
    every = sum(alike.values())
    doers = [each for each in routes.doers(sink).items() if each[1][-1] & every]
    doers.sort(key=lambda doer: next(at for at, (bit, _) in enumerate(bits) if bit & doer[1][-1]))
    for agent, reaching in doers:
        sources = reaching[-1] & every
        own = {
            gate: [each for bit, each in bits if bit & exactly]
            for gate, (weaker, some) in zip(GATES, pairwise([0, *reaching]), strict=False)
            if (exactly := some & ~weaker & sources)
        }
        gate, weakest = next(iter(own.items()))
        first = min(weakest, key=lambda e: rank(counts(e.path.start.name, sink, agent))).path
        path = routes.through(first, agent, gate, case.recorded_use.of(first.source, sink, agent))
        agents = routes.leading_to(path, sources, agent)
        traits = [each for each, having in alike.items() if having & sources]
        # The sources are not in the id, so that it stays the same when another is added.
        stakes = [gate, path.severity, path.tier, sorted({writer for writer, _ in traits})]
        subject = (
            *(sink, agent, json.dumps(stakes)),
            *sorted({name for _, secrets in traits for name in secrets}),
            *routes.last_calls(path, sources, agent),
            *agents,
        )
        finding = replace(weak_path(case, path, ()), check=kind_of(first), subject=subject)
        yield WeakSpot(finding, agent, path, sources, own, agents)
