"""Which sessions read each source and wrote each sink, by the inventory's account of the tools."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from threatmodel.core.errors import InputError
from threatmodel.core.words import counted
from threatmodel.flows.tool_ends import ToolEnds
from threatmodel.paths.seen import RecordedUse
from threatmodel.policy.columns.arrays import Mask, Numbers, marked
from threatmodel.replays.call_filters import arguments_by_row
from threatmodel.replays.calls import Calls, calls_of
from threatmodel.replays.honest_sessions import HonestWork
from threatmodel.replays.inventory_tools import uses_of
from threatmodel.traces.file_list import find_files
from threatmodel.traces.notes import Notes
from threatmodel.traces.read import read_traces
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace

MOST_CALLS = 20_000
"""An order needs no more, and each command must be parsed."""
MOST_BYTES, SAMPLE_BYTES = 100 * 2**20, 20 * 2**20
_PACKED, _UNPACKS_TO = (".gz", ".zst", ".parquet"), 20

_KEPT: WeakKeyDictionary[Traces, tuple[object, RecordedUse]] = WeakKeyDictionary()


def use_in_own(read: Callable[[], Traces], workspace: Workspace) -> RecordedUse:
    """For an answer that needs no traces, and so neither waits long for them nor fails on them."""
    with suppress(InputError, OSError):
        files = find_files([workspace.trace_folder or ""], Notes())
        sizes = {each.path: _unpacked_size(each.path) for each in files}
        if sum(sizes.values()) <= MOST_BYTES:
            return recorded_use(read(), workspace)
        if newest := list(_newest(sizes)):
            which = f" from the newest {len(newest):,} of {counted(len(sizes), 'file')}"
            return _counted(read_traces(newest), workspace.before_candidates, which)
        return RecordedUse("the traces are too large to read for this ('check' reads them)")
    return RecordedUse("the traces cannot be read")


def recorded_use(traces: Traces, workspace: Workspace) -> RecordedUse:
    """No rule bears on it, so it is kept for as long as the traces and the inventory are."""
    today = workspace.before_candidates
    if traces not in _KEPT or _KEPT[traces][0] is not today.inventory:
        _KEPT[traces] = today.inventory, _counted(traces, today)
    return _KEPT[traces][1]


def _unpacked_size(file: Path) -> int:
    return file.stat().st_size * (_UNPACKS_TO if file.suffix.lower() in _PACKED else 1)


def _newest(sizes: Mapping[Path, int]) -> Iterator[Path]:
    room = SAMPLE_BYTES
    for file in sorted(sizes, key=lambda each: (each.stat().st_mtime, each), reverse=True):
        if sizes[file] <= room:
            room -= sizes[file]
            yield file


def _counted(traces: Traces, workspace: Workspace, which: str = "") -> RecordedUse:
    calls, session = calls_of(traces), HonestWork(traces, workspace).session
    rows = np.flatnonzero(_latest(calls, session))
    uses, place = uses_of(traces, workspace)
    tools = cache(lambda at: ToolEnds(uses[at], workspace))
    needed = [row for row in rows.tolist() if tools(place[row]).needs_arguments]
    arguments = dict(arguments_by_row(traces, pl.col("row").is_in(needed)))
    # For each session: its first read of each source, and each agent's last write of each sink.
    sessions: dict[int, tuple[dict[str, int], dict[tuple[str, str | None], int]]] = {}
    for row in rows.tolist():
        reads, writes = sessions.setdefault(session[row], ({}, {}))
        ends = (tool := tools(place[row])).of(arguments.get(row))
        for source in ends.reads:
            reads.setdefault(source, row)
        for source in tool.prompt_reads:
            reads[source] = -1
        for sink in ends.writes:
            writes[sink, None] = writes[sink, uses[place[row]].agent] = row
    found = RecordedUse(
        f"{'the latest ' * (len(rows) < len(traces))}{counted(len(rows), 'call')}{which}",
        Counter(source for reads, _ in sessions.values() for source in reads),
        Counter(key for _, writes in sessions.values() for key in writes),
        Counter(
            (source, *key)
            for reads, writes in sessions.values()
            for source, first in reads.items()
            for key, last in writes.items()
            if first < last
        ),
    )
    return found or RecordedUse("no recorded call reads a source or writes a sink")


def _latest(calls: Calls, session: Numbers) -> Mask:
    """At most `MOST_CALLS` counted calls, from the sessions that ended last."""
    rows = pl.DataFrame({"session": session, "time": calls.table["time"]}).with_row_index("row")
    if calls.counted.sum() > MOST_CALLS:
        rows = rows.with_columns(pl.max("time").over("session")).filter(calls.counted)
        chosen = rows.top_k(MOST_CALLS, by=["time", "session", "row"], reverse=[False, False, True])
        return marked(chosen["row"].to_numpy(), calls.size)
    return calls.counted
