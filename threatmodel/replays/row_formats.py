"""A replay's rows as JSON Lines or CSV, a batch at a time."""

import json
from collections.abc import Iterator

import polars as pl

from threatmodel.core.json_text import decode_json, masked_json
from threatmodel.core.masking import mask, may_hold_credentials, printable
from threatmodel.replays.decision_table import argument_texts, rewritten
from threatmodel.replays.decisions import Decisions

FIELDS = (
    *("session", "agent", "tool", "engine_tool", "provenance"),
    *("effect", "rule", "enforced", "fail_closed", "certain", "doubt", "sandboxed"),
    *("id", "time", "file", "line", "args"),
)
"""What an exported row holds."""

_TEXTS = (
    "session",
    "agent",
    "tool",
    "engine_tool",
    "provenance",
    "effect",
    "rule",
    "doubt",
    "id",
    "file",
)
_NOT_PLAIN = r"[^ -~]|\\[ubfnr]|NaN|Infinity"
_BATCH = 100_000
_FORMULA_STARTS = ("=", "+", "-", "@", "::")


def as_jsonl(replay: Decisions) -> Iterator[bytes]:
    """ASCII only, so that no name can act on a terminal."""
    line = "{{" + ", ".join(f'"{field}": {{}}' for field in FIELDS) + "}}\n"
    values = [pl.col(field).cast(pl.String).fill_null("null") for field in FIELDS]
    for batch in _batches(replay):
        encoded = batch.with_columns(
            *(rewritten(column, _json_text) for column in batch.select(_TEXTS)),
            time=pl.format('"{}"', "time"),
        )
        yield encoded.select(pl.format(line, *values).str.join()).item().encode()


def as_csv(replay: Decisions) -> Iterator[bytes]:
    for number, batch in enumerate(_batches(replay)):
        safe = batch.with_columns(rewritten(column, csv_cell) for column in batch.select(_TEXTS))
        yield safe.write_csv(include_header=not number).encode()


def _batches(replay: Decisions) -> Iterator[pl.DataFrame]:
    for batch in replay.rows.iter_slices(_BATCH):
        args = masked_texts(argument_texts(replay, batch["row"]))
        time = pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
        yield batch.with_columns(time, args=args).select(FIELDS)


def masked_texts(texts: pl.Series) -> pl.Series:
    """JSON texts masked, on one line and in ASCII. Most texts are all that already."""
    others = (may_hold_credentials(texts) | texts.str.contains(_NOT_PLAIN)).arg_true()
    masked = [masked_json(decode_json(text)) for text in texts.gather(others)]
    return texts.clone().scatter(others, pl.Series(masked, dtype=pl.String))


def _json_text(text: str) -> str:
    return json.dumps(mask(text))


def csv_cell(text: str) -> str:
    """An apostrophe stops a spreadsheet, or a CI job's log, from running what starts a cell."""
    shown = printable(text, r"\n")
    return f"'{shown}" if shown.lstrip().startswith(_FORMULA_STARTS) else shown
