"""opencode's SQLite database. It also holds credentials, so only three tables are ever read."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager

from threatmodel.core.errors import InputError
from threatmodel.core.json_text import decode_json
from threatmodel.traces.batches import Call, Format
from threatmodel.traces.formats.opencode_parts import at_message, call_in, count_copies_once
from threatmodel.traces.limits import TOO_MANY_VALUES, has_too_many_values
from threatmodel.traces.source import Source
from threatmodel.traces.values import dig, name_of, object_in

_TABLES = {"session", "message", "part"}
# Sorting happens here, since SQLite would spill the parts' text to a temporary file.
_PARTS = """
    SELECT part.id, part.session_id, part.message_id, part.time_created, part.data,
           message.time_created, message.data
    FROM part LEFT JOIN message ON message.id = part.message_id
    WHERE part.data LIKE '%"tool"%'
"""


def is_store(source: Source) -> bool:
    if not source.start().startswith(b"SQLite format 3\0"):
        return False
    with _opened(source) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        return {name for (name,) in tables} >= _TABLES


def _read(sources: Sequence[Source]) -> Iterable[Call]:
    return count_copies_once([call for source in sources for call in _calls(source)])


def _calls(source: Source) -> list[Call]:
    with _opened(source) as database:
        database.row_factory = sqlite3.Row
        sessions = {}
        for row in map(dict, database.execute("SELECT * FROM session")):
            source.notes.saw_session(name_of(row.get("id")))
            sessions[row.get("id")] = {
                "parentID": row.get("parent_id"),
                "directory": row.get("directory"),
                "time": {"created": row.get("time_created")},
            }
        found = []
        for name, session, turn, made, text, sent, message in database.execute(_PARTS):
            if has_too_many_values(str(text)):
                source.skip(f"the part {name} {TOO_MANY_VALUES}.")
                continue
            try:
                part = decode_json(text)
            except (ValueError, RecursionError):
                source.skip(f"the part {name} is not valid JSON.")
                continue
            if dig(part, "type") == "tool":
                info = at_message(
                    {**sessions.get(session, {}), "id": session}, object_in(message)[0]
                )
                order = source.time(sent or made, None) or 0, str(turn), str(name)
                found.append((order, call_in(part, info, name_of(turn), source, None)))
    return [call for _, call in sorted(found, key=lambda item: item[0])]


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


FORMAT = Format.of_calls("opencode database", lambda record: False, _read)
