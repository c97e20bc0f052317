"""The weak paths as people are told of them: one finding for each sink and agent."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from threatmodel.core.findings import Finding
from threatmodel.paths.gate_order import STRENGTH, Gate
from threatmodel.paths.model import Path
from threatmodel.paths.seen import Seen
from threatmodel.verdict.case import Case
from threatmodel.verdict.protection import weak_path


class Way(NamedTuple):
    """One source of a weak spot."""

    finding: Finding
    """About the source and the sink, by whichever agent. The exports list these."""
    path: Path
    gate: Gate
    """By way of the spot's own agent."""
    seen: Seen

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


def weak_spots(case: Case, weak: Iterable[tuple[Finding, Path]]) -> list[WeakSpot]:
    groups: dict[tuple[str, str, str], list[Way]] = defaultdict(list)
    for finding, path in weak:
        for agent, gate in case.weak_ways.doers(path):
            seen = case.recorded_use.of(path.source, path.sink, agent)
            groups[finding.check, path.sink, agent].append(Way(finding, path, gate, seen))
    spots = (_spot(case, agent, ways) for (_, _, agent), ways in groups.items())
    return sorted(spots, key=lambda each: each.path.rank())


def _spot(case: Case, agent: str, ways: list[Way]) -> WeakSpot:
    ways.sort(key=lambda way: (STRENGTH[way.gate], way.seen.rank()))
    first, paths = ways[0], [way.path for way in ways]
    path = replace(case.weak_ways.through(first.path, agent, first.gate), seen=first.seen)
    agents = case.weak_ways.leading_to(paths, agent)
    # The sources are not in the id, so that it stays the same when another is added.
    stakes = [path.gate, path.severity, path.tier, sorted({p.start.written_by for p in paths})]
    subject = (
        *(path.sink, agent, json.dumps(stakes)),
        *sorted({name for each in paths for name in each.can_leave}),
        *case.weak_ways.last_calls(paths, agent),
        *agents,
    )
    finding = replace(weak_path(case, path, ()), check=first.finding.check, subject=subject)
    return WeakSpot(finding, agent, path, tuple(ways), agents)
