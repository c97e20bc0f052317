"""Signs that the inventory or the traces leave something out, and so look too quiet."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.inventory.unused import unused_tools
from threatmodel.review.inventory.gaps import find_gaps
from threatmodel.review.inventory.uses import readings, writings
from threatmodel.review.verdict.case import Case
from threatmodel.workspace.model import Workspace

_NARROWED = ("other-times", "other-agents")
"""Whoever signs must see that calls were left out."""
_NOTES = (".md", "readme", "readme.txt")
_REMEDIES = {
    "unknown-agent": "Add each to its department, or list the name under an agent's in_traces.",
    "no-agent": "Say whose they are, with an agent's in_traces or with --agent.",
    "sub-agent-missing": "Add the sub-agent's own transcript.",
    "broken-department": "Mend the file.",
}


def gap_findings(case: Case) -> Iterator[Finding]:
    yield from _warnings(case)
    yield from _emptiness(case)
    yield from _loose_ends(case)
    yield from _unlike_the_traces(case)


def _warnings(case: Case) -> Iterator[Finding]:
    """Those about another department drop out. A broken one may feed any, so it stays."""
    workspace = case.workspace
    others = workspace.inventory.departments.keys() - case.departments
    files = {workspace.inventory.departments[name].location.file for name in others}
    for each in case.traffic.replay.warnings if case.traffic else workspace.warnings:
        if each.scope not in others and not (each.location and each.location.file in files):
            severity = "high" if each.check in _NARROWED else each.severity
            yield replace(each, severity=severity, remedy=each.remedy or _REMEDIES.get(each.check))
    for problem in case.traces.skipped if case.traces is not None else ():
        place = problem.location
        if place and place.line is None and not place.file.lower().endswith(_NOTES):
            yield Finding(
                "unread-trace",
                "medium",
                f"This file {problem.message} It may stand for any number of calls.",
                (place.file,),
                location=place,
                remedy="Mend it, or move it out of the traces.",
            )


def _emptiness(case: Case) -> Iterator[Finding]:
    """Each department answers for itself: one with no agent or no path may be unfinished."""
    inventory = case.workspace.inventory
    parents = {department.parent for department in inventory.departments.values()}
    on_paths = {end.department for path in case.pairs for end in (path.start, path.end)}
    for layer in case.within:
        agents = case.agents_of(layer)
        asked = layer.key == case.key
        if not asked and (layer.kind == "agent" or layer.name in parents | on_paths):
            continue
        if not agents and not (asked and case.pairs):
            check, remedy = "no-agents", "List its agents, and what they read and change."
            message = f"{layer.name} lists no agent, so there is nothing to judge."
        elif not (case.pairs if asked else _reached(case, agents)):
            check, remedy = "no-paths", "List what is missing. If nothing is, accept this finding."
            message = (
                f"The inventory shows no way from a stranger's text to a sink in {layer.name}, "
                "which may only mean that it is unfinished."
            )
        else:
            continue
        # With other agents or tools it is another claim, which nobody has accepted.
        claim = sorted(f"{a} {tool}" for a in agents for tool in inventory.agents[a].tools)
        yield Finding(
            check, "medium", message, tuple(claim), None, layer.name, layer.location, remedy
        )


def _reached(case: Case, agents: tuple[str, ...]) -> bool:
    return any(agent in agents for path in case.pairs for agent in path.agents)


def _loose_ends(case: Case) -> Iterator[Finding]:
    """What a candidate takes away is left out on purpose, so today's lists count too."""
    workspace, today = case.workspace, case.workspace.before_candidates
    unused_today = {each.id for each in unused_tools(today.inventory)}
    for each in unused_tools(workspace.inventory):
        owners = {each.scope, *(name.partition(".")[0] for name in each.subject)}
        if each.id in unused_today and owners & case.departments:
            yield each
    yield from (each for each in _unconnected(today) if each.scope in case.departments)


def _unconnected(workspace: Workspace) -> Iterator[Finding]:
    """The sources and sinks that matter and that nothing names. `inventory` calls these low."""
    inventory = workspace.inventory
    tools = inventory.tools.values()
    of_tools = {name for t in tools for name in (*t.reads, *(write.sink for write in t.writes))}
    for gap in find_gaps(workspace, list(readings(workspace)), list(writings(workspace))):
        name = gap.subject[0]
        matters = (gap.check == "unread-source" and inventory.sources[name].outside) or (
            gap.check == "unreached-sink" and inventory.sinks[name].tier != "automatic"
        )
        if matters and name not in of_tools:
            remedy = f"{gap.remedy} If none does, accept this finding."
            yield replace(gap, severity="medium", remedy=remedy)


def _unlike_the_traces(case: Case) -> Iterator[Finding]:
    if not (traffic := case.traffic):
        return
    agents = case.workspace.inventory.agents
    unlisted: dict[str, list[str]] = defaultdict(list)
    for use, calls in traffic.count_uses(traffic.unlisted):
        unlisted[use.agent or ""].append(f"{use.tool} ({counted(calls, 'call')})")
    on_backend = traffic.agents_of(traffic.own & traffic.replay.calls.backend)
    for agent in map(agents.__getitem__, case.agents):
        place = (agent.name,), None, agent.department, agent.location
        if tools := sorted(unlisted[agent.name]):
            message = f"{agent.name} calls tools that it does not list: {listed(tools)}."
            remedy = "Their paths are unknown. Add them, for which 'threatmodel draft' is a start."
            yield Finding("unlisted-tool", "high", message, *place, remedy)
        if agent.name in on_backend and agent.origin != "backend":
            message = (
                f"The traces show {agent.name} on the backend, where no session is marked. Its "
                "paths were worked out for a workstation."
            )
            yield Finding("origin-differs", "high", message, *place, "Give it 'origin: backend'.")
