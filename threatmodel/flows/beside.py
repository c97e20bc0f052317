"""Flows as other results show them: in the picture of the paths, and in a session's timeline."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import polars as pl

from threatmodel.core.errors import InputError
from threatmodel.flows.result import find_flows
from threatmodel.replays.explain.session import Arrow, Timeline
from threatmodel.replays.honest_sessions import HonestWork
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace

MOST_CALLS = 200_000
"""A picture does not keep its reader waiting for the flows of more calls, or of larger files."""
_MOST_BYTES = 500 * 1024 * 1024


def walked_in_own(
    read: Callable[[], Traces], workspace: Workspace
) -> Mapping[tuple[str, str], int] | None:
    """None if the workspace's traces are large or unreadable. The picture is drawn all the same."""
    files = workspace.trace_folder.rglob("*") if workspace.trace_folder else ()
    if sum(file.stat().st_size for file in files if file.is_file()) > _MOST_BYTES:
        return None
    try:
        traces = read()
        if not any(file.may_have_text for file in traces.files):
            return {}
        return find_flows(traces, workspace).walked if len(traces) <= MOST_CALLS else None
    except InputError:
        return None


def with_arrows(timeline: Timeline, traces: Traces, workspace: Workspace) -> Timeline:
    """Only the session is matched, with its parents and sub-agents."""
    families = pl.Series(HonestWork(traces, workspace).session)
    own = families.filter(traces.calls["session"] == timeline.session).implode()
    family = replace(traces, calls=traces.calls.filter(families.is_in(own)))
    flows = find_flows(family, workspace)
    arrows = tuple(
        Arrow(
            each.session, each.call, each.argument, each.from_session, each.from_call, each.sentence
        )
        for each in flows
        if timeline.session in (each.session, each.from_session)
    )
    return replace(timeline, arrows=arrows, cannot_tell=len(flows.cannot_tell))
