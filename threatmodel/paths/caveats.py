"""What a list of paths takes for granted, and what it could not see."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.paths.assumptions import ASSUMPTIONS, Assumption
from threatmodel.paths.columns import Columns
from threatmodel.paths.sessions import shares_scope
from threatmodel.runtimes.local_tools import is_bookkeeping
from threatmodel.workspace.departments.abilities import callable_tools
from threatmodel.workspace.departments.model import Inventory
from threatmodel.workspace.departments.unbound import spoken
from threatmodel.workspace.departments.unused import unused_tools
from threatmodel.workspace.model import Workspace

_MOST_UNUSED = 4


def assumptions_of(
    workspace: Workspace, scope: str | None, assumed: Collection[Assumption]
) -> Iterator[str]:
    if assumed:
        clauses = (clause for name, clause in ASSUMPTIONS.items() if name in assumed)
        yield f"As asked, {listed(clauses)}."
    yield "An agent that reads a stranger's text obeys it, and the stranger picks the arguments."
    if workspace.has_engine:
        yield (
            f"'Enforced' switches {scope} to enforce and keeps every other mode as it is today."
            if scope
            else "'Enforced' means that the rules are switched on for everyone."
        )
    yield (
        "An ask protects only on the call that does the harm. Reading, filing a note or starting "
        "a sub-agent looks honest, and gets approved."
    )
    if any(sink.harness_config for sink in workspace.inventory.sinks.values()):
        yield "An agent that rewrites its harness's configuration frees itself, and no other agent."
    if any(write.when for tool in workspace.inventory.tools.values() for write in tool.writes):
        yield "A file is reached by any spelling of its path. Links to it are not followed."
    yield from _defaults(workspace)


def _defaults(workspace: Workspace) -> Iterator[str]:
    agents = workspace.inventory.agents
    scopes = [workspace.scope(name) for name in agents]
    controls = {each.name: each.control for each in scopes if each.engine}
    unstated = {
        "runs on a workstation": [n for n, a in agents.items() if "origin" in a.assumed],
        "has a person to ask": [
            name for name, agent in agents.items() if "attended" in agent.assumed
        ],
        "has a control that covers every route": [
            name
            for name, control in controls.items()
            if "covers" not in control.stated and not control.basis
        ],
    }
    for scope in scopes:
        if scope.obeyed and not scope.runtime:
            harnesses = listed((language.title for language, _ in scope.obeyed), last="or")
            unstated.setdefault(f"runs in {harnesses} (see runtime)", []).append(scope.name)
        if scope.obeyed and not scope.context.permission_mode:
            default = "stays in the permission mode that its settings start it in"
            unstated.setdefault(default, []).append(scope.name)
    for default, names in unstated.items():
        if names:
            who = "every agent" if len(names) == len(agents) > 1 else listed(map(spoken, names))
            each = "each of " if 1 < len(names) < len(agents) else ""
            yield f"Nothing says otherwise, so {each}{who} {default}."
    for basis in dict.fromkeys(control.basis for control in controls.values() if control.basis):
        names = [name for name, control in controls.items() if control.basis == basis]
        yield f"The coverage of {listed(map(spoken, names))} is from {basis}."


def unconfirmed_arguments(waiting: Columns) -> Iterator[Finding]:
    if sinks := waiting.ends:
        yield Finding(
            "arguments-unconfirmed",
            "high",
            "Nothing confirms that the engine receives the calls' arguments, and its stock plugin "
            f"sends none. Without them, {counted(len(waiting.sink), 'path')} to "
            f"{listed((sink.name for sink in sinks), 4)} would be too weak.",
            location=sinks[0].location,
            remedy="Add the engine's audit log to the traces, cite a canary's receipt, or state "
            "'control: {sees_arguments: true}' once you have checked.",
        )


def _unused(inventory: Inventory) -> list[Finding]:
    """More than a few are told as one, or they would bury the other warnings."""
    if len(found := list(unused_tools(inventory))) <= _MOST_UNUSED:
        return found
    names = tuple(each.subject[0] for each in found)
    return [
        replace(
            found[0],
            message=f"No agent lists {len(names):,} tools, so they are on no path: "
            f"{listed(names, _MOST_UNUSED)}.",
            subject=names,
            scope=None,
            remedy="List each for the agents that have it, or delete it. "
            "'threatmodel check --format json' names them all.",
            places=tuple(each.location for each in found if each.location),
        )
    ]


def blind_spots(inventory: Inventory) -> Iterator[Finding]:
    """Reasons why a short list of paths may mean a short inventory, and not safety."""
    if not any(source.outside for source in inventory.sources.values()):
        yield Finding(
            "no-outside-source",
            "medium",
            "No source is written by a stranger or a partner, so no path can start.",
            remedy="List the mail, documents, tickets and web pages that agents read.",
        )
    yield from _unused(inventory)
    agents = inventory.agents.values()
    used = {t.name: t for agent in agents for t in reversed(callable_tools(inventory, agent))}
    idle = [
        name
        for name, tool in used.items()
        if not (tool.reads or tool.writes or tool.delegates_to or tool.shell)
        and not (shares_scope(tool) or is_bookkeeping(tool.engine_name))
    ]
    if idle:
        yield Finding(
            "tools-without-paths",
            "low",
            f"No path can use {counted(len(idle), 'tool')} for which nothing is read or "
            f"written: {listed(sorted(idle))}.",
            remedy="If they have an effect or bring in text, say so under 'reads' and 'writes'.",
        )
