"""Telling a file's format from its content."""

from pathlib import Path

from threatmodel.core.errors import InputError
from threatmodel.traces.batches import Format
from threatmodel.traces.formats import audit_log, claude_code, own
from threatmodel.traces.notes import Notes
from threatmodel.traces.records import records
from threatmodel.traces.source import Source

# Ours comes last, since its field names are so plain that other records have them too.
FORMATS = (audit_log.FORMAT, claude_code.FORMAT, own.FORMAT)
_RECORDS_TRIED = 1000


def detect(path: Path) -> Format:
    """The format of the first record that any format knows. Raises InputError if there is none."""
    trial = Source(path, Notes())
    if not path.is_file():
        raise InputError("is not a regular file. Save the trace to one first.", trial.place())
    trial.check_size()
    for number, record in enumerate(records(trial)):
        for known in FORMATS:
            if known.recognises(record.value):
                return known
        if number > _RECORDS_TRIED:
            break
    if not path.stat().st_size:
        raise InputError("is empty, so it holds no tool calls.", trial.place())
    names = ", ".join(known.name for known in FORMATS)
    reason = f"is not a trace in a format that we read: {names}."
    for damage in trial.notes.skipped[:1] if path.suffix.lower() in (".json", ".jsonl") else ():
        reason += f" Line {damage.location and damage.location.line} {damage.message}"
    raise InputError(reason, trial.place())
