"""Narrowing traces to one agent or one period, without losing what tainted their sessions."""

import re
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path

import polars as pl

from threatmodel.core.errors import InputError, did_you_mean
from threatmodel.core.findings import Finding
from threatmodel.core.inputs import note_input
from threatmodel.core.words import listed, share
from threatmodel.replays.calls import calls_of
from threatmodel.replays.placement import place
from threatmodel.traces.table import Traces
from threatmodel.traces.times import microseconds
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.trace_agents import derived, naming, with_agents

When = str | date | datetime

_DAY = timedelta(days=1) // timedelta(microseconds=1)
_CLOCK = re.compile(r"\d:\d|\dT\d|\d{9}|\d ?[ap]m\b", re.IGNORECASE)
_DAY_OF_MONTH = re.compile(r"\d+\D+\d+\D+\d|\d{8}|[a-z].*\d\D+\d|\d\W*[a-z]+\W*\d", re.IGNORECASE)


def select(
    traces: Traces,
    workspace: Workspace,
    agent: str | None = None,
    since: When | None = None,
    until: When | None = None,
) -> Traces:
    """The traces under the inventory's agent names, narrowed. Asking again gives the same object.

    What is left out of a session stays as its history: it passes on taint and is not counted.
    """
    for file in traces.files:
        note_input(Path(file.path))
    named = with_agents(traces, workspace.inventory)
    if agent is None and since is None and until is None:
        return named
    start, end = _instant(since, "since"), _instant(until, "until")

    def narrow() -> Traces:
        own = named if agent is None else _of_agent(named, workspace, agent)
        return _without_idle_sessions(_in_period(own, start, end))

    return derived(traces, (naming(workspace.inventory), agent, start, end), narrow)


def around_session(traces: Traces, session: str) -> Traces:
    """All that bears on one session's decisions: its own calls, and those of its ancestors.

    The traces stay whole if that leaves no call that counts, as for a mistyped name.
    """
    calls = traces.calls
    parents = calls.select("session", "parent_session").drop_nulls().unique()
    family = {session}
    while more := set(parents.filter(pl.col("session").is_in(family))["parent_session"]) - family:
        family |= more
    narrowed = replace(traces, calls=calls.filter(pl.col("session").is_in(family)))
    return narrowed if len(narrowed) else traces


def made_in_session(traces: Traces) -> pl.Series:
    """The calls that their session made itself, those outside a selected period included."""
    calls = traces.calls
    return calls["made"] if "made" in calls else ~calls["copied"]


def _instant(when: When | None, which: str) -> int | None:
    """Microseconds. A day with no time of day runs to its end as `until`."""
    if when is None:
        return None
    is_day = not _CLOCK.search(when) if isinstance(when, str) else type(when) is date
    try:
        instant = microseconds(when)
    except ValueError as error:
        raise InputError(f"--{which} '{when}' {error}.") from None
    if instant is None or (is_day and not _DAY_OF_MONTH.search(str(when))):
        raise InputError(f"--{which} '{when}' names no day; write it like 2027-01-31.")
    return instant + _DAY - 1 if is_day and which == "until" else instant


def _of_agent(traces: Traces, workspace: Workspace, name: str) -> Traces:
    """The agent's calls, its sub-agents', and those that the traces give to no known agent."""
    calls = calls_of(traces)
    under = calls.agent_names.gather(place(calls, workspace).under)
    known = set(workspace.inventory.agents)
    named = set(calls.agent_names.drop_nulls())
    if name not in known | named and (named or known):
        where = "the traces or the workspace" if known else "the traces"
        hint = did_you_mean(name[:100], known | named)
        raise InputError(f"There is no agent named '{name}' in {where}.{hint}")
    counted = pl.Series(calls.counted)
    # If the inventory knows none of the names, they are a harness's, such as opencode's `build`.
    foreign = name in known and known.isdisjoint(named)
    adopted = under.is_null() | foreign if name in known or not named else pl.Series([False])
    own = adopted | under.eq_missing(name) | traces.calls["agent"].eq_missing(name)
    if not (own & counted).any():
        raise InputError(f"The traces hold no call of {name}, only of {listed(sorted(named))}.")
    notes = []
    if named and (taken := int((adopted & counted).sum())):
        whose = f"are recorded under {listed(sorted(named))}" if foreign else "name no agent"
        message = f"{share(taken, len(traces))} calls {whose}, and are taken for {name}'s."
        notes.append(Finding("agent-assumed", "low", message))
    if left := int((~own & counted).sum()):
        message = f"{share(left, len(traces))} calls are not {name}'s, and are left out."
        notes.append(Finding("other-agents", "low", message))
    table = traces.calls.with_columns(
        agent=pl.when(own & adopted).then(pl.lit(name)).otherwise("agent"),
        copied=~(own & counted),
    )
    return replace(traces, calls=table, warnings=(*traces.warnings, *notes))


def _in_period(traces: Traces, start: int | None, end: int | None) -> Traces:
    if start is None and end is None:
        return traces
    if start is not None and end is not None and start > end:
        raise InputError("--since is later than --until.")
    table = traces.calls
    counted, time = ~table["copied"], table["time"].to_physical()
    first, last = table.filter(counted).select(pl.min("time"), last=pl.max("time")).row(0)
    if first is None:
        raise InputError("The traces have no times, so --since and --until cannot be applied.")
    outside = (time < (start or 0)) | (time > end if end is not None else False)
    kept = counted & ~outside.fill_null(False)
    if not (kept & time.is_not_null()).any():
        raise InputError(
            f"No call falls in that period. The traces run from {first:%Y-%m-%d %H:%M} "
            f"to {last:%Y-%m-%d %H:%M} UTC."
        )
    notes = []
    if left := len(traces) - int(kept.sum()):
        message = f"{share(left, len(traces))} calls are outside the period, and are left out."
        notes.append(Finding("other-times", "low", message))
    if untimed := int((kept & time.is_null()).sum()):
        message = f"{share(untimed, int(kept.sum()))} calls have no time, so they are kept."
        notes.append(Finding("no-time", "medium", message))
    return replace(
        traces,
        calls=table.with_columns(copied=~kept, made=made_in_session(traces)),
        warnings=(*traces.warnings, *notes),
    )


def _without_idle_sessions(traces: Traces) -> Traces:
    """A parent stays even if none of its calls counts, since it gives its children their scope."""
    session = pl.col("session")
    is_parent = session.is_in(pl.col("parent_session").drop_nulls().implode())
    needed = ~pl.col("copied").all().over(session) | is_parent
    return replace(traces, calls=traces.calls.filter(needed))
