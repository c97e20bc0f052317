"""The pairs as columns of numbers, so that a view can count and pick with no pass over them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, Generic, Self, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from threatmodel.paths.gate_order import GATES, NEEDS, STRENGTH
from threatmodel.workspace.departments.model import Sink, Source

Numbers = NDArray[np.intp]
Mask = NDArray[np.bool_]
_End = TypeVar("_End", Source, Sink)
_Path = TypeVar("_Path")


@dataclass(frozen=True, eq=False)
class Columns:
    """Each array has an entry for each pair. A row is a pair's place in their order."""

    sources: tuple[Source, ...]
    source: Numbers
    """Places in `sources`."""
    sinks: tuple[Sink, ...]
    sink: Numbers
    gate: Numbers
    """As in `STRENGTH`."""
    find_gate_now: Callable[[], Numbers]

    @classmethod
    def of(cls, pairs: Sequence[Any]) -> Self:
        return cls(
            *_numbered([path.start for path in pairs]),
            *_numbered([path.end for path in pairs]),
            numbers(STRENGTH[path.gate] for path in pairs),
            lambda: numbers(STRENGTH[path.gate_now] for path in pairs),
        )

    def only(self, rows: Numbers) -> Self:
        taken: dict[str, Any] = {n: getattr(self, n)[rows] for n in ("source", "sink", "gate")}
        return replace(self, **taken, find_gate_now=lambda: self.gate_now[rows])

    def rows_of(self, source: Any, sink: Any) -> Any:
        """From places in `sources` and `sinks`. -1 stands for none, here and in the answer."""
        return self._rows[source, sink]

    def kinds(self, *more: Numbers | Mask) -> list[Numbers]:
        """The rows that are alike in sink, gate and these small numbers, by their first row."""
        kind = np.ravel_multi_index(
            (self.sink, self.gate, *more), [len(self.sinks) + 1, *[len(GATES)] * (len(more) + 1)]
        )
        return grouped(np.asarray(kind))

    def among(self, sources_to: Callable[[str], int], bits: Mapping[str, int]) -> Mask:
        """The pairs whose source is in the set for their sink. `bits` has each source's place."""
        found = unpacked((sources_to(sink.name) for sink in self.sinks), len(bits))
        return found[self.sink, self.bit_of_source(bits)]

    def as_sets(self, bits: Mapping[str, int]) -> dict[str, int]:
        """For each sink that some pair has, the set of its sources."""
        table = np.zeros((len(self.sinks), len(bits)), np.bool_)
        table[self.sink, self.bit_of_source(bits)] = True
        lines = zip(self.sinks, np.packbits(table, axis=1, bitorder="little"), strict=True)
        return {sink.name: own for sink, line in lines if (own := int.from_bytes(line, "little"))}

    def bit_of_source(self, bits: Mapping[str, int]) -> Numbers:
        return numbers(bits[each.name] for each in self.sources)[self.source]

    @cached_property
    def starts(self) -> list[Source]:
        """Those of `sources` that some pair has."""
        return [self.sources[at] for at in np.flatnonzero(np.bincount(self.source))]

    @cached_property
    def ends(self) -> list[Sink]:
        """Those of `sinks` that some pair has, in the order of the pairs."""
        return [self.sinks[at] for at in dict.fromkeys(self.sink.tolist())]

    @cached_property
    def gate_now(self) -> Numbers:
        return self.find_gate_now()

    @cached_property
    def is_open(self) -> Mask:
        return self.gate < STRENGTH["ask"]

    @cached_property
    def is_open_now(self) -> Mask:
        return self.gate_now < STRENGTH["ask"]

    @cached_property
    def meets_tier(self) -> Mask:
        return self.gate >= self.needed

    @cached_property
    def meets_tier_now(self) -> Mask:
        return self.gate_now >= self.needed

    @cached_property
    def needed(self) -> Numbers:
        """The strength that the sink's tier requires."""
        return numbers(STRENGTH[NEEDS[each.tier]] for each in self.sinks)[self.sink]

    @cached_property
    def source_numbers(self) -> dict[str, int]:
        return {each.name: number for number, each in enumerate(self.sources)}

    @cached_property
    def sink_numbers(self) -> dict[str, int]:
        return {each.name: number for number, each in enumerate(self.sinks)}

    @cached_property
    def _rows(self) -> NDArray[np.int32]:
        rows = np.full((len(self.sources) + 1, len(self.sinks) + 1), -1, np.int32)
        rows[self.source, self.sink] = np.arange(len(self.source))
        return rows


class Listed(Sequence[_Path], Generic[_Path]):
    """The paths of some columns. Each is made once, when it is first asked for."""

    def __init__(
        self,
        columns: Columns,
        make: Callable[[int], _Path],
        each_of: Callable[[Columns], Iterator[_Path]] | None = None,
    ) -> None:
        """`each_of` makes the paths of any of its rows, and keeps nothing about them."""
        self.columns, self._make, self._rows = columns, cache(make), range(len(columns.gate))
        self._each_of = each_of

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[_Path]:
        return map(self._make, self._rows)

    def only(self, rows: Numbers) -> "Listed[_Path]":
        make, places = self._make, rows.data
        return Listed(self.columns.only(rows), lambda at: make(places[at]), self._each_of)

    def in_passing(self) -> Iterator[_Path]:
        """Each path, with none of them kept."""
        return self._each_of(self.columns) if self._each_of else iter(self)

    @overload
    def __getitem__(self, at: int) -> _Path: ...
    @overload
    def __getitem__(self, at: slice) -> tuple[_Path, ...]: ...
    def __getitem__(self, at: int | slice) -> _Path | tuple[_Path, ...]:
        if isinstance(at, slice):
            return tuple(map(self._make, self._rows[at]))
        return self._make(self._rows[at])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Listed | tuple) and tuple(self) == tuple(other)

    def __repr__(self) -> str:
        return repr(tuple(self))


def numbers(values: Iterable[int]) -> Numbers:
    return np.fromiter(values, np.intp)


def grouped(keys: Numbers) -> list[Numbers]:
    """The places of each key, in the order in which the keys first come."""
    order = np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")
    ends = [0, *(np.flatnonzero(np.diff(keys[order])) + 1).tolist(), len(keys)]
    groups = (order[start:end] for start, end in pairwise(ends) if start < end)
    return sorted(groups, key=lambda rows: rows[0])


def unpacked(sets: Iterable[int], width: int) -> Mask:
    """A line for each set, and a column for each bit."""
    lines = [each.to_bytes(width // 8 + 1, "little") for each in sets]
    packed = np.frombuffer(b"".join(lines), np.uint8).reshape(len(lines), width // 8 + 1)
    return np.unpackbits(packed, axis=1, count=width, bitorder="little").view(np.bool_)


def _numbered(ends: list[_End]) -> tuple[tuple[_End, ...], Numbers]:
    distinct = {end.name: end for end in ends}
    places = {name: number for number, name in enumerate(distinct)}
    return tuple(distinct.values()), numbers(places[end.name] for end in ends)
