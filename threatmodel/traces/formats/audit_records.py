"""The fields that we need of the audit log's records. The others are never decoded."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any

import msgspec
from msgspec import UNSET

from threatmodel.core.json_text import decode_json
from threatmodel.traces.limits import MAX_VALUES
from threatmodel.traces.records import records_in, stretches, without_strays
from threatmodel.traces.source import NOT_UTF8, Source
from threatmodel.traces.tables import Table, tables

CALL_ACTIONS = ("tool_event", "policy_decision")


class Details(msgspec.Struct, gc=False):
    seq: Any = None
    session_ref: Any = None
    provenance: Any = None
    # Of a tool event.
    phase: Any = None
    args_preview: Any = None
    decision: Any = None
    error: Any = None
    # Of a decision.
    effect: Any = None
    matched_rule: Any = None
    enforced: Any = None
    source: Any = None


class Row(msgspec.Struct, gc=False):
    """From the API, or from a dump of either table. Its values are still unchecked."""

    action: Any
    created_at: Any = UNSET
    id: Any = None
    company_id: Any = None
    entity_id: Any = UNSET
    entity_name: Any = UNSET
    details: Any = None
    details_json: Any = None
    # Of the `auditevent` table, of which `GET /audit` shows a partial copy.
    seq: Any = None
    actor_id: Any = None
    target: Any = UNSET
    payload_json: Any = None
    payload: Any = None


class _UsualRow(Row, gc=False):
    details: Details | str | None = None


_decode_rows = msgspec.json.Decoder(_UsualRow | list[_UsualRow]).decode
_decode_details = msgspec.json.Decoder(Details).decode
_decode_list = msgspec.json.Decoder(list[msgspec.Raw]).decode
_FIELDS = msgspec.structs.fields(Row)
_NO_DETAILS = Details()
_NO_ACTION = "is not a row of the audit log: it has no action."


def is_row(record: dict[str, Any]) -> bool:
    named = "entity_name" in record or "target" in record
    return named and "action" in record and ("created_at" in record or "details" in record)


def rows_in(source: Source, file: int) -> Iterator[tuple[int, int, Row, Details]]:
    """Each row that can be read: the `file`'s number, the line, the row and its details."""
    in_tables = tables(source)
    for line, row in _json_rows(source) if in_tables is None else _table_rows(in_tables, source):
        details = row.details or row.details_json or row.payload_json or row.payload
        if type(details) is Details or (details := _details(details)):
            yield file, line, row, details
        elif row.action in CALL_ACTIONS:
            source.skip("the row's details are missing or not a JSON object.", line)
        else:
            yield file, line, row, _NO_DETAILS


def _details(given: Any) -> Details | None:
    if isinstance(given, str):
        try:
            return _decode_details(given)
        except (ValueError, RecursionError):
            try:
                given = decode_json(given)
            except (ValueError, RecursionError):
                return None
    elif not given:
        return None
    return Details(*map(given.get, Details.__struct_fields__)) if isinstance(given, dict) else None


def _table_rows(found: Iterable[Table], source: Source) -> Iterator[tuple[int, Row]]:
    for table in found:
        given = dict(zip(table.names, table.columns, strict=True))
        columns = (given.get(each.name, repeat(each.default)) for each in _FIELDS)
        for line, row in zip(table.lines, map(Row, *columns), strict=False):
            if line in table.undecoded:
                source.skip(NOT_UTF8, line)
            elif "action" not in given:
                source.skip(_NO_ACTION, line)
            else:
                yield line, row


def _json_rows(source: Source) -> Iterator[tuple[int, Row]]:
    for first, text, is_document in stretches(source):
        if not is_document:
            yield from _rows_of(enumerate(text.split("\n"), first), source)
        elif items := _items(text, first):
            yield from _rows_of(items, source)
        else:
            yield from _unusual_rows(text, first, source)


def _rows_of(texts: Iterable[tuple[int, str]], source: Source) -> Iterator[tuple[int, Row]]:
    for line, text in texts:
        try:
            found = _decode_rows(text) if len(text) <= MAX_VALUES else None
        except (ValueError, RecursionError):
            found = None
        if isinstance(found, Row) and _is_usual(found):
            yield line, found
        elif isinstance(found, list) and found and all(map(_is_usual, found)):
            yield from zip(repeat(line), found, strict=False)
        elif items := _items(text, line):
            yield from _rows_of(items, source)
        else:
            yield from _unusual_rows(text, line, source)


def _is_usual(row: Row) -> bool:
    is_named = row.entity_name is not UNSET or row.target is not UNSET
    return is_named and row.created_at is not UNSET and row.details != _NO_DETAILS


def _unusual_rows(text: str, first: int, source: Source) -> Iterator[tuple[int, Row]]:
    """The reader that all formats share saves what it can, and says what is wrong."""
    found = records_in(text, first, source) if text.strip() else iter(())
    for line, record, _ in without_strays(found, source):
        if "action" in record:
            yield line, msgspec.convert(record, Row)
        else:
            source.skip(_NO_ACTION, line)


def _items(text: str, line: int) -> list[tuple[int, str]]:
    """The line and the text of each object in a list of objects. Empty for any other text."""
    # Items are left undecoded, so only their number counts towards the limit, and each one's size.
    if len(text) > MAX_VALUES and text.count(",") > MAX_VALUES:
        return []
    try:
        texts = list(map(str, _decode_list(text), repeat("utf-8")))
    except (ValueError, RecursionError):
        return []
    if (
        not all(map(str.startswith, texts, repeat("{")))
        or max(map(len, texts), default=0) > MAX_VALUES
    ):
        return []
    if "\n" not in text:
        return list(zip(repeat(line), texts, strict=False))
    items, start, end = [], 0, 0
    for each in texts:
        start, before = text.index("{", end), start
        line, end = line + text.count("\n", before, start), start + len(each)
        items.append((line, each))
    return items
