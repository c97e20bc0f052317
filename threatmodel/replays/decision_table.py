"""A replay as a table, one row a call."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from threatmodel.core.masked_frames import already_masked, masked_cell
from threatmodel.core.masking import under
from threatmodel.core.terms import EFFECTS, PROVENANCES
from threatmodel.policy.columns.arguments import decode
from threatmodel.policy.columns.arrays import Numbers, numbered, text_column
from threatmodel.replays.calls import NEVER
from threatmodel.traces.stored import arguments

if TYPE_CHECKING:
    import pandas as pd

    from threatmodel.replays.decisions import Replay

FIELDS = (
    "session",
    "agent",
    "tool",
    "engine_tool",
    "provenance",
    "effect",
    "rule",
    "enforced",
    "fail_closed",
    "certain",
)
"""What an exported row holds."""


def decision_table(replay: "Replay") -> pl.DataFrame:
    calls, taint, outcomes = replay.calls, replay.taint, replay.outcomes
    scopes = replay.placement.scopes

    def decided(values: Sequence[Any], dtype: Any) -> pl.Series:
        return pl.Series(values, dtype=dtype).gather(replay.outcome)

    enforced = np.array([each.enforced for each in outcomes]).take(replay.outcome)
    tainted_by = np.where(taint.untrusted, taint.tainted_by.take(calls.session), NEVER)
    table = calls.table.with_row_index("row").select(
        "row",
        "session",
        "agent",
        "tool",
        "engine_tool",
        pl.Series("provenance", PROVENANCES, pl.Enum(PROVENANCES)).gather(
            taint.untrusted.view(np.uint8)
        ),
        effect=decided([each.effect for each in outcomes], pl.Enum(EFFECTS)),
        rule=_categories([each.rule_id for each in outcomes], replay.outcome),
        enforced=pl.Series(enforced),
        fail_closed=decided([each.fail_closed for each in outcomes], pl.Boolean),
        certain=pl.Series(~replay.uncertain),
        reason=_categories([each.reason for each in outcomes], replay.outcome),
        after_block=pl.Series(calls.after(calls.first_rows(enforced))),
        tainted_by=pl.Series(tainted_by).replace(int(NEVER), None),
        department=_categories([scope.department for scope in scopes], replay.placement.under),
        time="time",
        label="label",
        file="file",
        line="line",
    )
    return table if calls.counted.all() else table.filter(calls.counted)


def arguments_of(replay: "Replay", rows: list[int] | pl.Series) -> list[dict[str, Any] | None]:
    """The real arguments of these rows of the traces, or None where none were recorded."""
    texts = arguments(replay.traces, rows)
    decoded = iter(decode(texts.drop_nulls().to_list()))
    return [None if missing else next(decoded) for missing in texts.is_null()]


def with_arguments(replay: "Replay", table: pl.DataFrame) -> pl.DataFrame:
    masked = [masked_cell(each) for each in arguments_of(replay, table["row"])]
    after_tools = table.get_column_index("engine_tool") + 1
    return table.clone().insert_column(after_tools, pl.Series("args", masked, pl.Object))


def for_users(table: pl.DataFrame) -> "pd.DataFrame":
    """Masked, in pandas, and indexed by `row` so that `tainted_by` can be looked up."""
    texts = table.select(pl.col(pl.String, pl.Categorical))
    frame = table.with_columns(rewritten(column, masked_cell) for column in texts).to_pandas()
    if "row" in frame:
        numbers = {"row": "int64", "tainted_by": "Int64", "line": "Int64"}
        frame = frame.astype(numbers).set_index("row")
    return already_masked(frame)


def rewritten(column: pl.Series, rewrite: Callable[[str], str]) -> pl.Series:
    """The column as text, with each distinct value rewritten once. Nulls stay."""
    values, places = numbered(column)
    name = column.name
    texts = [None if value is None else rewrite(under(name, value)) for value in values.to_list()]
    return _texts(texts).gather(places).alias(name)


def _categories(texts: Sequence[str | None], places: Numbers) -> pl.Series:
    return _texts(texts).cast(pl.Categorical).gather(places)


def _texts(texts: Sequence[str | None]) -> pl.Series:
    missing = [place for place, text in enumerate(texts) if text is None]
    return text_column([text or "" for text in texts]).scatter(missing, None)
