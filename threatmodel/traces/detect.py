"""Telling a file's format from its content."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import partial
from itertools import islice, tee
from typing import Any

from threatmodel.core.errors import InputError, Problem
from threatmodel.traces import parquet
from threatmodel.traces.batches import Format
from threatmodel.traces.fields import REQUIRED
from threatmodel.traces.formats import (
    audit_log,
    claude_code,
    codex,
    codex_items,
    copilot,
    cursor_events,
    cursor_transcript,
    gemini,
    gemini_events,
    hooks,
    langchain_messages,
    langfuse,
    langsmith,
    message_lists,
    not_read,
    openai_agents,
    opencode_events,
    opencode_export,
    opencode_store,
    otel,
    own,
    pydantic_ai,
)
from threatmodel.traces.notes import Notes
from threatmodel.traces.records import Record, records
from threatmodel.traces.source import Source
from threatmodel.traces.tables import tables

# The order matters twice. A record has the first format that knows it, so those with plain field
# names come last. And a call that two formats both hold is taken from the earlier, fuller one.
FORMATS = (
    claude_code.FORMAT,
    codex.FORMAT,
    gemini.FORMAT,
    opencode_store.FORMAT,
    opencode_export.FORMAT,
    opencode_events.FORMAT,
    gemini_events.FORMAT,
    copilot.FORMAT,
    cursor_events.FORMAT,
    hooks.FORMAT,
    cursor_transcript.FORMAT,
    codex_items.FORMAT,
    openai_agents.FORMAT,
    langsmith.FORMAT,
    langfuse.FORMAT,
    otel.FORMAT,
    audit_log.FORMAT,
    pydantic_ai.FORMAT,
    langchain_messages.FORMAT,
    own.FORMAT,
    message_lists.FORMAT,
)
_RECORDS_TRIED, _RECORDS_TRIED_FOR_KIN = 1000, 20


def detect(source: Source) -> tuple[Format, Source]:
    """The format of the first record that any format knows, and the source ready for its reader.

    Raises InputError if there is none.
    """
    trial = replace(source, notes=Notes())
    if source.frame is None:
        _check_file(trial)
        in_database = opencode_store.tables_in(trial)
        if opencode_store.is_store(in_database):
            return _ready(opencode_store.FORMAT, source, ())
        _refuse(not_read.named_by_file(trial.start(), in_database), source)
    first = None
    tried, again = tee(records(trial))
    for record in islice(tried, _RECORDS_TRIED):
        first = first or record.value
        # Our own rows may carry any other field, such as the id of a span.
        if all(field in record.value for field in REQUIRED):
            return _ready(own.FORMAT, source, again)
        _refuse(not_read.named_by_record(record.value), source)
        for known in FORMATS:
            if known.recognises(record.value):
                return _ready(known, source, again)
    if first is None and tables(source) is not None:
        reason = f"has no rows that can be read, so no tool calls. {_damage(trial)}"
        raise InputError(reason.strip(), source.place())
    damage = _damage(trial) if first is None and ".json" in source.path.name.lower() else ""
    raise InputError(
        [
            Problem(f"is not a trace in a format that we read. {damage}".strip(), source.place()),
            Problem(f"We read: {', '.join(known.name for known in FORMATS)}."),
            Problem(
                "Our own calls need the fields session and tool, in JSON Lines, CSV or Parquet."
            ),
        ]
    )


def _ready(known: Format, source: Source, found: Iterable[Record]) -> tuple[Format, Source]:
    kin: tuple[Hashable, ...] = ()
    if known.kin:
        for record in islice(found, _RECORDS_TRIED_FOR_KIN):
            if kin := tuple((known.name, name) for name in known.kin(record.value) if name):
                break
    return known, replace(source, stray=partial(stray_format, known), kin=kin)


def stray_format(expected: Format, record: dict[str, Any]) -> str | None:
    """The other format that knows a record. Bare messages are parts of too many to tell."""
    if expected.recognises(record):
        return None
    others = (known for known in FORMATS if known is not message_lists.FORMAT)
    return next((known.name for known in others if known.recognises(record)), None)


def _refuse(name: str | None, source: Source) -> None:
    if name:
        remedy = "Save its calls in our own format, with the fields session, tool and args."
        raise InputError(f"is {name}, which we do not read. {remedy}", source.place())


def _check_file(source: Source) -> None:
    if not source.path.is_file():
        raise InputError("is not a regular file. Save the trace to one first.", source.place())
    if not source.start():
        raise InputError("is empty, so it holds no tool calls.", source.place())
    source.check_size()
    if source.start().startswith(parquet.MAGIC):
        parquet.check_size(source)


def _damage(source: Source) -> str:
    for problem in source.notes.skipped:
        if problem.location and problem.location.line:
            return f"Line {problem.location.line} {problem.message}"
    return ""
