"""From batches to the table of calls, with the arguments on disk if memory would not hold them."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import polars as pl

from threatmodel.core.progress import progress
from threatmodel.traces.sessions import assemble, take_rows, with_gist
from threatmodel.traces.stored import Store
from threatmodel.traces.table import SCHEMA

MAX_CALLS_IN_MEMORY = 1_500_000
MAX_ARGUMENT_BYTES_IN_MEMORY = 300 * 1024 * 1024

# Each stored part is decided by itself, so with larger parts fewer commands are parsed twice.
_PART_CALLS = 500_000
_PART_BYTES = 128 * 1024 * 1024
_SESSION_GROUPS = 16
_REPEATED = ("session", "agent", "parent_session", "tool", "engine_tool")


def gather(batches: Iterable[pl.DataFrame]) -> tuple[pl.DataFrame, Store | None]:
    """The calls, and the store of their arguments if they were too large to keep."""
    with progress("Reading calls") as advance:
        pieces = _pieces(batches, advance)
        held, is_full = _take(pieces, MAX_CALLS_IN_MEMORY, MAX_ARGUMENT_BYTES_IN_MEMORY)
        if not held:
            return pl.DataFrame(schema=SCHEMA), None
        if not is_full:
            return assemble(held), None
        # Popping lets go of each piece once it is stored.
        held.reverse()
        pieces = chain((held.pop() for _ in range(len(held))), pieces)
        spilled = _Spilled()
        while partition := _take(pieces, _PART_CALLS, _PART_BYTES)[0]:
            spilled.add(pl.concat(partition, rechunk=False))
    return spilled.table(), spilled.store


def _pieces(
    batches: Iterable[pl.DataFrame], advance: Callable[[int], None]
) -> Iterator[pl.DataFrame]:
    for batch in batches:
        yield from batch.iter_slices(_PART_CALLS)
        advance(batch.height)


def _take(pieces: Iterator[pl.DataFrame], calls: int, size: int) -> tuple[list[pl.DataFrame], bool]:
    """Take pieces up to this many calls or bytes of arguments. Also says if a limit was met."""
    taken = []
    for piece in pieces:
        taken.append(piece)
        calls -= piece.height
        size -= int(piece["args"].str.len_bytes().cast(pl.Int64).sum())
        if calls <= 0 or size <= 0:
            return taken, True
    return taken, False


class _Spilled:
    """Arguments in a store, and the other columns in groups of whole sessions."""

    def __init__(self) -> None:
        self.store = Store()
        self._groups: list[list[pl.DataFrame]] = [[] for _ in range(_SESSION_GROUPS)]

    def add(self, calls: pl.DataFrame) -> None:
        first = self.store.bounds[-1]
        self.store.add(calls)
        # Arguments and turns are only compared from here on, and a hash is enough for that.
        slim = with_gist(calls).with_row_index("stored", first)
        slim = slim.with_columns(
            *(_hashed(name) for name in ("args", "turn")), *(_shared(name) for name in _REPEATED)
        )
        group = (pl.col("session").hash() % _SESSION_GROUPS).alias("group")
        parts = slim.with_columns(group).partition_by("group", as_dict=True, include_key=False)
        for (number,), part in parts.items():
            self._groups[number].append(_lean(part))

    def table(self) -> pl.DataFrame:
        assembled = []
        while self._groups:
            if parts := self._groups.pop():
                assembled.append(_lean(_assembled(parts)))
        calls = pl.concat(assembled, rechunk=False)
        del assembled
        order = calls.drop_in_place("slot").arg_sort()
        return _lean(calls if order.is_sorted() else take_rows(calls, order))


def _lean(calls: pl.DataFrame) -> pl.DataFrame:
    """The same table in less memory: all-null columns and a repeated `engine_tool` take none."""
    empty = [column.clear(len(column)) for column in calls if column.count() == 0]
    same = calls["engine_tool"].equals(calls["tool"])
    return calls.with_columns(*empty, engine_tool="tool" if same else "engine_tool")


def _assembled(parts: list[pl.DataFrame]) -> pl.DataFrame:
    """One group's calls. `slot` is each one's place in the table once all groups are joined."""
    return (
        assemble(parts)
        .with_columns(
            slot=pl.col("stored").sort().over("session"),
            stored=pl.when(pl.col("args").is_not_null()).then("stored"),
        )
        .drop("args")
    )


def _hashed(name: str) -> pl.Expr:
    return pl.when(pl.col(name).is_not_null()).then(pl.col(name).hash()).alias(name)


def _shared(name: str) -> pl.Expr:
    """The same texts, with one copy of each."""
    return pl.col(name).map_batches(_one_copy, return_dtype=pl.String)


def _one_copy(texts: pl.Series) -> pl.Series:
    distinct = pl.Series(texts.unique().to_list(), dtype=pl.String)
    return texts.replace_strict(distinct, distinct)
