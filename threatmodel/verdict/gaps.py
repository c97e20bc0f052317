"""Signs that the inventory or the traces leave something out, and so look too quiet."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.inventory.gaps import loose_ends
from threatmodel.runtimes.local_tools import is_malformed
from threatmodel.verdict.case import Case
from threatmodel.workspace.departments.abilities import as_seen
from threatmodel.workspace.departments.unused import unused_tools
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Layer
from threatmodel.workspace.untranslated_names import untranslated_names

if TYPE_CHECKING:
    from threatmodel.verdict.traffic import Traffic

_NARROWED = ("other-times", "other-agents")
"""Whoever signs must see that calls were left out."""
_NOTES = (".md", "readme", "readme.txt")


def gap_findings(case: Case) -> Iterator[Finding]:
    yield from _warnings(case)
    yield from _emptiness(case)
    yield from _loose_ends(case)
    yield from _unlike_the_traces(case)


def _warnings(case: Case) -> Iterator[Finding]:
    """Warnings about other departments are left out, except that one of them is broken."""
    workspace = case.workspace
    others = workspace.inventory.departments.keys() - case.departments
    files = {workspace.inventory.departments[name].location.file for name in others}
    warnings = case.traffic.replay.warnings if case.traffic else workspace.warnings
    for each in (*warnings, *untranslated_names(workspace, case.traces)):
        if each.scope not in others and not (each.location and each.location.file in files):
            severity = "high" if each.check in _NARROWED else each.severity
            yield replace(each, severity=severity)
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
    parents = {department.parent for department in case.workspace.inventory.departments.values()}
    at_ends = {end.department for end in case.ends}
    passed = cache(lambda: {agent for path in case.pairs for agent in path.agents})
    of_whole = [] if case.pairs else [_pathless(case, case.within[0])]
    of_parts = (
        _pathless(case, layer)
        for layer in case.inner_departments
        if layer.name not in parents | at_ends and passed().isdisjoint(case.agents_of(layer))
    )
    yield from of_whole
    yield from (each for each in of_parts if each.check not in {f.check for f in of_whole})


def _pathless(case: Case, layer: Layer) -> Finding:
    inventory = case.workspace.inventory
    agents = [inventory.agents[name] for name in case.agents_of(layer)]
    found = partial(Finding, severity="medium", scope=layer.name, location=layer.location)
    if not agents:
        message = f"{layer.name} lists no agent, so there is nothing to judge."
        remedy = "List its agents, and what they read and change."
        return found("no-agents", message=message, remedy=remedy)
    tools = [tool for agent in agents for tool in inventory.tools_of(agent)]
    described = any(tool.reads or tool.writes or tool.delegates_to for tool in tools) or any(
        agent.prompt_reads or agent.answer_reaches for agent in agents
    )
    if described and inventory.sources and inventory.sinks:
        message = f"The inventory shows no way from a stranger's text to a sink in {layer.name}."
        return found("no-paths", message=message, remedy="Check who can write its sources.")
    return found(
        "empty-inventory",
        message=f"The inventory does not say what the agents of {layer.name} read and change.",
        # The agents and tools are part of the id, so an acceptance lapses when they change.
        subject=tuple(sorted(f"{agent.name} {tool}" for agent in agents for tool in agent.tools)),
        remedy="List their sources and sinks. If they have none, accept this finding.",
    )


def _loose_ends(case: Case) -> Iterator[Finding]:
    """Tools and entries that no agent uses, except those that a candidate takes away."""
    workspace, today = case.workspace, case.workspace.before_candidates
    unused_today = {each.id for each in unused_tools(today.inventory)}
    for each in unused_tools(workspace.inventory):
        owners = {each.scope, *(name.partition(".")[0] for name in each.subject)}
        if each.id in unused_today and owners & case.departments:
            yield replace(each, severity="high")
    yield from (each for each in _unconnected(today) if each.scope in case.departments)


def _unconnected(workspace: Workspace) -> Iterator[Finding]:
    """The sources and sinks that matter and that nothing names. `inventory` calls these low."""
    inventory = workspace.inventory
    tools = inventory.tools.values()
    of_tools = {name for t in tools for name in (*t.reads, *(write.sink for write in t.writes))}
    for gap in loose_ends(inventory):
        name = gap.subject[0]
        matters = (gap.check == "unread-source" and inventory.sources[name].outside) or (
            gap.check == "unreached-sink" and inventory.sinks[name].tier != "automatic"
        )
        if matters and name not in of_tools:
            yield replace(gap, severity="high")


def _unlike_the_traces(case: Case) -> Iterator[Finding]:
    if not (traffic := case.traffic):
        return
    agents = case.workspace.inventory.agents
    unlisted: dict[str, list[str]] = defaultdict(list)
    for use, calls in traffic.count_uses(traffic.unlisted):
        if not is_malformed(use.tool):
            unlisted[use.agent or ""].append(f"{use.tool} ({counted(calls, 'call')})")
    renamed = _renamed_tools(case, traffic)
    on_backend = traffic.agents_of(traffic.own & traffic.replay.calls.backend)
    for agent in map(agents.__getitem__, case.agents):
        place = (agent.name,), None, agent.department, agent.location
        if tools := sorted(unlisted[agent.name]):
            message = f"{agent.name} calls tools that it does not list: {listed(tools)}."
            remedy = "Their paths are unknown. Add them, for which 'threatmodel draft' is a start."
            yield Finding("unlisted-tool", "high", message, *place, remedy)
        if names := renamed[agent.name]:
            message = f"The gates of {agent.name} were proved on other names: {listed(names)}."
            yield Finding("renamed-tool", "high", message, *place)
        if agent.name in on_backend and agent.origin != "backend":
            message = (
                f"The traces show {agent.name} on the backend, where no session is marked. Its "
                "paths were worked out for a workstation."
            )
            yield Finding("origin-differs", "high", message, *place, "Give it 'origin: backend'.")


def _renamed_tools(case: Case, traffic: "Traffic") -> dict[str, list[str]]:
    """For each agent, its recorded tools that the rules see under an unexpected name."""
    agents = case.workspace.inventory.agents
    renamed: dict[str, list[str]] = defaultdict(list)
    for use, _ in traffic.count_uses(traffic.own):
        if use.listed and use.agent:
            runtime = agents[use.agent].runtime
            expected = {e.engine_name for tool in use.entries for e in as_seen(tool, runtime)}
            if use.engine_tool not in expected:
                renamed[use.agent].append(f"the rules see {use.tool} as {use.engine_tool}")
    return renamed
