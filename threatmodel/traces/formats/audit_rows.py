"""The rows of the engine's audit log as narrow columns, each row once and in order."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, count, islice
from typing import Any

import polars as pl
from msgspec import UNSET

from threatmodel.core.terms import EFFECTS, PROVENANCES
from threatmodel.traces.formats.audit_previews import Previews
from threatmodel.traces.formats.audit_records import CALL_ACTIONS, Details, Row, rows_in
from threatmodel.traces.sessions import take_rows
from threatmodel.traces.source import Source
from threatmodel.traces.times import iso_column
from threatmodel.traces.values import name_of

TIME = pl.col("time").fill_null(0)

_PHASES = ("decision", "before", "after", "permission_asked")
_NO_ARGUMENTS: tuple[object, ...] = (None, "", "{}", "null", {})
_ROWS_AT_ONCE = 5_000


def read_pages(sources: Sequence[Source], previews: Previews) -> pl.DataFrame:
    """The rows of each file in turn, oldest first. `file` is a place in `sources`."""
    found = chain.from_iterable(map(rows_in, sources, count()))
    parts = [_columns([], sources, previews)]
    while some := list(islice(found, _ROWS_AT_ONCE)):
        parts.append(_columns(some, sources, previews))
    number = pl.int_range(pl.len(), dtype=pl.UInt32)
    rows = pl.concat(parts, rechunk=False).with_columns(preview=pl.when("preview").then(number))
    parts.clear()
    # The API lists the newest first, which is all that orders rows of the same instant.
    row = pl.col("row")
    oldest_first = pl.when(TIME.first() >= TIME.last()).then(row.reverse()).otherwise(row)
    order = rows.select("file", "time", row=number).select(oldest_first.over("file"))
    return rows_at(rows, order.to_series())


def merged(rows: pl.DataFrame) -> pl.DataFrame:
    """Every row once, oldest first, however the pages overlap. `rows` is emptied."""
    seq, known_as = pl.col("seq"), pl.col("id")
    keys = rows.select("chain", "seq", "time", "id", "is_call").with_row_index("row")
    numbered = (
        keys.drop_nulls("seq")
        .sort("chain", "seq", "time", maintain_order=True)
        .filter(~_as_before("chain", "seq", "time"))
    )
    others = keys.filter(seq.is_null()).filter(known_as.is_null() | known_as.is_first_distinct())
    shared = numbered.select("chain", "seq", "is_call").filter("is_call")
    # Workers' clocks differ, so order by `seq` whenever every call has its own.
    if others["is_call"].any() or shared.select(_as_before("chain", "seq").any()).item():
        keys_in_order = [TIME, seq.fill_null(0)]
    else:
        keys_in_order = [pl.col("chain"), seq.fill_null(0), TIME]
    order = pl.concat([numbered, others]).select(pl.col("row").sort_by(*keys_in_order, "row"))
    del keys, numbered, others, shared
    rows.drop_in_place("id")
    return rows_at(rows, order.to_series())


def rows_at(rows: pl.DataFrame, order: pl.Series) -> pl.DataFrame:
    """As `take_rows`, with no work for a log that is in order already."""
    return rows if len(order) == rows.height and order.is_sorted() else take_rows(rows, order)


def _as_before(*names: str) -> pl.Expr:
    return pl.all_horizontal(pl.col(name).eq_missing(pl.col(name).shift()) for name in names)


def _columns(
    found: list[tuple[int, int, Row, Details]], sources: Sequence[Source], previews: Previews
) -> pl.DataFrame:
    files, lines, rows, details = zip(*found, strict=True) if found else ((),) * 4
    previews.add(texts := [each.args_preview for each in details])
    written = [None if row.created_at is UNSET else row.created_at for row in rows]
    times = iso_column([each if type(each) is str and each.isascii() else None for each in written])
    if others := times.is_null().arg_true().to_list():
        read = [sources[files[at]].time(written[at], lines[at]) for at in others]
        times = times.scatter(others, pl.Series(read, dtype=pl.Int64))
    names = {
        "id": [row.id for row in rows],
        "chain": [row.company_id for row in rows],
        "seq": [row.seq or own.seq for row, own in zip(rows, details, strict=True)],
        "action": [row.action for row in rows],
        "agent": [row.actor_id if row.entity_id is UNSET else row.entity_id for row in rows],
        "tool": [row.target if row.entity_name is UNSET else row.entity_name for row in rows],
        "session": [each.session_ref for each in details],
        "phase": [each.phase for each in details],
        "effect": [each.effect or each.decision for each in details],
        "decision": [each.decision for each in details],
        "rule": [each.matched_rule for each in details],
        "provenance": [each.provenance for each in details],
    }
    flags = {
        # From the `auditevent` table.
        "of_chain": [row.entity_name is UNSET for row in rows],
        "has_decision": [each.decision is not None for each in details],
        "backend": [each.source == "backend" for each in details],
        "blocked": [each.enforced is True for each in details],
        "failed": [bool(each.error) for each in details],
        "preview": [each is not None for each in texts],
        "blank": [each in _NO_ARGUMENTS for each in texts],
    }
    columns = pl.DataFrame(
        {name: _names(values) for name, values in names.items()}
        | {name: pl.Series(values, dtype=pl.Boolean) for name, values in flags.items()}
        | {"file": pl.Series(files, dtype=pl.UInt32), "line": pl.Series(lines, dtype=pl.UInt32)}
        | {"time": times}
    )
    action, digits = pl.col("action"), pl.col("seq")
    seq = pl.when(digits.str.contains(r"^\d+$")).then(digits.cast(pl.Int64, strict=False))
    phase = pl.when(action == "policy_decision").then(pl.lit("decision")).otherwise("phase")
    given = (pl.when(pl.col(name) != "").then(name) for name in names)
    return (
        columns.lazy()
        .with_columns(given)
        .with_columns(
            pl.col("chain", "agent", "tool", "session", "rule").cast(pl.Categorical),
            pl.col("effect", "decision").cast(pl.Enum(EFFECTS), strict=False),
            pl.col("provenance").cast(pl.Enum(PROVENANCES), strict=False),
            seq=seq,
            # Only a row with no `seq` is known by its id.
            id=pl.when(seq.is_null()).then("id"),
            is_call=action.is_in(CALL_ACTIONS).fill_null(False),
            phase=phase.cast(pl.Enum(_PHASES), strict=False),
        )
        .drop("action")
        .collect()
    )


def _names(values: list[Any]) -> pl.Series:
    """`name_of` each value, with no step in Python for a column of text or of whole numbers."""
    with suppress(TypeError, ValueError):
        return pl.Series(values, dtype=pl.String)
    if set(map(type, values)) <= {int, type(None)}:
        with suppress(TypeError, OverflowError):
            return pl.Series(values, dtype=pl.Int64).cast(pl.String)
    return pl.Series(list(map(name_of, values)), dtype=pl.String)
