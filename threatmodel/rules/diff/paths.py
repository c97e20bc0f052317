"""The paths whose gate a candidate changes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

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
    ends = dict.fromkeys((path.source, path.sink) for path in (*after, *before))
    changes = (PathChange(before.pair(*each), after.pair(*each)) for each in ends)
    return tuple(change for change in changes if change.opened or change.closed)


def _gates(path: Path | None) -> tuple[Gate, Gate]:
    return (path.gate, path.gate_now) if path else ("deny", "deny")
