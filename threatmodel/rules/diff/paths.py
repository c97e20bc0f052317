"""The paths whose gate a candidate changes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from threatmodel.paths.columns import Columns, numbers
from threatmodel.paths.gate_order import STRENGTH, Gate
from threatmodel.paths.model import Path, Paths


@dataclass(frozen=True)
class PathChange:
    """`before` or `after` is None where the source does not reach the sink at all."""

    before: Path | None
    after: Path | None

    @property
    def path(self) -> Path:
        either = self.after or self.before
        assert either
        return either

    @property
    def opened(self) -> bool:
        """Whether it is weaker, with every scope enforced or in today's modes."""
        return any(new < old for old, new in self._strengths())

    @property
    def closed(self) -> bool:
        return not self.opened and any(new > old for old, new in self._strengths())

    def _strengths(self) -> Iterator[tuple[int, int]]:
        for old, new in zip(_gates(self.before), _gates(self.after), strict=True):
            yield STRENGTH[old], STRENGTH[new]

    def to_json(self) -> dict[str, Any]:
        sides = {"before": self.before, "after": self.after}
        return {
            **self.path.to_json("source", "sink", "severity"),
            **{side: path and path.to_json("gate", "gate_now") for side, path in sides.items()},
            **self.path.to_json("sentence"),
        }


def compare_paths(before: Paths, after: Paths) -> tuple[PathChange, ...]:
    """The pairs that are weaker or stronger, the worst first."""
    changed = (after.pairs[row] for row in _differing(after.columns, before.columns))
    changes = [PathChange(before.pair(path.source, path.sink), path) for path in changed]
    gone = (before.pairs[row] for row in _differing(before.columns, after.columns))
    changes += (PathChange(path, None) for path in gone if not after.pair(path.source, path.sink))
    return tuple(changes)


def _differing(own: Columns, other: Columns) -> list[int]:
    """The rows whose gates are not the same in `other`, where a missing pair counts as denied."""
    source = numbers(other.source_numbers.get(each.name, -1) for each in own.sources)
    sink = numbers(other.sink_numbers.get(each.name, -1) for each in own.sinks)
    rows = other.rows_of(source[own.source], sink[own.sink])
    gate, gate_now = (np.append(e, STRENGTH["deny"])[rows] for e in (other.gate, other.gate_now))
    return np.flatnonzero((gate != own.gate) | (gate_now != own.gate_now)).tolist()


def _gates(path: Path | None) -> tuple[Gate, Gate]:
    return (path.gate, path.gate_now) if path else ("deny", "deny")
