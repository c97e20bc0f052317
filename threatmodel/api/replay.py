"""Replay, from Python."""

from collections.abc import Iterable
from os import PathLike

from threatmodel.api.shown import Shown
from threatmodel.core.errors import InputError
from threatmodel.core.terms import Mode
from threatmodel.policy.documents import Policy
from threatmodel.replay import run
from threatmodel.traces.read import read_traces
from threatmodel.traces.table import Traces
from threatmodel.views.blocks import Block
from threatmodel.views.replay import describe
from threatmodel.workspace.candidates import Candidate, NewPolicy, read_candidate
from threatmodel.workspace.load import standalone
from threatmodel.workspace.model import Workspace

File = str | PathLike[str]
Rules = Workspace | Policy | File | Iterable[Policy | File]


class Replay(Shown, run.Replay):
    def _describe(self) -> list[Block]:
        return describe(self)


def replay(
    traces: Traces | File,
    rules: Rules = (),
    *,
    mode: Mode | None = None,
    taint_sources: Iterable[str] | None = None,
    candidate: Candidate | Policy | File | None = None,
    recorded_provenance: bool = False,
) -> Replay:
    """Decide each recorded call as the engine would.

    `rules` is a workspace, a policy or several; the baseline always comes first. `mode` applies to
    every scope, and `taint_sources` replaces the engine's list. Pass the same `traces` again to
    try other rules: what was worked out on them is kept.
    """
    workspace = _workspace(rules, taint_sources)
    if candidate is not None:
        workspace = workspace.with_candidate(_candidate(candidate))
    if mode is not None:
        workspace = workspace.with_mode(mode)
    if not isinstance(traces, Traces):
        traces = read_traces(traces)
    return Replay.of(run.replay(traces, workspace, recorded_provenance))


def _workspace(rules: Rules, taint_sources: Iterable[str] | None) -> Workspace:
    if not isinstance(rules, Workspace):
        policies = [rules] if isinstance(rules, Policy | str | PathLike) else rules
        return standalone(policies, taint_sources)
    if taint_sources is not None:
        raise InputError(
            "taint_sources goes with bare policies. A workspace has its own, for each scope: "
            "to try others, give a candidate."
        )
    return rules


def _candidate(given: Candidate | Policy | File) -> Candidate:
    if isinstance(given, Policy):
        return NewPolicy(given)
    return given if isinstance(given, Candidate) else read_candidate(given)
