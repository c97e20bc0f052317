"""The arguments of calls, wherever they are: in the table, or on disk for very large traces."""

import io
import tempfile
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from threatmodel.core.errors import InputError
from threatmodel.traces.table import Traces

PARTITION_CALLS = 250_000


class Store:
    """Texts in a temporary file, numbered in the order added.

    Only its owner can read the file. It has no name on POSIX and is deleted on close on Windows,
    so the system removes it however the process ends.
    """

    def __init__(self) -> None:
        self.bounds = [0]
        """The number of each part's first text, and last the count of all."""
        self._offsets = [0]
        self._lock = threading.Lock()
        self._file = tempfile.TemporaryFile(prefix="threatmodel-")  # noqa: SIM115 - it outlives this
        weakref.finalize(self, self._file.close)

    def add(self, texts: pl.Series) -> None:
        packed = io.BytesIO()
        texts.to_frame("args").write_ipc(packed, compression="lz4")
        try:
            self._file.write(packed.getbuffer())
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Traces this large need room in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to use another folder."
            ) from None
        self._offsets.append(self._file.tell())
        self.bounds.append(self.bounds[-1] + len(texts))

    def part(self, number: int) -> pl.Series:
        start, end = self._offsets[number : number + 2]
        with self._lock:
            self._file.seek(start)
            packed = self._file.read(end - start)
        return pl.read_ipc(packed).to_series()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StoredTraces(Traces):
    """In place of `args`, `calls` has `stored`: the text's number in the store, null if none."""

    store: Store


def lacks_arguments(traces: Traces) -> pl.Series:
    return traces.calls["stored" if isinstance(traces, StoredTraces) else "args"].is_null()


def arguments(traces: Traces, rows: list[int] | pl.Series) -> pl.Series:
    """The JSON text of these rows' arguments, or null where none were recorded."""
    if not isinstance(traces, StoredTraces):
        return traces.calls["args"].gather(rows)
    numbers = traces.calls["stored"].gather(rows)
    # Going through lists lets go of each part, which a gathered column would keep alive.
    found: list[str | None] = [None] * len(numbers)
    for places, texts in _by_part(traces.store, numbers):
        for place, text in zip(places.to_list(), texts.to_list(), strict=True):
            found[place] = text
    return pl.Series("args", found, pl.String)


def slices(traces: Traces) -> Iterator[pl.DataFrame]:
    """Every call once, with `args` and its `row`, some at a time. The order is not promised."""
    calls = traces.calls.with_row_index("row")
    if not isinstance(traces, StoredTraces):
        yield from calls.iter_slices(PARTITION_CALLS)
        return
    for rows, texts in _by_part(traces.store, calls["stored"]):
        yield calls[rows].drop("stored").with_columns(args=texts)
    for missing in lacks_arguments(traces).arg_true().to_frame().iter_slices(PARTITION_CALLS):
        yield calls[missing.to_series()].drop("stored").with_columns(args=pl.lit(None, pl.String))


def _by_part(store: Store, numbers: pl.Series) -> Iterator[tuple[pl.Series, pl.Series]]:
    """Places in `numbers` with their texts, reading each part that is needed once."""
    places = numbers.arg_sort(nulls_last=True).head(numbers.count())
    ordered = numbers.gather(places).to_numpy()
    cuts = np.searchsorted(ordered, np.array(store.bounds, ordered.dtype)).tolist()
    for part, first in enumerate(store.bounds[:-1]):
        start, end = cuts[part : part + 2]
        if start < end:
            yield places[start:end], store.part(part).gather(ordered[start:end] - first)
