"""The arguments of calls, wherever they are: in the table, or on disk for very large traces."""

import io
import tempfile
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from threatmodel.core.files import room_on_disk
from threatmodel.policy.languages.engine.names import engine_arguments
from threatmodel.traces.table import Traces

PARTITION_CALLS = 250_000

_Span = tuple[int, int]
"""Where a part starts in the file, and its size in bytes."""


class Store:
    """The arguments of calls in a temporary file, numbered in the order added.

    Only its owner can read the file. It has no name on POSIX and is deleted on close on Windows,
    so the system removes it however the process ends.
    """

    def __init__(self) -> None:
        self.bounds = [0]
        """The number of each part's first text, and last the count of all."""
        self._recorded: list[_Span] = []
        self._translated: dict[int, _Span] = {}
        self._lock = threading.RLock()
        self._file = tempfile.TemporaryFile(prefix="threatmodel-")  # noqa: SIM115 - it outlives this
        weakref.finalize(self, self._file.close)

    def add(self, calls: pl.DataFrame) -> None:
        columns = ["args"]
        if needed := calls["native_args"].any():
            columns += ["native_args", "harness", "tool"]
        span = self._write(calls.select(columns).cast({pl.Categorical: pl.String}))
        if not needed:
            self._translated[len(self._recorded)] = span
        self._recorded.append(span)
        self.bounds.append(self.bounds[-1] + calls.height)

    def part(self, number: int, recorded: bool) -> pl.Series:
        """A part is translated when the rules first need it, and that is kept in the file too."""
        with self._lock:
            if recorded or number in self._translated:
                return self._read((self._recorded if recorded else self._translated)[number])[
                    "args"
                ]
            texts = engine_arguments(self._read(self._recorded[number]))
            self._translated[number] = self._write(texts.to_frame())
            return texts

    def _write(self, part: pl.DataFrame) -> _Span:
        packed = io.BytesIO()
        part.write_ipc(packed, compression="lz4")
        with room_on_disk():
            span = self._file.seek(0, io.SEEK_END), self._file.write(packed.getbuffer())
            self._file.flush()
        return span

    def _read(self, span: _Span) -> pl.DataFrame:
        start, size = span
        self._file.seek(start)
        return pl.read_ipc(self._file.read(size))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StoredTraces(Traces):
    """In place of `args`, `calls` has `stored`: the text's number in the store, null if none."""

    store: Store


def lacks_arguments(traces: Traces) -> pl.Series:
    return traces.calls["stored" if isinstance(traces, StoredTraces) else "args"].is_null()


def arguments(traces: Traces, rows: list[int] | pl.Series, recorded: bool = False) -> pl.Series:
    """The JSON text of these rows' arguments as the rules see them, or else as `recorded`.

    Null where the trace has none.
    """
    if not isinstance(traces, StoredTraces):
        return (traces.calls["args"] if recorded else traces.engine_args).gather(rows)
    numbers = traces.calls["stored"].gather(rows)
    # Going through lists lets go of each part, which a gathered column would keep alive.
    found: list[str | None] = [None] * len(numbers)
    for places, texts in _by_part(traces.store, numbers, recorded):
        for place, text in zip(places.to_list(), texts.to_list(), strict=True):
            found[place] = text
    return pl.Series("args", found, pl.String)


def slices(traces: Traces) -> Iterator[pl.DataFrame]:
    """Every call once, with its `row` and the `args` that the rules see, in parts of any order."""
    calls = traces.calls.with_row_index("row")
    if not isinstance(traces, StoredTraces):
        yield from calls.with_columns(traces.engine_args).iter_slices(PARTITION_CALLS)
        return
    for rows, texts in _by_part(traces.store, calls["stored"]):
        yield calls[rows].drop("stored").with_columns(args=texts)
    for missing in lacks_arguments(traces).arg_true().to_frame().iter_slices(PARTITION_CALLS):
        yield calls[missing.to_series()].drop("stored").with_columns(args=pl.lit(None, pl.String))


def _by_part(
    store: Store, numbers: pl.Series, recorded: bool = False
) -> Iterator[tuple[pl.Series, pl.Series]]:
    """Places in `numbers` with their texts, reading each part that is needed once."""
    places = numbers.arg_sort(nulls_last=True).head(numbers.count())
    ordered = numbers.gather(places).to_numpy()
    cuts = np.searchsorted(ordered, np.array(store.bounds, ordered.dtype)).tolist()
    for part, first in enumerate(store.bounds[:-1]):
        start, end = cuts[part : part + 2]
        if start < end:
            yield places[start:end], store.part(part, recorded).gather(ordered[start:end] - first)
