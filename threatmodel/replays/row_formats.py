"""A replay's rows as JSON Lines or CSV, a batch at a time."""

import json
from collections.abc import Iterator

import polars as pl

from threatmodel.core.masking import mask, printable
from threatmodel.replays.decision_table import rewritten
from threatmodel.replays.decisions import Decisions

FIELDS = (
    *("session", "agent", "tool", "engine_tool", "provenance"),
    *("effect", "rule", "enforced", "fail_closed", "certain"),
)
"""What an exported row holds."""

_BATCH = 100_000
_FORMULA_STARTS = ("=", "+", "-", "@", "::")


def as_jsonl(replay: Decisions) -> Iterator[bytes]:
    """ASCII only, so that no name can act on a terminal."""
    line = "{{" + ", ".join(f'"{field}": {{}}' for field in FIELDS) + "}}\n"
    values = [pl.col(field).cast(pl.String).fill_null("null") for field in FIELDS]
    for batch in replay.rows.select(FIELDS).iter_slices(_BATCH):
        texts = batch.select(pl.exclude(pl.Boolean))
        encoded = batch.with_columns(rewritten(column, _json_text) for column in texts)
        yield encoded.select(pl.format(line, *values).str.join()).item().encode()


def as_csv(replay: Decisions) -> Iterator[bytes]:
    for number, batch in enumerate(replay.rows.select(FIELDS).iter_slices(_BATCH)):
        texts = batch.select(pl.col(pl.String, pl.Categorical))
        safe = batch.with_columns(rewritten(column, _cell) for column in texts)
        yield safe.write_csv(include_header=not number).encode()


def _json_text(text: str) -> str:
    return json.dumps(mask(text))


def _cell(text: str) -> str:
    """An apostrophe stops a spreadsheet, or a CI job's log, from running what starts a cell."""
    shown = printable(text, r"\n")
    return f"'{shown}" if shown.lstrip().startswith(_FORMULA_STARTS) else shown
