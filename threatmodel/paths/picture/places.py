"""The sources, tools, agents and sinks that a path runs through."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from threatmodel.paths.columns import Columns, Mask
from threatmodel.paths.model import Paths
from threatmodel.paths.steps import Step


class Place(NamedTuple):
    kind: str
    """`agent`, `tool`, or `data` for a source or a sink, since a store is both."""
    name: str


class Places:
    """Every path's steps, read once, so that a click need not go through them."""

    def __init__(self, paths: Paths) -> None:
        self._columns = paths.columns
        ways = [path.steps for path in paths]
        self._row = np.repeat(np.arange(len(ways), dtype=np.int32), list(map(len, ways)))
        # A large company's paths share a few thousand steps a million times.
        steps = list(chain.from_iterable(ways))
        identities = np.fromiter(map(id, steps), np.uint64)
        _, first, self._step = np.unique(identities, return_index=True, return_inverse=True)
        self._steps: dict[Place, list[int]] = defaultdict(list)
        for number, at in enumerate(first.tolist()):
            for place in _places_of(steps[at]):
                self._steps[place].append(number)

    def __iter__(self) -> Iterator[Place]:
        return iter(self._steps)

    def through(self, places: Iterable[Place], among: Columns) -> Mask:
        """Which paths have any of these places. `among` are all paths, or `only` some of them."""
        wanted = [number for place in places for number in self._steps.get(place, ())]
        found = np.zeros(len(self._columns.gate), np.bool_)
        found[self._row[np.isin(self._step, wanted)]] = True
        return np.asarray(found[self._columns.rows_of(among.source, among.sink)])


def _places_of(step: Step) -> Iterator[Place]:
    for kind, names in (
        ("data", (step.source, step.sink, step.feeds)),
        ("agent", (step.agent, step.child)),
        ("tool", (step.tool, step.engine_tool)),
    ):
        yield from (Place(kind, name) for name in names if name)


def spellings(kind: str, name: str) -> set[str]:
    """What a reader may call a place: its name, with or without its department."""
    return {name} if kind == "agent" else {name, name.partition(".")[2] or name}
