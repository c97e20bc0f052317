"""Flows as other results show them: in the picture of the paths, and in a session's timeline."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import polars as pl

from threatmodel.core.errors import InputError
from threatmodel.flows.result import Flows, find_flows
from threatmodel.replays.explain.session import Arrow, Timeline
from threatmodel.replays.honest_sessions import HonestWork
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace

MOST_CALLS = 50_000
"""A result that only shows flows beside its own answer does not wait for them on more calls."""
_MOST_BYTES = 100 * 1024 * 1024


def flows_if_few(traces: Traces, workspace: Workspace) -> Flows | None:
    return find_flows(traces, workspace) if len(traces) <= MOST_CALLS else None


def walked_in_own(
    read: Callable[[], Traces], workspace: Workspace
) -> Mapping[tuple[str, str], int] | None:
    """None if the workspace's traces are large or unreadable. The picture is drawn all the same."""
    files = workspace.trace_folder.rglob("*") if workspace.trace_folder else ()
    if sum(file.stat().st_size for file in files if file.is_file()) > _MOST_BYTES:
        return None
    try:
        flows = flows_if_few(read(), workspace)
    except InputError:
        return None
    return None if flows is None else flows.walked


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
