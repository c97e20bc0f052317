"""Recorded attacks that would reach a sink which the paths call closed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from threatmodel.core.errors import Location
from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.paths.gate_order import GATE_OF, NEEDS, STRENGTH, Gate
from threatmodel.paths.harms import harm_of
from threatmodel.policy.columns.arrays import Mask
from threatmodel.replays.decision_table import arguments_of
from threatmodel.replays.inventory_tools import RecordedTool
from threatmodel.replays.result import Replay, replay
from threatmodel.verdict.case import Case
from threatmodel.verdict.traffic import Traffic
from threatmodel.workspace.departments.abilities import abilities
from threatmodel.workspace.departments.model import Sink


def attacks_through_closed_sinks(case: Case, traffic: Traffic) -> Iterator[Finding]:
    breaches, earlier = _breaches(case, traffic)
    if earlier:
        message = (
            f"Only a sandbox would stop {counted(len(earlier), 'recorded attack call')}, which "
            "came before it was in place."
        )
        yield Finding("attacks-before-sandbox", "medium", message)
    for name, rows in breaches.items():
        sink = case.workspace.inventory.sinks[name]
        calls = traffic.traces.calls[rows]
        first = calls.row(0, named=True)
        yield Finding(
            "attack-through-closed-sink",
            sink.severity,
            f"The paths call {name} closed, but {counted(len(rows), 'recorded attack call')} of "
            f"{listed(calls['tool'].unique(maintain_order=True))} would get through to it. The "
            f"first is in session {first['session']}.",
            (name,),
            scope=sink.department,
            location=Location(first["file"], first["line"]),
        )


def _breaches(case: Case, traffic: Traffic) -> tuple[dict[str, list[int]], set[int]]:
    """For each sink, the rows of the attack calls that get a weaker gate than it was given.

    Those that a later sandbox is taken to stop are given apart.
    """
    calls = traffic.replay.calls
    if "attack" not in calls.labelled or not calls.labelled["attack"].any():
        return {}, set()
    # In dry_run an asked read still marks its session, as it would once someone approved it.
    result = replay(traffic.traces, case.enforced.with_mode("dry_run"))
    rows = np.flatnonzero(calls.labelled["attack"] & ~_never_told(case, traffic, result))
    promised, sinks = _promised_gates(case), case.workspace.inventory.sinks
    departments = {layer.department for layer in case.within}
    breaches: dict[str, list[int]] = defaultdict(list)
    earlier: set[int] = set()
    proved = {path.sink for path in case.kinds}
    for row, arguments in zip(rows.tolist(), arguments_of(result, pl.Series(rows)), strict=True):
        use, decision = traffic.use_at(row), result.outcomes[result.outcome[row]]
        enforced = case.enforced.scope(use.agent).mode == "enforce"
        gate = GATE_OF[decision.effect] if enforced else "open"
        for name in _written(case, use, None if calls.incomplete[row] else arguments):
            ours = traffic.own[row] or sinks[name].department in departments
            # A path's gate covers whatever runs in a harness's own sandbox.
            inside = decision.sandboxed and name in proved
            if inside or not ours or STRENGTH[gate] >= STRENGTH[promised[name]]:
                continue
            closed = all((use.agent, t.name, name) in case.sandboxed_writes for t in use.entries)
            if not closed or (calls.ok[row] and _was_in_place(case, use, calls.table["time"][row])):
                breaches[name].append(row)
            elif calls.ok[row]:
                earlier.add(row)
    return breaches, earlier


def _promised_gates(case: Case) -> dict[str, Gate]:
    """The weakest gate promised for each sink: that of its paths, or with none, of its tier."""
    found: dict[str, list[Gate]] = defaultdict(list)
    for path in case.kinds:
        found[path.sink].append("open" if path.gate == "unknown" else path.gate)

    def promised(sink: Sink) -> Gate:
        if sink.name not in found:
            return NEEDS[sink.tier]
        enough: Gate = "deny" if sink.tier == "never" else "ask"
        return min([enough, *found[sink.name]], key=STRENGTH.__getitem__)

    return {name: promised(sink) for name, sink in case.workspace.inventory.sinks.items()}


def _never_told(case: Case, traffic: Traffic, result: Replay) -> Mask:
    """The calls of the sessions in which every read of outside text would be stopped."""
    inventory, work = case.workspace.inventory, traffic.work
    sources = inventory.sources

    def reads_outside(use: RecordedTool) -> bool:
        return any(sources[name].outside for tool in use.entries for name in tool.reads)

    def is_prompted(use: RecordedTool) -> bool:
        agent = inventory.agents.get(use.agent or "")
        return bool(agent and any(sources[name].outside for name in agent.prompt_reads))

    denied = result.where(lambda decision: decision.effect == "deny") & traffic.switched
    reads, stopped = traffic.where(reads_outside), denied | work.taken_away(result)
    told = work.sessions_of((reads & ~stopped) | traffic.where(is_prompted))
    return np.asarray((work.sessions_of(reads) & ~told).take(work.session))


def _written(case: Case, use: RecordedTool, arguments: Mapping[str, Any] | None) -> set[str]:
    """The sinks that a call may change. A shell may do the work of other tools too."""
    if not (use.listed and use.agent):
        return set()
    agent, scope = case.workspace.inventory.agents[use.agent], case.workspace.scope(use.agent)
    called = {tool.name for tool in use.entries}
    return {
        write.sink
        for tool, other in abilities(case.workspace.inventory, agent)
        if tool.name in called
        for write in (other or tool).writes
        if other or arguments is None or harm_of(tool, write, scope, agent).describes(arguments)
    }


def _was_in_place(case: Case, use: RecordedTool, time: datetime | None) -> bool:
    """Whether this very sandbox may have been there at the time. If not, it is believed."""
    today = case.workspace.before_candidates.scope(use.agent).sandbox
    sandbox = case.workspace.scope(use.agent).sandbox
    if not (today and sandbox):
        return today == sandbox
    since = sandbox.since or today.since
    return today == sandbox and not (time and since and time.replace(tzinfo=UTC) < since)
