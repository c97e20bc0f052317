"""Which rows of the audit log are one call's. A call leaves up to three, and no id joins them."""

from collections import defaultdict
from math import inf

import msgspec
import numpy as np
import polars as pl

from threatmodel.core.engine_tools import backend_name
from threatmodel.core.terms import EFFECTS
from threatmodel.traces.formats.audit_previews import Previews
from threatmodel.traces.formats.audit_rows import TIME

# The plugin reports a call as soon as it has the decision. A later report is of another call.
_REPORTED_WITHIN = 30_000_000
_OPEN_AT_ONCE = 64


class _Open(msgspec.Struct, gc=False):
    """A workstation's call that has not ended."""

    nth: int
    """Among its session's calls."""
    row: int
    time: int
    effect: str | None
    blocked: bool
    previews: tuple[int | None, ...]
    reported: bool


def first_rows(rows: pl.DataFrame, previews: Previews) -> pl.Series:
    """For each row, the one that began its call. Each session's rows are together, in order."""
    began = np.arange(rows.height, dtype=np.uint32)
    by_tool: defaultdict[int | None, list[_Open]] = defaultdict(list)
    count = 0
    events = rows.select(
        pl.col("session").ne_missing(pl.col("session").shift()),
        *("phase", pl.col("tool").to_physical(), TIME, "effect", "decision", "has_decision"),
        *("blocked", "backend", "preview"),
    )
    for row, event in enumerate(events.iter_rows(buffer_size=5_000)):
        is_new, phase, tool, time, effect, decision, has_decision, blocked, backend, preview = event
        if is_new:
            by_tool.clear()
        calls, call = by_tool[tool], None
        while calls and calls[0].nth < count - _OPEN_AT_ONCE:
            del calls[0]
        if phase == "before":
            if call := _reported(calls, time, decision, has_decision):
                call.reported = True
                call.previews += (preview,)
        elif phase == "after" and (call := _finished(calls, preview, previews)):
            calls.remove(call)
        if call:
            began[row] = call.row
            continue
        if phase != "after" and not backend:
            calls.append(_Open(count, row, time, effect, blocked, (preview,), phase == "before"))
        count += 1
    return pl.Series(began)


def _reported(
    calls: list[_Open], time: int, decision: str | None, has_decision: bool
) -> _Open | None:
    """The oldest recent call that waits for this report, or else the newest that does."""
    newest = None
    for call in calls:
        if not call.reported and (not has_decision or (decision and decision == call.effect)):
            if call.time >= time - _REPORTED_WITHIN:
                return call
            newest = call
    return newest


def _finished(calls: list[_Open], preview: int | None, previews: Previews) -> _Open | None:
    """The newest with these arguments, or else the newest: a call that failed stays open."""
    running = [call for call in reversed(calls) if not call.blocked]
    if len(running) > 1 and (arguments := previews.arguments((preview,))[0]):
        for call in running:
            if previews.arguments(call.previews)[0] == arguments:
                return call
    return running[0] if running else None


class _Decided(msgspec.Struct, gc=False):
    row: int
    agent: str | None
    tool: str
    backend: bool
    time: int
    effect: str | None
    began: int
    ended: int | None


def with_second_decisions_joined(calls: pl.DataFrame) -> pl.DataFrame:
    """A call to the engine's own MCP server is decided twice, and is still one call.

    The second decision is the backend's, under the tool's own name and with no session. The call
    is recorded with the stricter of the two.
    """
    of_engine = [tool for tool in calls["tool"].drop_nulls().unique() if backend_name(tool)]
    is_first = ~pl.col("blocked") & pl.col("tool").cast(pl.String).is_in(of_engine)
    chosen = (
        calls.lazy()
        .with_row_index("row")
        .filter(pl.when("backend").then(~pl.col("has_session")).otherwise(is_first))
        .with_columns(TIME)
        .select(_Decided.__struct_fields__)
    )
    waiting: defaultdict[tuple[str | None, str | None], list[_Decided]] = defaultdict(list)
    kept, decider = np.ones(calls.height, np.bool_), np.arange(calls.height, dtype=np.uint32)
    for values in chosen.collect().iter_rows() if of_engine else ():
        call = _Decided(*values)
        if not call.backend:
            waiting[call.agent, backend_name(call.tool)].append(call)
            continue
        running = waiting[call.agent, call.tool]
        running[:] = [each for each in running[-_OPEN_AT_ONCE:] if _is_running(each, call)]
        if running:
            # Take the call that ends first: the others can still match a later decision.
            first = min(running, key=lambda each: each.ended or inf)
            running.remove(first)
            kept[call.row] = False
            if _strictness(call) > _strictness(first):
                decider[first.row] = call.row
    return calls.with_columns(pl.col("effect", "rule").gather(decider)).filter(kept)


def _is_running(earlier: _Decided, later: _Decided) -> bool:
    if earlier.ended is not None:
        return earlier.ended > later.began
    return later.time - earlier.time <= _REPORTED_WITHIN


def _strictness(call: _Decided) -> int:
    return (None, *EFFECTS).index(call.effect)
