"""Putting batches together: each call once, each session in order, its turns numbered.

Everything here looks at one session at a time, so it works on any partition of whole sessions.
"""

import polars as pl

from threatmodel.traces.table import SCHEMA
from threatmodel.traces.twins import GAINED, GIST, join_twins


def ranked(batch: pl.DataFrame, rank: int, formats: int) -> pl.DataFrame:
    """A batch of the format that is read as number `rank`, ready to be matched with the others."""
    gist = pl.when(GIST.is_not_null()).then(GIST.hash()) if formats > 1 else pl.lit(None)
    return batch.with_columns(rank=pl.lit(rank, pl.UInt8), gist=gist)


def assemble(calls: pl.DataFrame) -> pl.DataFrame:
    """The table of calls, from batches in the order read, with the columns of `ranked`."""
    # Whole-frame operations would copy every batch's arguments into one block.
    columns = {column.name: column for column in _join_files(calls)}
    del columns["rank"], columns["gist"]
    columns["turn"] = _turn_numbers(pl.DataFrame([columns["session"], columns["turn"]]))
    return pl.DataFrame(columns)


def _join_files(calls: pl.DataFrame) -> pl.DataFrame:
    """Merge the sessions that are spread over files. They keep the rows that they occupy."""
    if calls["file"].n_unique() == 1:
        return calls
    is_spread = calls.select(pl.col("file").n_unique().over("session") > 1).to_series()
    if not is_spread.any():
        return calls
    rows = calls.with_row_index("row")
    spread = _once(rows.filter(is_spread)).with_columns(follows="row")
    if spread["rank"].n_unique() > 1:
        spread = join_twins(spread)
        calls = rows.update(spread.select("row", *GAINED), on="row").drop("row")
    # Within a file the order of lines holds even where the clock ran backwards.
    reached = pl.col("time").cum_max().forward_fill().backward_fill().over("session", "file")
    spread = spread.select("row", "session", "follows", reached=reached).with_columns(
        reached=pl.when(~pl.col("reached").is_null().any().over("session")).then("reached")
    )
    moved = pl.DataFrame(
        {
            "row": spread.sort("session", "reached", "follows", "row")["row"],
            "slot": spread.sort("session", "row")["row"],
        }
    )
    still = rows.filter(~is_spread).select("row", slot="row")
    order = pl.concat([still, moved]).sort("slot")["row"]
    # Only one of a session's files may know its parent, or where it ran.
    known = pl.col("parent_session", "project", "service")
    calls = calls.with_columns(known.fill_null(known.drop_nulls().first().over("session")))
    unchanged = len(order) == calls.height and order.is_sorted()
    return calls if unchanged else calls[order]


def _once(calls: pl.DataFrame) -> pl.DataFrame:
    """Drop a call that an earlier file also has. With neither id nor time, that is unknowable."""
    same = ["session", "id", "time", "tool", "args", "rank"]
    known = pl.col("id").is_not_null() | pl.col("time").is_not_null()
    nth = pl.int_range(pl.len()).over(*same, "file")
    return calls.with_columns(nth=nth).filter(~known | pl.struct(*same, "nth").is_first_distinct())


def _turn_numbers(calls: pl.DataFrame) -> pl.Series:
    """Only neighbours share a turn, so numbering that starts again hides no taint."""
    turn = pl.col("turn")
    is_new = (turn != turn.shift()).fill_null(True)
    if calls["turn"].null_count() == calls.height:
        is_new = turn.is_null()
    return calls.select(is_new.cum_sum().over("session").cast(SCHEMA["turn"])).to_series()
