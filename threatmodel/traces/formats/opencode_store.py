"""opencode's SQLite database. It also holds credentials, so only sessions and messages are read."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from threatmodel.core.errors import InputError
from threatmodel.core.files import read_text
from threatmodel.core.json_text import decode_json
from threatmodel.traces.batches import Call, Format
from threatmodel.traces.formats.opencode_parts import (
    at_message,
    call_in,
    count_copies_once,
    typed_in,
)
from threatmodel.traces.limits import TOO_MANY_VALUES, has_too_many_values
from threatmodel.traces.notes import Notes
from threatmodel.traces.source import Source
from threatmodel.traces.texts import Prompts
from threatmodel.traces.values import dig, name_of, object_in, objects

_TABLES = {"session", "message", "part"}
_SESSIONS = ("session", "session_v2")
# Sorting happens here, since SQLite would spill the parts' text to a temporary file.
_PARTS = """
    SELECT part.id, part.session_id, part.message_id, part.time_created, part.data,
           message.time_created, message.data
    FROM part LEFT JOIN message ON message.id = part.message_id
    WHERE part.data LIKE '%"tool"%' OR (? AND message.data LIKE '%"user"%')
"""
_MESSAGES = """SELECT * FROM session_message WHERE data LIKE '%"tool%' OR ?"""

_Sessions = dict[Any, dict[str, Any]]
# A call, or a session with what its user typed, each after its place in the order.
_Found = Iterator[tuple[tuple[Any, ...], Call | tuple[str | None, str | None]]]


def tables_in(source: Source) -> set[str]:
    """The names of the tables, if the file is an SQLite database."""
    if not source.start().startswith(b"SQLite format 3\0"):
        return set()
    with _opened(source) as database:
        return _tables(database)


def _tables(database: sqlite3.Connection) -> set[str]:
    tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
    return {name for (name,) in tables}


class Selection(msgspec.Struct):
    """A small JSON file that stands for the sessions which began in some folders of a database."""

    opencode_database: str
    folders: list[str]

    def has(self, folder: Any) -> bool:
        return isinstance(folder, str) and any(map(Path(folder).is_relative_to, self.folders))


def _selection(source: Source) -> Selection | None:
    if source.start().startswith(b"SQLite"):
        return None
    try:
        return msgspec.json.decode(read_text(source.path), type=Selection)
    except msgspec.DecodeError as error:
        raise InputError(f"names no sessions of a database: {error}.", source.place()) from None


def has_sessions(selection: Selection) -> bool:
    with _opened(Source(Path(selection.opencode_database), Notes())) as database:
        tables = _tables(database).intersection(_SESSIONS)
        rows = (row for name in tables for row in database.execute(f"SELECT directory FROM {name}"))
        return any(selection.has(folder) for (folder,) in rows)


def is_store(tables: set[str]) -> bool:
    return tables >= _TABLES or ("session_message" in tables and not tables.isdisjoint(_SESSIONS))


def _read(sources: Sequence[Source]) -> Iterable[Call]:
    return count_copies_once([call for s in sources for call in _calls(s, _selection(s))])


def _calls(source: Source, selection: Selection | None) -> Iterator[Call]:
    """An upgraded database keeps the old tables, and may have copied some sessions from them."""
    file = source
    if selection:
        file = replace(source, path=source.path.parent / selection.opencode_database)
    with _opened(file) as database:
        tables = _tables(database)
        database.row_factory = sqlite3.Row
        sessions = {}
        for table in (name for name in _SESSIONS if name in tables):
            for row in map(dict, database.execute(f"SELECT * FROM {table}")):
                source.notes.saw_session(name_of(row.get("id")))
                sessions[row.get("id")] = {
                    "parentID": row.get("parent_id"),
                    "directory": row.get("directory"),
                    "time": {"created": row.get("time_created")},
                }
        others = {
            k for k, each in sessions.items() if selection and not selection.has(each["directory"])
        }
        old = _in_order(_in_parts(database, sessions, source, others)) if tables >= _TABLES else []
        has_new = "session_message" in tables
        new = _in_order(_in_messages(database, sessions, source, others)) if has_new else []
    yield from old
    copied = Counter((call.session, call.id) for call in old)
    for call in new:
        copied[call.session, call.id] -= 1
        if copied[call.session, call.id] < 0:
            yield call


def _in_parts(
    database: sqlite3.Connection, sessions: _Sessions, source: Source, others: set[Any]
) -> _Found:
    for name, session, turn, made, text, sent, message in database.execute(
        _PARTS, [source.with_text]
    ):
        if session in others:
            continue
        part = _decoded(text, f"the part {name}", source)
        order = source.time(sent or made, None) or 0, str(turn), str(name)
        if dig(part, "type") == "tool":
            info = at_message({**sessions.get(session, {}), "id": session}, object_in(message)[0])
            yield order, call_in(part, info, name_of(turn), source, None)
        elif isinstance(part, dict):
            yield order, (name_of(session), source.text(typed_in(part, object_in(message)[0])))


def _in_messages(
    database: sqlite3.Connection, sessions: _Sessions, source: Source, others: set[Any]
) -> _Found:
    for row in map(dict, database.execute(_MESSAGES, [source.with_text])):
        name, session = name_of(row.get("id")), row.get("session_id")
        if session in others:
            continue
        message = _decoded(row["data"], f"the message {name}", source)
        info = at_message({**sessions.get(session, {}), "id": session}, message)
        number = row.get("seq", row.get("time_created"))
        order = str(session), number if isinstance(number, int) else 0
        if row.get("type") == "user":
            yield order, (name_of(session), source.text(dig(message, "text")))
        for part in objects(dig(message, "content")):
            if part.get("type") == "tool":
                yield order, call_in(part, info, name, source, None)
            else:
                source.pass_over(part, None)


def _in_order(found: _Found) -> list[Call]:
    calls, prompts = [], Prompts()
    for _, each in sorted(found, key=lambda item: item[0]):
        if isinstance(each, Call):
            each.prompt = prompts.take(each.session)
            calls.append(each)
        else:
            prompts.add(each[1], each[0])
    return calls


def _decoded(text: Any, what: str, source: Source) -> Any:
    if has_too_many_values(str(text)):
        source.skip(f"{what} {TOO_MANY_VALUES}.")
        return None
    try:
        return decode_json(text)
    except (ValueError, RecursionError):
        source.skip(f"{what} is not valid JSON.")
        return None


@contextmanager
def _opened(source: Source) -> Iterator[sqlite3.Connection]:
    path = source.path.resolve()
    # Even read-only, SQLite makes side files. With no log of pending writes, it needs none.
    mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as database:
            database.text_factory = lambda data: data.decode(errors="replace")
            yield database
    except sqlite3.Error as error:
        raise InputError(f"cannot be read as a database: {error}.", source.place()) from None


FORMAT = Format.of_calls("opencode database", lambda record: "opencode_database" in record, _read)
