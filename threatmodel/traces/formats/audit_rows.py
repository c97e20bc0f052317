"""The rows of the engine's audit log as narrow columns, each row once and in order."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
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
_ROWS_AT_ONCE = 20_000
# The parts of a row's kind, in order. A row `of_chain` is from the `auditevent` table.
_KIND_NAMES = (
    "chain",
    "action",
    "agent",
    "tool",
    "phase",
    "effect",
    "decision",
    "rule",
    "provenance",
)
_KIND_FLAGS = ("of_chain", "has_decision", "backend", "blocked", "failed", "preview", "blank")


def read_pages(sources: Sequence[Source], previews: Previews) -> pl.DataFrame:
    """The rows of each file in turn, oldest first. `file` is a place in `sources`."""
    found = chain.from_iterable(map(rows_in, sources, count()))
    parts: list[pl.DataFrame] = []
    while not parts or parts[-1].height == _ROWS_AT_ONCE:
        parts.append(_columns(islice(found, _ROWS_AT_ONCE), sources, previews))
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
    found: Iterable[tuple[int, int, Row, Details]], sources: Sequence[Source], previews: Previews
) -> pl.DataFrame:
    """Most of what a row says, its kind, is said by many others too, and is checked only once."""
    kinds: defaultdict[tuple[Any, ...], int] = defaultdict(count().__next__)
    each_own: list[Any] = []
    for file, line, row, details in found:
        of_chain, preview = row.entity_name is UNSET, details.args_preview
        kind = (
            row.company_id,
            row.action,
            row.actor_id if row.entity_id is UNSET else row.entity_id,
            row.target if of_chain else row.entity_name,
            details.phase,
            details.effect or details.decision,
            details.decision,
            details.matched_rule,
            details.provenance,
            of_chain,
            details.decision is not None,
            details.source == "backend",
            details.enforced is True,
            bool(details.error),
            preview is not None,
            preview in _NO_ARGUMENTS,
        )
        try:
            number = kinds[kind]
        except TypeError:
            number = kinds[tuple(each if isinstance(each, Hashable) else None for each in kind)]
        seq = row.seq or details.seq
        each_own += number, file, line, row.id, seq, details.session_ref, row.created_at, preview
    numbers, files, lines, ids, seqs, sessions, written, texts = (each_own[n::8] for n in range(8))
    previews.add(texts)
    times = iso_column([each if type(each) is str and each.isascii() else None for each in written])
    if others := times.is_null().arg_true().to_list():
        given = (None if written[at] is UNSET else written[at] for at in others)
        read = [
            sources[files[at]].time(time, lines[at]) for at, time in zip(others, given, strict=True)
        ]
        times = times.scatter(others, pl.Series(read, dtype=pl.Int64))
    seq = _whole_numbers(seqs)
    return _checked(kinds)[pl.Series(numbers, dtype=pl.UInt32)].with_columns(
        file=pl.Series(files, dtype=pl.UInt32),
        line=pl.Series(lines, dtype=pl.UInt32),
        time=times,
        seq=seq,
        # Only a row with no `seq` is known by its id.
        id=pl.when(seq.is_null()).then(_names(ids if seq.null_count() else [None])),
        session=_names(sessions).cast(pl.Categorical),
    )


def _checked(kinds: Iterable[tuple[Any, ...]]) -> pl.DataFrame:
    values = dict(zip((*_KIND_NAMES, *_KIND_FLAGS), zip(*kinds, strict=True), strict=False))
    action = pl.col("action")
    phase = pl.when(action == "policy_decision").then(pl.lit("decision")).otherwise("phase")
    return pl.DataFrame(
        {name: _names(values.get(name, ())) for name in _KIND_NAMES}
        | {name: pl.Series(values.get(name, ()), dtype=pl.Boolean) for name in _KIND_FLAGS}
    ).select(
        *_KIND_FLAGS,
        pl.col("chain", "agent", "tool", "rule").cast(pl.Categorical),
        pl.col("effect", "decision").cast(pl.Enum(EFFECTS), strict=False),
        pl.col("provenance").cast(pl.Enum(PROVENANCES), strict=False),
        is_call=action.is_in(CALL_ACTIONS).fill_null(False),
        phase=phase.cast(pl.Enum(_PHASES), strict=False),
    )


def _whole_numbers(values: Sequence[Any]) -> pl.Series:
    digits = _names(values)
    number = digits.cast(pl.Int64, strict=False)
    return number.set(digits.str.starts_with("-") | digits.str.starts_with("+"), None)


def _names(values: Sequence[Any]) -> pl.Series:
    """`name_of` each value, with no step in Python for a column of text or of whole numbers."""
    with suppress(TypeError, ValueError):
        texts = pl.Series(values, dtype=pl.String)
        return texts.set(texts == "", None)
    if set(map(type, values)) <= {int, type(None)}:
        with suppress(TypeError, OverflowError):
            return pl.Series(values, dtype=pl.Int64).cast(pl.String)
    return pl.Series(list(map(name_of, values)), dtype=pl.String)
