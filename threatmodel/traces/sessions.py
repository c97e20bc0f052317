"""Putting batches together: each call once, each session in order, its turns numbered.

Everything here looks at one session at a time, so it works on any partition of whole sessions.
"""

import polars as pl

from threatmodel.policy.languages.engine.names import engine_arguments
from threatmodel.traces.stored import PARTITION_CALLS
from threatmodel.traces.table import SCHEMA
from threatmodel.traces.twins import GAINED, GIST, join_twins

_SAME = ("session", "id", "time", "tool", "args", "rank")
_OF_THE_SESSION = ("parent_session", "project", "service", "home")


def ranked(batch: pl.DataFrame, rank: int, formats: int) -> pl.DataFrame:
    """A batch of the format that is read as number `rank`, ready to be matched with the others."""
    batch = batch.with_columns(rank=pl.lit(rank, pl.UInt8))
    return batch if formats > 1 else batch.with_columns(gist=None)


def with_gist(calls: pl.DataFrame) -> pl.DataFrame:
    """Adds what tells a call across formats. That is slow, so it waits until it is needed."""
    if "gist" in calls.columns:
        return calls
    # Two formats may name one call's arguments differently, so compare them translated.
    hashed = pl.when(GIST.is_not_null()).then(GIST.hash())
    return calls.with_columns(gist=engine_arguments(calls).to_frame().select(hashed).to_series())


def assemble(batches: list[pl.DataFrame]) -> pl.DataFrame:
    """The table of calls, from batches in the order read, with the columns of `ranked`.

    The list is emptied, so that what is replaced can leave memory.
    """
    calls = pl.concat(batches, rechunk=False)
    batches.clear()
    if calls["file"].n_unique() > 1 and (is_spread := _is_spread(calls)).any():
        calls, order = _join_files(calls, is_spread)
        if len(order) < calls.height or not order.is_sorted():
            calls = take_rows(calls, order)
    # Whole-frame operations would copy every batch's arguments into one block.
    columns = {column.name: column for column in calls if column.name not in ("rank", "gist")}
    columns["turn"] = _turn_numbers(pl.DataFrame([columns["session"], columns["turn"]]))
    return pl.DataFrame(columns)


def take_rows(calls: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    """Empties `calls` a column at a time, so that the table is never in memory twice."""
    columns = (calls.drop_in_place(name) for name in calls.columns)
    return pl.DataFrame(
        [column.gather(rows) if column.count() else column.clear(len(rows)) for column in columns]
    )


def _is_spread(calls: pl.DataFrame) -> pl.Series:
    """The calls of the sessions that are in several files."""
    places = calls.lazy().select("session", "file").unique().collect(engine="streaming")["session"]
    return calls["session"].is_in(places.filter(places.is_duplicated()).implode())


def _join_files(calls: pl.DataFrame, is_spread: pl.Series) -> tuple[pl.DataFrame, pl.Series]:
    """The calls with all that their files know, and the rows to keep, in their new order."""
    kept = is_spread.clone().scatter(_repeats(calls, is_spread), False)
    if calls["rank"].filter(kept).n_unique() > 1:
        rows = calls.with_row_index("row")
        spread = join_twins(with_gist(rows.filter(kept)))
        calls = rows.update(spread.select("row", *GAINED), on="row").drop("row")
    else:
        spread = pl.DataFrame([calls[name].filter(kept) for name in ("session", "file", "time")])
        spread = spread.with_columns(row=kept.arg_true()).with_columns(follows="row")
    # A session's calls are reordered among the positions that they already have.
    order = pl.int_range(calls.height, dtype=pl.UInt32, eager=True).set(is_spread, None)
    order = order.scatter(*_moves(spread)).drop_nulls()
    # Only one of a session's files may know its parent, or where it ran.
    known = pl.col([name for name in _OF_THE_SESSION if calls[name].count()])
    filled = calls.select(known.fill_null(known.drop_nulls().first().over("session")))
    return calls.with_columns(*filled), order


def _moves(spread: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """Each session's rows as they lie, and in the order that they belong in."""
    # Within a file the order of lines holds even where the clock ran backwards.
    reached = pl.col("time").cum_max().forward_fill().backward_fill().over("session", "file")
    spread = (
        spread.select("row", "follows", "file", "time", pl.col("session").cast(pl.Categorical))
        .select("row", "follows", pl.col("session").to_physical(), reached=reached)
        .with_columns(pl.when(~pl.col("reached").is_null().any().over("session")).then("reached"))
    )
    slots = spread.select(pl.col("row").sort_by("session", "row"))
    rows = spread.select(pl.col("row").sort_by("session", "reached", "follows", "row"))
    return slots.to_series(), rows.to_series()


def _repeats(calls: pl.DataFrame, among: pl.Series) -> pl.Series:
    """The rows that an earlier file also has. With neither id nor time, that is unknowable."""
    known = among & (calls["id"].is_not_null() | calls["time"].is_not_null())
    # Only calls with equal hashes are compared in full, and those a part at a time.
    hashes = (calls["id"].hash(1) ^ calls["time"].hash(2) ^ calls["args"].hash(3)).rechunk()
    ordered = hashes.filter(known).sort()
    alike = (known & hashes.is_in(ordered.filter(ordered == ordered.shift()).implode())).arg_true()
    part = hashes.gather(alike) % (len(alike) // PARTITION_CALLS + 1)
    found = [alike.clear()]
    for rows in pl.DataFrame({"row": alike, "part": part}).partition_by("part"):
        some = rows.hstack([calls[name].gather(rows["row"]) for name in (*_SAME, "file")])
        some = some.with_columns(nth=pl.int_range(pl.len()).over(*_SAME, "file"))
        found.append(some.filter(~pl.struct(*_SAME, "nth").is_first_distinct())["row"])
    return pl.concat(found)


def _turn_numbers(calls: pl.DataFrame) -> pl.Series:
    """Only neighbouring calls share a turn, so a turn number that is used again hides no taint."""
    turn = pl.col("turn")
    is_new = (turn != turn.shift()).fill_null(True)
    if calls["turn"].null_count() == calls.height:
        is_new = turn.is_null()
    return calls.select(is_new.cum_sum().over("session").cast(SCHEMA["turn"])).to_series()
