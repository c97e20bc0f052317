"""Sessions that ran in a permission mode in which the proved gates do not hold."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.paths.analysis import Analysis
from threatmodel.paths.gate_order import meets
from threatmodel.verdict.case import Case


def mode_findings(case: Case) -> Iterator[Finding]:
    bypassing: set[str] = set()
    sessions: dict[str, dict[str, int]] = defaultdict(dict)
    for agent, harness, mode, count in case.traffic.permission_modes() if case.traffic else ():
        scope = case.workspace.scope(agent or None)
        for language, _ in scope.obeyed if agent in case.involved else ():
            if language.name == harness:
                sessions[mode][agent] = count
                if language.bypasses(replace(scope.context, permission_mode=mode)):
                    bypassing.add(mode)
    for mode, counts in sessions.items():
        ran = f"{counted(sum(counts.values()), 'session')} of {listed(counts)} ran in {mode}"
        if mode in bypassing:
            message = f"{ran}, in which the harness asks nothing unless a rule says so."
            yield Finding("bypassed-permissions", "high", message, (mode, *sorted(counts)))
        elif sinks := _exposed(case, mode, counts):
            message = f"{ran}. In that mode, {listed(sinks)} would be guarded too little."
            yield Finding("looser-mode", "high", message, (mode, *sorted(counts), *sinks))
    yield from _unconfirmed(case, {agent for counts in sessions.values() for agent in counts})


def _unconfirmed(case: Case, with_modes: Container[str]) -> Iterator[Finding]:
    """Where neither the settings nor the traces say which mode sessions run in."""
    agents: dict[str, list[str]] = defaultdict(list)
    for scope in map(case.workspace.scope, sorted(case.involved)):
        for language, _ in () if scope.name in with_modes else scope.obeyed:
            if mode := language.unchosen_mode(scope.context):
                agents[mode].append(scope.name)
    for mode, names in agents.items():
        if sinks := _exposed(case, mode, names):
            message = (
                f"Nothing says which mode {listed(names)} runs in, and sessions may start in "
                f"{mode}. In that mode, {listed(sinks)} would be guarded too little."
            )
            yield Finding("mode-unconfirmed", "high", message, (mode, *names, *sinks))


def bypassed_today(case: Case) -> int:
    """How many sessions ran with the harness's asks off, as today's rules still allow."""
    today = case.workspace.before_candidates
    return sum(
        count
        for agent, harness, mode, count in (case.traffic.permission_modes() if case.traffic else ())
        if agent in case.involved and agent in today.inventory.agents
        for language, _ in (today.scope(agent).obeyed)
        if language.name == harness
        and language.bypasses(replace(today.scope(agent).context, permission_mode=mode))
    )


def _exposed(case: Case, mode: str, agents: Iterable[str]) -> list[str]:
    """The sinks of the paths that meet their tier, and would not with these agents in the mode."""
    guarded = [path for path in case.pairs if path.meets_tier and path.tier != "automatic"]
    if not guarded:
        return []
    layers = dict(case.workspace.layers)
    for name in agents:
        layers["agent", name] = layers["agent", name].overridden(permission_mode=mode)
    gates = Analysis(replace(case.workspace, layers=layers), case.scope).enforced.gates()
    return sorted({p.sink for p in guarded if not meets(gates[p.source, p.sink], p.tier)})
