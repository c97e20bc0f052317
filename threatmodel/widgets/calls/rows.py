"""Listed calls as people get them: a page to read, or a CSV file. Both are masked."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from threatmodel.core.json_text import decode_json
from threatmodel.core.masking import Id
from threatmodel.policy.columns.arrays import Numbers
from threatmodel.policy.wording import arguments_words
from threatmodel.replays.decision_table import rewritten
from threatmodel.replays.row_formats import csv_cell, masked_texts
from threatmodel.widgets.calls.compared import Compared
from threatmodel.widgets.calls.listing import COLUMNS, column, tainting_rows

_BATCH = 20_000


def page_of(compared: Compared, rows: Numbers) -> list[dict[str, Any]]:
    """Only the arguments are masked here. A template masks the rest as it prints them."""
    page = _table(compared, rows).with_columns(
        pl.col("time").dt.to_string("%Y-%m-%d %H:%M"),
        row=pl.Series(rows),
        tainting=tainting_rows(compared, rows),
    )
    return [
        each
        | {
            "session": Id(each["session"]),
            "arguments": arguments_words(each["arguments"] and decode_json(each["arguments"]), 300),
        }
        for each in page.to_dicts()
    ]


def as_csv(compared: Compared, rows: Numbers) -> Iterator[bytes]:
    for start in range(0, len(rows) or 1, _BATCH):
        some = rows[start : start + _BATCH]
        places = compared.after.calls.table.select(pl.col("file").cast(pl.String), "line")
        tainting = places[tainting_rows(compared, some)].rename(lambda name: f"tainted in {name}")
        table = _table(compared, some).hstack(places[some]).hstack(tainting)
        texts = table.select(pl.col(pl.String)).drop("arguments")
        safe = table.with_columns(
            *(rewritten(each, csv_cell) for each in texts),
            pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"),
            arguments=masked_texts(table["arguments"]),
        )
        yield safe.write_csv(include_header=not start, include_bom=not start).encode()


def _table(compared: Compared, rows: Numbers) -> pl.DataFrame:
    return pl.DataFrame({name: column(compared, name, rows) for name in COLUMNS}).with_columns(
        session=column(compared, "session", rows),
        untrusted=pl.Series(compared.after.taint.untrusted[rows]),
        certain=pl.Series(~compared.after.uncertain[rows]),
    )
