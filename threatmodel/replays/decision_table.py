"""Tables of calls as users get them: with their arguments, and masked."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import polars as pl

from threatmodel.core.masked_frames import already_masked, masked_cell
from threatmodel.core.masking import under
from threatmodel.policy.columns.arguments import decode
from threatmodel.policy.columns.arrays import numbered
from threatmodel.replays.decisions import Decisions, optional_texts
from threatmodel.traces.stored import arguments

if TYPE_CHECKING:
    import pandas as pd


def arguments_of(replay: Decisions, rows: list[int] | pl.Series) -> list[dict[str, Any] | None]:
    """The unmasked arguments that the rules see in these rows, or None where there are none."""
    texts = arguments(replay.traces, rows)
    decoded = iter(decode(texts.drop_nulls().to_list()))
    return [None if missing else next(decoded) for missing in texts.is_null()]


def with_arguments(replay: Decisions, table: pl.DataFrame) -> pl.DataFrame:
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
    return optional_texts(texts).gather(places).alias(name)
