"""The pairs as columns of numbers, so that a view can count and pick with no pass over them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from threatmodel.paths.gate_order import NEEDS, STRENGTH
from threatmodel.workspace.departments.model import Sink, Source

Numbers = NDArray[np.intp]
Mask = NDArray[np.bool_]
_End = TypeVar("_End", Source, Sink)


@dataclass(frozen=True, eq=False)
class Columns:
    """Each array has an entry for each pair, in the order of the pairs."""

    sources: tuple[Source, ...]
    source: Numbers
    """Places in `sources`."""
    sinks: tuple[Sink, ...]
    sink: Numbers
    gate: Numbers
    """As in `STRENGTH`."""
    gate_now: Numbers

    @classmethod
    def of(cls, pairs: Sequence[Any]) -> Self:
        def column(name: str) -> list[Any]:
            return list(map(attrgetter(name), pairs))

        gates = (_numbers(map(STRENGTH.__getitem__, column(name))) for name in ("gate", "gate_now"))
        return cls(*_numbered(column("start")), *_numbered(column("end")), *gates)

    @cached_property
    def is_open(self) -> Mask:
        return self.gate < STRENGTH["ask"]

    @cached_property
    def is_open_now(self) -> Mask:
        return self.gate_now < STRENGTH["ask"]

    @cached_property
    def meets_tier(self) -> Mask:
        return self.gate >= _numbers(STRENGTH[NEEDS[each.tier]] for each in self.sinks)[self.sink]

    @cached_property
    def source_numbers(self) -> dict[str, int]:
        return {each.name: number for number, each in enumerate(self.sources)}

    @cached_property
    def sink_numbers(self) -> dict[str, int]:
        return {each.name: number for number, each in enumerate(self.sinks)}


def _numbers(values: Iterable[int]) -> Numbers:
    return np.fromiter(values, np.intp)


def _numbered(ends: list[_End]) -> tuple[tuple[_End, ...], Numbers]:
    names = list(map(attrgetter("name"), ends))
    distinct = dict(zip(names, ends, strict=True))
    places = {name: number for number, name in enumerate(distinct)}
    return tuple(distinct.values()), _numbers(map(places.__getitem__, names))
