"""A session may be in two formats, such as a transcript and the audit log.

A call that both have counts once. It is taken from the fuller format, which was read first, and
gains what only its twin knows. Either record may begin late or end early.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from itertools import groupby, islice
from typing import NamedTuple

import polars as pl

# What identifies a call across formats: the start of its main argument. Formats spell the other
# arguments differently, and the audit log cuts long ones.
GIST = pl.coalesce(
    pl.col("args").str.json_path_match(f"$.{name}") for name in ("command", "filePath", "url")
).str.head(200)
GAINED = ("recorded_provenance", "recorded_effect", "recorded_rule", "label", "agent")
# Microseconds. Clocks differ, and one format notes when a call began, another when it ended.
_FURTHEST_APART = 10 * 60 * 1_000_000
_COMPARED = 1000


class _Call(NamedTuple):
    row: int
    rank: int
    id: str | None
    tool: str
    gist: int | None
    time: int | None
    copied: bool


def join_twins(calls: pl.DataFrame) -> pl.DataFrame:
    """Each call once, with `follows` to order it by where there are no times.

    `calls` are in the order read. `rank` tells their formats, and `gist` is a hash of GIST.
    """
    sessions = (
        calls.with_row_index()
        .group_by("session")
        .agg("index", "rank", "id", "engine_tool", "gist", pl.col("time").to_physical(), "copied")
        .filter(pl.col("rank").list.n_unique() > 1)
    )
    pairs = [
        pair for _, *columns in sessions.iter_rows() for pair in _twins(list(map(_Call, *columns)))
    ]
    # Once merged, a call's agent is the one whose scope the live engine used.
    by_engine = pl.col("recorded_effect").is_not_null() & pl.col("harness").is_null()
    live = pl.col("agent").filter(by_engine).first().over("session")
    calls = calls.with_columns(
        agent=pl.coalesce(pl.when(pl.col("harness").is_not_null()).then(live), "agent")
    )
    twins = pl.DataFrame(pairs, {"twin": pl.UInt32, "index": pl.UInt32}, orient="row")
    known = (
        twins.with_columns(calls.select(GAINED)[twins["twin"]])
        .group_by("index")
        .agg(pl.col(GAINED).drop_nulls().first())
    )
    twin, record = pl.col("twin"), ("session", "rank")
    # A call that only the later record has follows the last one that both have, or comes first.
    first_or_last = pl.when(twin.is_not_null().any().over(record)).then(-1).otherwise("index")
    return (
        calls.with_row_index()
        .update(known, on="index")
        .join(twins.select(index="twin", twin="index"), "index", "left", maintain_order="left")
        .with_columns(follows=twin.forward_fill().over(record).fill_null(first_or_last))
        .filter(twin.is_null())
    )


def _twins(session: list[_Call]) -> Iterator[tuple[int, int]]:
    """The row of each call that an earlier format has too, and the row there."""
    kept: list[_Call] = []
    for _, calls in groupby(session, key=lambda call: call.rank):
        earlier = _Unmatched(kept)
        for call in calls:
            if twin := earlier.take(call):
                yield call.row, twin.row
            else:
                kept.append(call)


class _Unmatched:
    def __init__(self, calls: list[_Call]) -> None:
        self._has_ids = any(call.id for call in calls)
        self._taken: set[_Call] = set()
        self._by_key: defaultdict[Hashable, deque[_Call]] = defaultdict(deque)
        for call in calls:
            self._by_key[call.id].append(call)
            # Copied history was made in another session, so only an id can show it to be the same.
            if not call.copied:
                self._by_key[call.tool, call.gist].append(call)
                self._by_key[(call.tool,)].append(call)

    def take(self, call: _Call) -> _Call | None:
        if call.id and self._has_ids:
            twin = self._nearest(call.id, None)
        elif call.gist is None:
            twin = self._nearest((call.tool,), call.time)
        else:
            twin = self._nearest((call.tool, call.gist), call.time)
            twin = twin or self._nearest((call.tool, None), call.time)
        if twin:
            self._taken.add(twin)
        return twin

    def _nearest(self, key: Hashable, time: int | None) -> _Call | None:
        """The unmatched call with this key that is closest in time. Without times, the first."""

        def after(call: _Call) -> int:
            return 0 if time is None or call.time is None else call.time - time

        waiting = self._by_key[key]
        while waiting and (waiting[0] in self._taken or after(waiting[0]) < -_FURTHEST_APART):
            waiting.popleft()
        nearest = None
        for call in islice(waiting, _COMPARED):
            if call in self._taken:
                continue
            if abs(after(call)) < (abs(after(nearest)) if nearest else _FURTHEST_APART):
                nearest = call
            if after(call) >= 0:
                break
        return nearest
