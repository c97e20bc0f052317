"""How the paths differ from those before an edit."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from threatmodel.core.words import counted, listed
from threatmodel.paths.gate_order import STRENGTH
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


Changes = dict[tuple[str, str], Change]
"""By source and sink."""


def changes_between(before: Paths, after: Paths) -> Changes:
    changes = []
    for path in after:
        if (old := before.pair(path.source, path.sink)) is None:
            changes.append(Change("new", None, path))
        elif (old.gate, old.gate_now) != (path.gate, path.gate_now):
            gates = ((path.gate, old.gate), (path.gate_now, old.gate_now))
            weaker = any(STRENGTH[now] < STRENGTH[then] for now, then in gates)
            changes.append(Change("weaker" if weaker else "stronger", old, path))
    changes += [Change("gone", old, old) for old in before if not after.pair(old.source, old.sink)]
    changes.sort(key=lambda change: DIRECTIONS.index(change.direction))
    return {(change.shown.source, change.shown.sink): change for change in changes}


def summary(changes: Changes) -> str:
    if not changes:
        return "No path's gate has changed."
    counts = Counter(change.direction for change in changes.values())
    parts = listed(f"{count:,} {direction}" for direction, count in counts.items())
    return f"{counted(len(changes), 'path')} changed: {parts}."
