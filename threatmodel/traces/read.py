"""From the user's files to one table of calls."""

import os
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from threatmodel.core.errors import InputError, Problem
from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.traces.batches import Format
from threatmodel.traces.detect import FORMATS, detect
from threatmodel.traces.file_list import find_files
from threatmodel.traces.formats import opencode_store, own
from threatmodel.traces.gather import gather
from threatmodel.traces.notes import Notes
from threatmodel.traces.passed_over import plain_calls
from threatmodel.traces.records import records
from threatmodel.traces.sessions import ranked
from threatmodel.traces.side_by_side import Workers, local_processes, read_side_by_side
from threatmodel.traces.source import Source
from threatmodel.traces.stored import StoredTraces
from threatmodel.traces.table import TraceFile, Traces, stamp_of

if TYPE_CHECKING:
    import pandas as pd

TraceSource: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | pl.DataFrame"
_REASONS_SHOWN = 10


def read_traces(
    *sources: "TraceSource | Iterable[TraceSource]", workers: Workers = local_processes
) -> Traces:
    """Read files, folders, glob patterns and DataFrames, in any mix of the formats that we know.

    What cannot be read is listed in `skipped`. Raises InputError for a named file that is no
    trace, and if there is no call at all.
    """
    given = [each for source in sources for each in _one_by_one(source)]
    notes = Notes()
    by_format = _sort_by_format(given, notes)
    stamps = {s.name: stamp_of(Path(s.name)) for files in by_format.values() for s in files}
    side_by_side = read_side_by_side(by_format, stamps, notes, workers)
    sizes = []
    with_calls: set[str] = set()

    def batches() -> Iterator[pl.DataFrame]:
        for rank, (known, files) in enumerate(by_format.items()):
            for batch in side_by_side.get(known) or known.read(files):
                sizes.append(batch.height)
                with_calls.update(batch["file"].unique())
                yield ranked(batch, rank, len(by_format))

    calls, store = gather(batches())
    if repeats := sum(sizes) - calls.height:
        message = f"Left out, as another file has the same call: {counted(repeats, 'record')}."
        notes.warn(Finding("recorded-twice", "low", message))
    counts = dict(calls.group_by("file").agg((~pl.col("copied")).sum()).iter_rows())
    for known, of_format in by_format.items():
        if known is not opencode_store.FORMAT:
            _search_files_without_calls(of_format, with_calls)
    notes.skip_absent_calls(calls["id"])
    if calls["copied"].all():
        raise _no_calls(given, notes)
    notes.warn_of_absent_sessions(calls["session"].unique())
    files = tuple(
        TraceFile(
            source.name,
            known.name,
            counts.get(source.name, 0),
            stamps[source.name],
            source.frame,
            source.name in notes.with_text if known is own.FORMAT else bool(known.with_text),
        )
        for known, files in by_format.items()
        for source in files
    )
    if store:
        return StoredTraces(calls, notes.skipped, files, notes.warnings, store=store)
    return Traces(calls, notes.skipped, files, notes.warnings)


def _search_files_without_calls(sources: list[Source], with_calls: Container[str]) -> None:
    """Such a file may repeat others, have no call, or have calls that its reader did not know."""
    # Without an id, a call cannot be told from those that were read from a fuller file.
    may_be_repeats = any(each.name in with_calls for each in sources)
    for source in sources:
        if source.name in with_calls or source.notes.has_skipped(source.name):
            continue
        for line, record, _ in records(replace(source, notes=Notes(), stray=None)):
            for call_id in plain_calls(record):
                if call_id or not may_be_repeats:
                    source.notes.expect_call(call_id, source.place(line))


def _one_by_one(source: Any) -> list[Any]:
    is_one = _is_path(source) or hasattr(source, "columns") or not isinstance(source, Iterable)
    given = [source] if is_one else list(source)
    for each in given:
        if not (_is_path(each) or hasattr(each, "columns")):
            raise InputError(f"A trace is a path or a DataFrame, not a {type(each).__name__}.")
    return given


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _sort_by_format(given: list[Any], notes: Notes) -> dict[Format, list[Source]]:
    paths = find_files(filter(_is_path, given), notes)
    sources = [(Source(path, notes), named) for path, named in paths]
    for number, frame in enumerate(filterfalse(_is_path, given), 1):
        name = "DataFrame" if number == 1 else f"DataFrame {number}"
        sources.append((Source(Path(name), notes, frame), True))
    found: dict[Format, list[Source]] = {known: [] for known in FORMATS}
    refused: list[Problem] = []
    for source, named in sources:
        try:
            known, ready = detect(source)
            found[known].append(ready)
        except InputError as error:
            if named:
                refused += error.problems
            else:
                source.skip(error.problems[0].message)
    if refused:
        raise InputError(sorted(dict.fromkeys(refused), key=lambda problem: not problem.location))
    return {known: files for known, files in found.items() if files}


def _no_calls(given: list[Any], notes: Notes) -> InputError:
    where = listed(str(each) if _is_path(each) else "the DataFrame" for each in given)
    skipped = notes.skipped
    problems = [Problem(f"No tool calls were found in {where}." if where else "Name a trace.")]
    problems += skipped[:_REASONS_SHOWN]
    if len(skipped) > _REASONS_SHOWN:
        problems.append(Problem(f"... and {len(skipped) - _REASONS_SHOWN:,} more like these."))
    return InputError(problems)
