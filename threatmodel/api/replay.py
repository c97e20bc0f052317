"""Replay, from Python."""

from collections.abc import Iterable
from os import PathLike
from typing import TYPE_CHECKING

from threatmodel.api.workspace import Change, File, Workspace, as_candidate
from threatmodel.core.terms import Mode
from threatmodel.policy.documents import Policy
from threatmodel.replays import result
from threatmodel.replays.cluster import Scheduler
from threatmodel.replays.overview.result import Given, as_traces
from threatmodel.replays.result import Replay
from threatmodel.replays.selection import When
from threatmodel.workspace.load import standalone
from threatmodel.workspace.model import Workspace as Model

if TYPE_CHECKING:
    pass

Rules = Workspace | Model | Policy | File | Iterable[Policy | File]


def replay(
    traces: Given,
    rules: Rules = (),
    *,
    mode: Mode | None = None,
    taint_sources: Iterable[str] | None = None,
    candidate: Change | None = None,
    agent: str | None = None,
    since: When | None = None,
    until: When | None = None,
    recorded_provenance: bool = False,
    scheduler: Scheduler | None = None,
) -> Replay:
    """Decide each recorded call as the engine would.

    `rules` is a workspace, a policy or several; the baseline always comes first. `mode` and
    `taint_sources` replace those of every scope. Pass the same `traces` again to try other
    rules: what was worked out on them is kept. `scheduler` is a Dask client or address.
    """
    workspace = _model(rules, taint_sources)
    if candidate is not None:
        workspace = workspace.with_candidate(as_candidate(candidate))
    if mode is not None:
        workspace = workspace.with_mode(mode)
    calls = as_traces(traces, workspace, agent, since, until)
    return result.replay(calls, workspace, recorded_provenance, scheduler)


def _model(rules: Rules, taint_sources: Iterable[str] | None) -> Model:
    model = rules.model if isinstance(rules, Workspace) else rules
    if isinstance(model, Model):
        return model if taint_sources is None else model.with_taint_sources(taint_sources)
    policies = [model] if isinstance(model, Policy | str | PathLike) else model
    return standalone(policies, taint_sources)
