"""Listed calls as people get them: a page to read, or a CSV file. Both are masked."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from threatmodel.core.json_text import decode_json
from threatmodel.core.masking import Id, mask_data
from threatmodel.core.words import shortened
from threatmodel.policy.columns.arrays import Numbers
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
            "arguments": _arguments(each["arguments"]),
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


def _arguments(text: str | None) -> str:
    """Without JSON's quotes and braces, for which a row has no room."""
    if text is None:
        return "(not recorded)"
    masked = mask_data(decode_json(text))
    shown = {
        k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in masked.items()
    }
    # What the call does comes first, and long prose last.
    names = sorted(shown, key=lambda name: (name not in ("command", "cmd"), len(shown[name]) > 120))
    return shortened(", ".join(f"{name}: {shown[name][:1200]}" for name in names), 300)


def _table(compared: Compared, rows: Numbers) -> pl.DataFrame:
    return pl.DataFrame({name: column(compared, name, rows) for name in COLUMNS}).with_columns(
        session=column(compared, "session", rows),
        untrusted=pl.Series(compared.after.taint.untrusted[rows]),
        certain=pl.Series(~compared.after.uncertain[rows]),
    )
