"""A recorded session, call by call."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from threatmodel.core.errors import InputError, Location, did_you_mean
from threatmodel.core.findings import Finding
from threatmodel.core.json_text import decode_json
from threatmodel.core.words import counted, listed
from threatmodel.policy.call import Call, Context
from threatmodel.policy.evaluate import Decision
from threatmodel.policy.wording import decision_json
from threatmodel.render.result import Result
from threatmodel.replays.calls import NEVER
from threatmodel.replays.decision_table import arguments_of
from threatmodel.replays.decisions import Decisions
from threatmodel.replays.explain.call import Explanation, Recorded, explain_in
from threatmodel.replays.native_calls import CONTEXT, as_recorded, with_mode
from threatmodel.workspace.scopes import Scope

if TYPE_CHECKING:
    import pandas as pd

_MOST_NAMES_COMPARED = 5000


@dataclass(frozen=True)
class Moment:
    recorded: Recorded
    call: Call
    args: Mapping[str, Any] | None
    """None where they were not recorded."""
    decision: Decision
    taints: bool
    certain: bool
    copied: bool

    def to_json(self) -> dict[str, Any]:
        return {
            **self.recorded.to_json(),
            "engine_tool": self.call.tool,
            "args": self.args,
            "provenance": self.call.provenance,
            **decision_json(self.decision),
            "location": str(self.recorded.location),
            "taints": self.taints,
            "certain": self.certain,
            "doubt": self.decision.doubt,
            "sandboxed": self.decision.sandboxed,
            "copied": self.copied,
        }


class Arrow(NamedTuple):
    """A value that went from one call's result into another's argument."""

    session: str
    call: int
    argument: str
    from_session: str
    from_call: int | None
    """None for the prompt."""
    sentence: str


@dataclass(frozen=True, eq=False, repr=False)
class Timeline(Result):
    session: str
    moments: tuple[Moment, ...]
    warnings: tuple[Finding, ...] = ()
    has_taint: bool = True
    arrows: tuple[Arrow, ...] = ()
    """The flows into and out of this session."""
    cannot_tell: int = 0
    """How many calls, here or in a parent or sub-agent, may have a flow that was not found."""

    _VIEW = "timeline_view"

    def to_json(self) -> list[dict[str, Any]]:
        return [
            moment.to_json() | {"flows": [each._asdict() for each in self.arrows_into(moment)]}
            for moment in self.moments
        ]

    def arrows_into(self, moment: Moment) -> list[Arrow]:
        here = self.session, moment.recorded.number
        return [each for each in self.arrows if (each.session, each.call) == here]

    @cached_property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.to_json()).set_index("call")


def timeline(replay: Decisions, session: str) -> Timeline:
    rows = _rows_of(replay, session)
    has_taint = bool(replay.placement.under_engine[rows].any())
    return Timeline(session, _moments(replay, rows), replay.warnings, has_taint)


def explain_recorded(replay: Decisions, session: str, number: int) -> Explanation:
    """The call at this place in a session, counting from 1."""
    rows = _rows_of(replay, session)
    if not 1 <= number <= len(rows):
        raise InputError(
            f"Session '{session}' has {counted(len(rows), 'call')}, so there is no call {number}."
        )
    moments = _moments(replay, rows[:number])
    moment = moments[-1]
    row = rows[number - 1]
    scope = replay.placement.scopes[replay.placement.under[row]]
    causes = (each.recorded for each in moments if each.taints)
    found = explain_in(scope, _as_recorded(replay, row, scope, moment.call), replay.warnings)
    return replace(
        found,
        decision=replace(found.decision, doubt=moment.decision.doubt),
        recorded=moment.recorded,
        tainted_by=next(causes, None) if moment.call.provenance == "untrusted" else None,
        certain=moment.certain,
    )


def _as_recorded(replay: Decisions, row: int, scope: Scope, call: Call) -> Call:
    """A harness's own rules need its own names, and where the call was made."""
    if not scope.native:
        return call
    facts = as_recorded(replay.traces, np.array([row])).row(0, named=True)
    context = with_mode(Context(*map(facts.get, CONTEXT)), scope.context.permission_mode)
    args = decode_json(facts["args"] or "{}")
    return replace(call, tool=facts["tool"], args=args, context=context)


def call_at(replay: Decisions, place: str) -> tuple[str, int]:
    """The session and the number of the call at `FILE:LINE`."""
    file, _, line = place.rpartition(":")
    if not file or not line.isdecimal():
        raise InputError(f"'{place}' is not a place in a trace. Write FILE:LINE.")
    calls = replay.traces.calls
    wanted = Path(file).resolve()
    names = calls["file"].unique().drop_nulls().to_list()
    files = [name for name in names if Path(name).resolve() == wanted or Path(name).name == file]
    here = pl.col("file").cast(pl.String).is_in(files) & (pl.col("line") == min(int(line), NEVER))
    rows = np.flatnonzero(replay.calls.where(here)).tolist()
    sessions = zip(calls["session"].gather(rows), rows, strict=True)
    found = [(name, _rows_of(replay, name).index(row) + 1) for name, row in sessions]
    if not found:
        raise InputError("no call was read from this line.", Location(file, int(line)))
    if len(found) > 1:
        choices = listed((f"--session {name} --call {number}" for name, number in found), last="or")
        raise InputError(f"holds several calls. Give {choices}.", Location(file, int(line)))
    return found[0]


def _rows_of(replay: Decisions, session: str) -> list[int]:
    rows: list[int] = np.flatnonzero(replay.calls.where(pl.col("session") == session)).tolist()
    if not rows:
        hint = did_you_mean(session[:100], replay.calls.session_names.head(_MOST_NAMES_COMPARED))
        raise InputError(f"The traces have no session '{session}'.{hint}")
    return rows


def _moments(replay: Decisions, rows: list[int]) -> tuple[Moment, ...]:
    facts = replay.traces.calls.select("session", "tool", "engine_tool", "file", "line")[rows]
    tainting = replay.taint.tainted_by[replay.calls.session[rows[0]]]
    moments = []
    for number, (row, fields, args) in enumerate(
        zip(rows, facts.rows(), arguments_of(replay, rows), strict=True), start=1
    ):
        session, tool, engine_tool, file, line = fields
        call = Call(
            engine_tool if replay.placement.under_engine[row] else tool,
            args or {},
            "untrusted" if replay.taint.untrusted[row] else "trusted",
            "backend" if replay.placement.backend[row] else "workstation",
        )
        moments.append(
            Moment(
                Recorded(session, number, tool, Location(file, line)),
                call,
                args,
                replay.outcomes[replay.outcome[row]],
                taints=bool(row == tainting),
                certain=not replay.uncertain[row],
                copied=not replay.calls.counted[row],
            )
        )
    return tuple(moments)
