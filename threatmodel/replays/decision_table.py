"""Tables of calls as users get them: with their arguments, and masked."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import polars as pl

from threatmodel.core.json_text import decode_json
from threatmodel.core.masked_frames import already_masked, masked_cell
from threatmodel.core.masking import ACTIVE, may_hold_credentials, under
from threatmodel.policy.columns.arguments import decode
from threatmodel.policy.columns.arrays import numbered
from threatmodel.replays.decisions import Decisions, optional_texts
from threatmodel.traces.stored import arguments

if TYPE_CHECKING:
    import pandas as pd


def argument_texts(replay: Decisions, rows: list[int] | pl.Series) -> pl.Series:
    """JSON text in the engine's names, or as recorded where only a harness's own rules decide."""
    by_engine = pl.Series(replay.placement.under_engine).gather(rows)
    if by_engine.all() or not by_engine.any():
        return arguments(replay.traces, rows, recorded=not by_engine.all())
    recorded = arguments(replay.traces, rows, recorded=True)
    return arguments(replay.traces, rows).zip_with(by_engine, recorded)


def masked_arguments(texts: pl.Series) -> list[Any]:
    """Decoded. Masking is slow, so only the texts that show a sign of needing it go through it."""
    likely = (may_hold_credentials(texts) | texts.str.contains(rf"{ACTIVE}|\\[ubfnr]")).to_list()
    decoded = (text and decode_json(text) for text in texts.to_list())
    return [masked_cell(each) if clue else each for each, clue in zip(decoded, likely, strict=True)]


def arguments_of(replay: Decisions, rows: list[int] | pl.Series) -> list[dict[str, Any] | None]:
    """The unmasked arguments that the rules see in these rows, or None where there are none."""
    texts = argument_texts(replay, rows)
    decoded = iter(decode(texts.drop_nulls().to_list()))
    return [None if missing else next(decoded) for missing in texts.is_null()]


def with_arguments(replay: Decisions, table: pl.DataFrame) -> pl.DataFrame:
    masked = masked_arguments(argument_texts(replay, table["row"]))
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
