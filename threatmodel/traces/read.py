"""From the user's files to one table of calls."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator

import polars as pl

from threatmodel.core.errors import InputError, Problem
from threatmodel.traces.batches import Format
from threatmodel.traces.detect import FORMATS, detect
from threatmodel.traces.find import find_files
from threatmodel.traces.notes import Notes
from threatmodel.traces.sessions import assemble
from threatmodel.traces.source import Source
from threatmodel.traces.table import TraceFile, Traces

TraceSource = str | os.PathLike[str]
_REASONS_SHOWN = 10


def read_traces(*sources: TraceSource | Iterable[TraceSource]) -> Traces:
    """Read files, folders and glob patterns, in any mix of the formats that we know.

    What cannot be read is listed in `skipped`. Raises InputError for a named file that is no
    trace, and if there is no call at all.
    """
    reading = Reading(
        name
        for source in sources
        for name in ([source] if isinstance(source, str | os.PathLike) else source)
    )
    batches = [batch for batch in reading.batches() if batch.height]
    if not batches:
        raise reading.no_calls()
    calls = assemble(pl.concat(batches, rechunk=False))
    if calls["copied"].all():
        raise reading.no_calls()
    counts = dict(calls.group_by("file").agg((~pl.col("copied")).sum()).iter_rows())
    files = tuple(
        TraceFile(source.name, known.name, counts.get(source.name, 0))
        for known, sources in reading.sources.items()
        for source in sources
    )
    return Traces(calls, reading.notes.skipped, files, reading.notes.warnings)


class Reading:
    """The user's files, sorted by format and ready to be read a batch at a time."""

    def __init__(self, names: Iterable[TraceSource]) -> None:
        self.notes = Notes()
        self._names = list(names)
        found: defaultdict[Format, list[Source]] = defaultdict(list)
        refused: list[Problem] = []
        for path, named in find_files(self._names, self.notes):
            source = Source(path, self.notes)
            try:
                found[detect(path)].append(source)
            except InputError as error:
                if named:
                    refused += error.problems
                else:
                    source.skip(error.problems[0].message)
        if refused:
            raise InputError(refused)
        self.sources = {known: found[known] for known in FORMATS if known in found}

    def batches(self) -> Iterator[pl.DataFrame]:
        """Batches for `assemble`. A session's calls may be in any number of them."""
        for known, sources in self.sources.items():
            yield from known.read(sources)

    def no_calls(self) -> InputError:
        where = ", ".join(os.fspath(name) for name in self._names)
        skipped = self.notes.skipped
        problems = [Problem(f"No tool calls were found in {where}." if where else "Name a trace.")]
        problems += skipped[:_REASONS_SHOWN]
        if len(skipped) > _REASONS_SHOWN:
            problems.append(Problem(f"... and {len(skipped) - _REASONS_SHOWN:,} more like these."))
        return InputError(problems)
