"""The audit log of agentic-organization. A call leaves up to three rows, and no id joins them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

from threatmodel.core.engine_tools import backend_name
from threatmodel.core.terms import EFFECTS, PROVENANCES
from threatmodel.traces.batches import Call, Format
from threatmodel.traces.formats.audit_gaps import (
    report_full_page,
    report_holes,
    report_missing_arguments,
)
from threatmodel.traces.formats.audit_rows import CALL_ACTIONS, Row, is_row, merged, read_page
from threatmodel.traces.results import result_without_call
from threatmodel.traces.source import Source
from threatmodel.traces.values import name_of, object_in

# The plugin reports a call as soon as it has the decision. A later report is of another call.
_REPORTED_WITHIN = 30_000_000
_OPEN_AT_ONCE = 64


@dataclass
class _Attempt:
    """A call, and the positions in the log at which it began and ended."""

    call: Call
    began: int
    reported: bool = False
    blocked: bool = False
    ended: int | None = None
    has_session: bool = True


def _read(sources: Sequence[Source]) -> Iterable[Call]:
    pages = list(map(read_page, sources))
    rows = merged(pages)
    report_holes(rows)
    for page in pages:
        report_full_page(page, rows)
    without_arguments = report_missing_arguments(rows)
    sessions: defaultdict[str, list[tuple[int, Row]]] = defaultdict(list)
    for position, row in enumerate(rows):
        if row.action in CALL_ACTIONS:
            session = name_of(row.details["session_ref"]) or f"{row.agent} (no session)"
            sessions[session].append((position, row))
    attempts = [attempt for name, own in sessions.items() for attempt in _attempts(name, own)]
    attempts.sort(key=lambda attempt: attempt.began)
    attempts = list(_with_second_decisions_joined(attempts))
    for attempt in attempts:
        # The `{}` of a plugin that never sends arguments does not mean that there were none.
        if attempt.call.agent in without_arguments and not attempt.call.args:
            attempt.call.args = None
    return (attempt.call for attempt in attempts)


def _attempts(session: str, rows: Iterable[tuple[int, Row]]) -> list[_Attempt]:
    attempts: list[_Attempt] = []
    has_events = False
    for position, row in rows:
        phase = "decision" if row.action == "policy_decision" else row.details["phase"]
        if phase not in ("decision", "before", "after"):
            if phase != "permission_asked":
                row.source.skip("the tool event has no phase that we know.", row.line)
            continue
        has_events = has_events or phase != "decision"
        attempt = None if phase == "decision" else _open_attempt(attempts, row, phase)
        if attempt is None:
            attempt = _begin(session, row, position, phase)
            attempts.append(attempt)
        call = attempt.call
        if not call.args and row.details["args_preview"] is not None:
            call.args, call.args_cut = object_in(row.details["args_preview"])
        if phase == "before":
            attempt.reported = True
        elif phase == "after":
            attempt.ended, call.ok = position, not row.details["error"]
    for attempt in attempts:
        # Only a finished call leaves an `after`, but a log of decisions alone cannot tell.
        if attempt.ended is None:
            silent = attempt.call.origin == "backend" or not has_events
            attempt.call.ok = silent and not attempt.blocked
    _mark_turns(attempts)
    return attempts


def _begin(session: str, row: Row, position: int, phase: str) -> _Attempt:
    details = row.details
    call = Call(
        source=row.source,
        line=row.line,
        session=session,
        agent=row.agent,
        time=row.time,
        tool=row.tool,
        origin="backend" if details["source"] == "backend" else "workstation",
        recorded_effect=_word(details["effect"] or details["decision"], EFFECTS),
        recorded_rule=name_of(details["matched_rule"]),
    )
    if phase == "after":
        # The call was decided outside the log, yet what it read still taints the session.
        call.copied = True
        row.source.notes.warn(result_without_call(row.source.place(row.line)))
    else:
        call.recorded_provenance = _word(details["provenance"], PROVENANCES)
    has_session = name_of(details["session_ref"]) is not None
    return _Attempt(call, position, blocked=details["enforced"] is True, has_session=has_session)


def _open_attempt(attempts: list[_Attempt], row: Row, phase: str) -> _Attempt | None:
    """The earlier call that a tool event belongs to."""
    candidates = [
        attempt
        for attempt in attempts[-_OPEN_AT_ONCE:]
        if attempt.call.tool == row.tool
        and attempt.ended is None
        and attempt.call.origin == "workstation"
    ]
    if phase == "after":
        # The newest, since a call that failed stays open for ever.
        running = [attempt for attempt in reversed(candidates) if not attempt.blocked]
        arguments, _ = object_in(row.details["args_preview"])
        same = [attempt for attempt in running if arguments and attempt.call.args == arguments]
        return next(iter(same or running), None)
    waiting = [
        attempt
        for attempt in candidates
        if not attempt.reported and row.details["decision"] in (None, attempt.call.recorded_effect)
    ]
    since = (row.time or 0) - _REPORTED_WITHIN
    recent = [attempt for attempt in waiting if (attempt.call.time or 0) >= since]
    return next(iter(recent or reversed(waiting)), None)


def _with_second_decisions_joined(attempts: list[_Attempt]) -> Iterator[_Attempt]:
    """A call to the engine's own MCP server is decided twice, and is still one call.

    The second decision is the backend's, under the tool's own name and with no session. The call
    is recorded with the stricter of the two.
    """
    waiting: defaultdict[tuple[str | None, str], list[_Attempt]] = defaultdict(list)
    for attempt in attempts:
        call = attempt.call
        if call.origin == "workstation":
            if not attempt.blocked and (name := backend_name(call.tool or "")):
                waiting[call.agent, name].append(attempt)
        elif not attempt.has_session:
            running = waiting[call.agent, call.tool]
            running[:] = [each for each in running[-_OPEN_AT_ONCE:] if _is_running(each, attempt)]
            if running:
                # Take the call that ends first: the others can still match a later decision.
                first = min(running, key=lambda each: each.ended or inf)
                running.remove(first)
                if _strictness(call) > _strictness(first.call):
                    first.call.recorded_effect = call.recorded_effect
                    first.call.recorded_rule = call.recorded_rule
                continue
        yield attempt


def _is_running(earlier: _Attempt, later: _Attempt) -> bool:
    if earlier.ended is not None:
        return earlier.ended > later.began
    return (later.call.time or 0) - (earlier.call.time or 0) <= _REPORTED_WITHIN


def _strictness(call: Call) -> int:
    return (None, *EFFECTS).index(call.recorded_effect)


def _mark_turns(attempts: list[_Attempt]) -> None:
    """A call shares a turn with those still running, unless the plugin saw taint between them."""
    turn, busy_until, provenance = 0, -1, None
    for attempt in attempts:
        if attempt.began > busy_until or attempt.call.recorded_provenance != provenance:
            turn, busy_until = turn + 1, -1
        attempt.call.turn = str(turn)
        busy_until = max(busy_until, attempt.ended or -1)
        provenance = attempt.call.recorded_provenance


def _word(value: Any, words: Sequence[str]) -> str | None:
    return value if value in words else None


FORMAT = Format.of_calls("agentic-organization audit log", is_row, _read)
