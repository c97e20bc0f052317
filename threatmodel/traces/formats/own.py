"""Our own format: JSON Lines, a JSON list, CSV, Parquet or a DataFrame."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import msgspec
import polars as pl

from threatmodel.core.errors import InputError
from threatmodel.traces.batches import Call, Format
from threatmodel.traces.fields import REQUIRED, SCALARS, field_for, fields_for, is_foreign
from threatmodel.traces.records import records, records_in, stretches, without_strays
from threatmodel.traces.rows import Rows, row_type
from threatmodel.traces.source import Source
from threatmodel.traces.tables import Table, tables


def _recognises(record: dict[str, Any]) -> bool:
    """Other programs' logs have a session_id and a tool_name too, so those two are not enough."""
    is_respelled = set(map(field_for, record)) >= {*REQUIRED, "args"}
    return is_respelled or any(name.strip().lower() in REQUIRED for name in record)


def _read(sources: Sequence[Source]) -> Iterator[pl.DataFrame]:
    rows = Rows()
    for source in sources:
        found = tables(source)
        yield from _read_json(source, rows) if found is None else _read_tables(found, source, rows)
    yield from rows.take(at_least=1)


def _read_tables(found: Iterator[Table], source: Source, rows: Rows) -> Iterator[pl.DataFrame]:
    for table in found:
        try:
            rows.add(source, table)
        except ValueError as error:
            raise InputError(f"the column {error}", source.place()) from None
        yield from rows.take()


def _read_json(source: Source, rows: Rows) -> Iterator[pl.DataFrame]:
    for first, text, is_document in stretches(source):
        if is_document:
            yield from _read_slowly(text, first, source, rows)
        else:
            yield from _read_lines(text.removesuffix("\n").split("\n"), first, source, rows)
        yield from rows.take()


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
    for line, record, _ in without_strays(records_in(text, first, source), source):
        try:
            rows.add(source, _one_row(record, line))
        except ValueError as error:
            known = {field: value for name, value in record.items() if (field := field_for(name))}
            rows.add(source, _one_row(known, line))
            rows.skip_last(str(error))
        yield from rows.take()


def _one_row(record: dict[str, Any], line: int) -> Table:
    return Table(tuple(record), [(value,) for value in record.values()], [line])


@lru_cache(maxsize=8)
def _decoder(ignored: frozenset[str]) -> Callable[[str], Any]:
    return msgspec.json.Decoder(row_type(filter(is_foreign, sorted(ignored)))).decode


def _with_text(sources: Sequence[Source]) -> Iterator[Call]:
    for source in sources:
        is_table = tables(source) is not None
        for line, record, _ in records(source):
            try:
                session, call_id, tool, prompt, result = map(record.get, _spelt(tuple(record)))
                session = None if session is None else SCALARS["session"](session)
                call_id = None if call_id is None else SCALARS["id"](call_id)
            except ValueError:
                continue  # The first reading has said what is wrong with the row.
            yield Call(
                source=source,
                line=line,
                session=session,
                id=call_id,
                tool=tool,
                prompt=source.text(prompt),
                # A table has no other way than an empty cell to leave a result out.
                result=None if is_table and result == "" else source.text(result),
            )


@lru_cache(maxsize=1024)
def _spelt(names: tuple[str, ...]) -> list[str]:
    """What a record with these names calls the fields that `_with_text` needs."""
    own = dict(zip(fields_for(names), names, strict=True))
    return [own.get(field, field) for field in ("session", "id", "tool", "prompt", "result")]


FORMAT = Format("threatmodel calls", _recognises, _read, _with_text)
