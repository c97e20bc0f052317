"""The load that the rules put on people: who is interrupted, by what, and how often.

Calls that fail closed are counted apart. Sessions are honest ones, as honest_sessions.py defines.
"""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from threatmodel.core.errors import InputError, did_you_mean
from threatmodel.policy.columns.arrays import Mask, Numbers, text_column
from threatmodel.policy.conditions import UNPARSEABLE
from threatmodel.policy.shell.reasons import why_unparseable
from threatmodel.replays.calls import NEVER
from threatmodel.replays.decision_table import arguments_of
from threatmodel.replays.decisions import Decisions
from threatmodel.replays.honest_sessions import HonestWork

KEYS = ("rule", "tool", "agent", "department", "week")
DEFAULT_EFFECT = "(default effect)"

_MAX_FILLED_WEEKS = 260
_ASKED = pl.col("effect") == "ask"
_DENIED = (pl.col("effect") == "deny") & ~pl.col("fail_closed")


def by_rules(replay: Decisions) -> Mask:
    """The calls that a rule or the default effect asks or denies: what `enforce` adds."""
    return replay.where(lambda decision: decision.effect != "allow" and not decision.fail_closed)


def breakdown(replay: Decisions, work: HonestWork, key: str) -> pl.DataFrame:
    """Counts for each value of `key`, the most interrupted first. Weeks are in order."""
    if key not in KEYS:
        raise InputError(f"A replay cannot be broken down by '{key}'.{did_you_mean(key, KEYS)}")
    if key == "rule":
        return _by_rule(replay, work)
    counted = replay.calls.counted
    of_sessions = {
        "session": pl.Series(work.session[counted]),
        "honest": pl.Series(work.calls[counted]),
        "hit": pl.Series(work.honest_interruptions(replay)[counted]),
    }
    group = pl.col("time").dt.truncate("1w").dt.date() if key == "week" else pl.col(key)
    counts = (
        replay.rows.lazy()
        .with_columns(**of_sessions)
        .group_by(group.alias(key), "session")
        .agg(
            pl.col("honest", "hit").any(),
            calls=pl.len(),
            ask=_ASKED.sum(),
            deny=_DENIED.sum(),
            fail_closed=pl.sum("fail_closed"),
        )
        .group_by(key)
        .agg(
            pl.sum("calls", "ask", "deny", "fail_closed"),
            sessions=pl.sum("honest"),
            interrupted=pl.sum("hit"),
        )
        .collect(engine="streaming")
        .cast({pl.UInt32: pl.Int64, pl.Categorical: pl.String})
    )
    if key == "week":
        return _with_quiet_weeks(counts.drop_nulls("week").sort("week"))
    order = [pl.col("ask") + pl.col("deny"), pl.col("fail_closed"), pl.col("calls"), pl.col(key)]
    return counts.sort(order, descending=[True, True, True, False], nulls_last=True)


def _by_rule(replay: Decisions, work: HonestWork) -> pl.DataFrame:
    rows = np.flatnonzero(by_rules(replay))
    rules = [each.rule for each in replay.outcomes]
    default = DEFAULT_EFFECT if replay.has_engine else "(no rule allows it)"
    names = pl.DataFrame(
        {
            "rule": text_column([rule.name if rule else default for rule in rules]),
            "effect": [each.effect for each in replay.outcomes],
            "written_at": text_column([str((rule and rule.location) or "") for rule in rules]),
        }
    )
    fired = {"outcome": replay.outcome, "session": work.session, "honest": work.calls}
    return (
        pl.LazyFrame({name: column[rows] for name, column in fired.items()})
        .group_by(pl.col("outcome").cast(pl.UInt32), "session", "honest")
        .len()
        .join(names.lazy().with_row_index("outcome"), on="outcome")
        .group_by(names.columns)
        .agg(calls=pl.sum("len"), sessions=pl.col("session").filter("honest").n_unique())
        .collect(engine="streaming")
        .cast({pl.UInt32: pl.Int64})
        .sort("calls", *names.columns, descending=[True, False, False, False])
    )


def _with_quiet_weeks(weeks: pl.DataFrame) -> pl.DataFrame:
    if weeks.is_empty():
        return weeks
    every = pl.date_range(weeks["week"][0], weeks["week"][-1], "1w", eager=True).to_frame("week")
    if every.height > _MAX_FILLED_WEEKS:
        return weeks
    return every.join(weeks, on="week", how="left", maintain_order="left").fill_null(0)


@dataclass(frozen=True)
class Period:
    start: datetime
    end: datetime

    @property
    def days(self) -> int:
        """Calendar days, the first and the last included."""
        return (self.end.date() - self.start.date()) // timedelta(days=1) + 1


def period(replay: Decisions) -> Period | None:
    time = pl.col("time").filter(~pl.col("copied"))
    start, end = replay.traces.calls.select(time.min(), end=time.max()).row(0)
    return Period(start, end) if start else None


def first_interruptions(replay: Decisions, work: HonestWork) -> Numbers:
    """For each interrupted session, the number of the call that does it, counting from 1."""
    calls, session = replay.calls, work.session
    rows = np.flatnonzero(work.honest_interruptions(replay)).astype(np.uint32)
    first = np.full(len(calls.session_names), NEVER, np.uint32)
    np.minimum.at(first, session[rows], rows)
    so_far = calls.counted & (np.arange(calls.size) <= first.take(session))
    return np.bincount(session[so_far], minlength=len(first)).compress(first != NEVER)


@dataclass(frozen=True)
class Blocked:
    """The calls that fail closed for one reason, and the row of the first."""

    reason: str
    calls: int
    sessions: int
    row: int


def blocked(replay: Decisions) -> list[Blocked]:
    """The calls that are blocked even in dry_run, the most common reason first."""
    rows = np.flatnonzero(replay.where(lambda decision: decision.fail_closed))
    reasons = [replay.outcomes[place].reason for place in replay.outcome[rows].tolist()]
    unparsed = [at for at, reason in enumerate(reasons) if reason == UNPARSEABLE.reason]
    for at, cause in zip(unparsed, _parse_failures(replay, rows[unparsed]), strict=True):
        reasons[at] += f": {cause}"
    groups = (
        pl.DataFrame({"reason": text_column(reasons), "row": rows})
        .with_columns(session=replay.calls.session[rows])
        .group_by("reason")
        .agg(pl.len(), pl.col("session").n_unique(), pl.min("row"))
        .sort("len", "reason", descending=[True, False])
    )
    return [Blocked(*group) for group in groups.rows()]


def _parse_failures(replay: Decisions, rows: Numbers) -> list[str]:
    cut = replay.traces.calls["args_cut"].gather(rows).to_list()
    commands = [str((each or {})["command"]) for each in arguments_of(replay, pl.Series(rows))]
    too_complex = replay.too_complex[rows].tolist()
    causes: dict[str, str] = {}

    def cause(command: str, is_cut: bool, gave_up: bool) -> str:
        if is_cut:
            return "it is cut off in the trace (uncertain)"
        if gave_up:
            return "too complex to follow (uncertain)"
        if command not in causes:
            causes[command] = why_unparseable(command)
        return causes[command]

    return list(map(cause, commands, cut, too_complex))


def tainting_tools(replay: Decisions) -> Counter[str]:
    """How many sessions each tool was the one to taint."""
    rows = replay.taint.tainted_by
    return Counter(replay.traces.calls["tool"].gather(rows[rows != NEVER]).to_list())
