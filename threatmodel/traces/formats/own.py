"""Our own format as JSON: one call a line, or a list of calls."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import msgspec
import polars as pl

from threatmodel.traces.batches import Format
from threatmodel.traces.fields import REQUIRED, is_foreign
from threatmodel.traces.records import records_in, stretches
from threatmodel.traces.rows import Rows, row_type
from threatmodel.traces.source import Source


def _recognises(record: dict[str, Any]) -> bool:
    return any(name.strip().lower() in REQUIRED for name in record)


def _read(sources: Sequence[Source]) -> Iterator[pl.DataFrame]:
    rows = Rows()
    for source in sources:
        for first, text, is_document in stretches(source):
            if is_document:
                yield from _read_slowly(text, first, source, rows)
            else:
                yield from _read_lines(text.removesuffix("\n").split("\n"), first, source, rows)
            yield from rows.take()
    yield from rows.take(at_least=1)


def _read_lines(lines: list[str], first: int, source: Source, rows: Rows) -> Iterator[pl.DataFrame]:
    decode = _decoder(frozenset(rows.ignored))
    try:
        rows.extend(source, list(map(decode, lines)), range(first, first + len(lines)))
    except (ValueError, RecursionError):
        for number, line in enumerate(lines, first):
            try:
                if line.strip():
                    rows.extend(source, [decode(line)], [number])
            except (ValueError, RecursionError):
                yield from _read_slowly(line, number, source, rows)


def _read_slowly(text: str, first: int, source: Source, rows: Rows) -> Iterator[pl.DataFrame]:
    for record in records_in(text, first, source):
        rows.add(source, record.line, record.value)
        yield from rows.take()


@lru_cache(maxsize=8)
def _decoder(ignored: frozenset[str]) -> Callable[[str], Any]:
    return msgspec.json.Decoder(row_type(filter(is_foreign, sorted(ignored)))).decode


FORMAT = Format("threatmodel JSON Lines", _recognises, _read)
