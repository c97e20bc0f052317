"""The weak paths as people are told of them: one finding for each sink and agent."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from threatmodel.core.findings import Finding
from threatmodel.paths.gate_order import STRENGTH, Gate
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
    ways: tuple[Way, ...]
    """The weakest first, and then the most used."""
    agents: tuple[str, ...]
    """All that are on its ways. To accept it by its sink, each must be accepted."""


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
    groups: dict[tuple[str, str, str], list[Way]] = defaultdict(list)
    for pair in weak:
        path = pair.path
        kind, source, sink = kind_of(path), path.source, path.sink
        for agent, gate in case.weak_ways.doers(path):
            way = Way(pair, gate, case.recorded_use.of(source, sink, agent))
            groups[kind, sink, agent].append(way)
    spots = (_spot(case, agent, ways) for (_, _, agent), ways in groups.items())
    return sorted(spots, key=lambda each: each.path.rank())


def _spot(case: Case, agent: str, ways: list[Way]) -> WeakSpot:
    ways.sort(key=lambda way: (STRENGTH[way.gate], way.seen.rank()))
    first, paths = ways[0], [way.path for way in ways]
    path = case.weak_ways.through(first.path, agent, first.gate, first.seen)
    agents = case.weak_ways.leading_to(paths, agent)
    # The sources are not in the id, so that it stays the same when another is added.
    stakes = [path.gate, path.severity, path.tier, sorted({p.start.written_by for p in paths})]
    subject = (
        *(path.sink, agent, json.dumps(stakes)),
        *sorted({name for each in paths for name in each.can_leave}),
        *case.weak_ways.last_calls(paths, agent),
        *agents,
    )
    finding = replace(weak_path(case, path, ()), check=kind_of(first.path), subject=subject)
    return WeakSpot(finding, agent, path, tuple(ways), agents)
