"""How the paths differ from those before an edit."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from threatmodel.core.words import counted, listed
from threatmodel.paths.columns import Columns, Numbers, numbers
from threatmodel.paths.model import Path, Paths

Direction = Literal["weaker", "new", "stronger", "gone"]
DIRECTIONS: tuple[Direction, ...] = ("weaker", "new", "stronger", "gone")
"""The most worrying first."""


@dataclass(frozen=True)
class Change:
    direction: Direction
    before: Path | None
    shown: Path
    """The path as it is now, or as it last was if it is gone."""


class Changes:
    """The pairs whose gates differ, the most worrying first. Rows are places in `Paths.pairs`."""

    def __init__(self, before: Paths, after: Paths) -> None:
        self._before, self._after = before, after
        old, new = before.columns, after.columns
        was = _rows_in(old, new)
        kept = np.flatnonzero(was >= 0)
        rise = np.array([new.gate, new.gate_now])[:, kept]
        rise -= np.array([old.gate, old.gate_now])[:, was[kept]]
        weaker = (rise < 0).any(axis=0)
        gone = np.ones(len(before), np.bool_)
        gone[was[kept]] = False
        groups = [kept[weaker], np.flatnonzero(was < 0), kept[rise.any(axis=0) & ~weaker]]
        self._counts = [*map(len, groups), int(gone.sum())]
        self._direction = np.repeat(range(len(DIRECTIONS)), self._counts)
        self.rows = np.concatenate(groups)
        """In `after`, for all but the last changes, which are the paths that are gone."""
        self._old_rows = np.concatenate([was[self.rows], np.flatnonzero(gone)])
        self.rows_before: Numbers = self._old_rows[self._old_rows >= 0]
        self.open = int(new.is_open[self.rows].sum() + old.is_open[gone].sum())

    def __len__(self) -> int:
        return len(self._direction)

    def at(self, position: int) -> tuple[Path, Change]:
        """A path as it is now, or as it last was if it is gone, and how it has changed."""
        direction, was = DIRECTIONS[self._direction[position]], self._old_rows[position]
        before = self._before.pairs[was] if was >= 0 else None
        shown = before if before and direction == "gone" else self._after.pairs[self.rows[position]]
        return shown, Change(direction, before, shown)

    def of_row(self, row: int) -> Change | None:
        """The change to a path that there is now."""
        return next((self.at(int(each))[1] for each in np.flatnonzero(self.rows == row)), None)

    @property
    def summary(self) -> str:
        if not self:
            return "No path's gate has changed."
        counts = zip(self._counts, DIRECTIONS, strict=True)
        parts = listed(f"{count:,} {direction}" for count, direction in counts if count)
        return f"{counted(len(self), 'path')} changed: {parts}."


def _rows_in(old: Columns, new: Columns) -> Numbers:
    """For each pair of `new`, the row of `old` with the same ends, or -1."""
    source = numbers(old.source_numbers.get(each.name, -1) for each in new.sources)
    sink = numbers(old.sink_numbers.get(each.name, -1) for each in new.sinks)
    return np.asarray(old.rows_of(source[new.source], sink[new.sink]), np.intp)
