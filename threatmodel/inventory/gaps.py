"""The gaps between what agents read, what is marked, and what the rules name."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from threatmodel.core.findings import Finding
from threatmodel.core.words import listed
from threatmodel.inventory.reach import Reading, Writing
from threatmodel.paths.sessions import sees
from threatmodel.workspace.departments.abilities import abilities
from threatmodel.workspace.departments.model import Inventory, Source, Tool
from threatmodel.workspace.departments.unbound import spoken
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Scope

_BIND_FIRST = "Ask IT which tool that really is."
_NEVER_MARKED = {
    "backend": "a backend agent is never marked",
    "unseen": "the control is not known to see that call, so it cannot be counted on to mark it",
}


def find_gaps(
    workspace: Workspace, readings: Sequence[Reading], writings: Sequence[Writing]
) -> Iterator[Finding]:
    yield from _unmarked_sources(workspace, readings)
    yield from _unnamed_sinks(workspace, writings)
    yield from loose_ends(workspace.inventory)


def _unmarked_sources(workspace: Workspace, readings: Sequence[Reading]) -> Iterator[Finding]:
    inventory = workspace.inventory
    readers = defaultdict(list)
    for each in readings:
        scope = workspace.scope(each.agent)
        if scope.engine and not each.marked and inventory.sources[each.source].outside:
            cause = _never_marked(scope, inventory.tools[each.tool]) if each.tool else None
            readers[each.source, each.tool, cause].append(each.agent)
    for (name, tool, cause), agents in readers.items():
        source = inventory.sources[name]
        reaches = f"Text that a {source.written_by} writes in {name} reaches {_who(agents)}"
        if tool is None:
            message = f"{reaches} in the prompt. No tool is called, so it can never be marked."
            remedy = "Have a marked tool fetch it, or guard the sinks in trusted sessions too."
            yield _source_gap("prompt-source", source, message, remedy)
            continue
        short = spoken(inventory.tools[tool].short_name)
        if cause:
            message = f"{reaches} through {short}, and {_NEVER_MARKED[cause]}."
            remedy = "Guard its sinks in trusted sessions too."
            yield _source_gap("unmarked-source", source, message, remedy, tool, cause)
        else:
            message = f"{reaches} through {short}, which does not mark the session."
            remedy = f"Add {short} to taint_sources, beside the tools marked now."
            remedy = _BIND_FIRST if inventory.tools[tool].unbound else remedy
            yield _source_gap("unmarked-source", source, message, remedy, tool)


def _who(agents: list[str]) -> str:
    return listed(map(spoken, agents))


def _never_marked(scope: Scope, tool: Tool) -> str | None:
    """Why no list of taint sources would help, if none would."""
    if scope.origin == "backend":
        return "backend"
    return None if sees(scope, tool) else "unseen"


def _source_gap(check: str, source: Source, message: str, remedy: str, *subject: str) -> Finding:
    return Finding(
        check,
        "high" if source.written_by == "stranger" else "medium",
        message,
        (source.name, *subject),
        scope=source.department,
        location=source.location,
        remedy=remedy,
    )


def _unnamed_sinks(workspace: Workspace, writings: Sequence[Writing]) -> Iterator[Finding]:
    writers = defaultdict(list)
    for each in writings:
        if not each.rules:
            writers[each.sink, each.tool].append(each.agent)
    for (name, tool), agents in writers.items():
        sink = workspace.inventory.sinks[name]
        minor = sink.tier == "automatic"
        if tool is None:
            message = f"The answer of {_who(agents)} reaches {name} with no call for a rule to see."
            remedy = "Guard it outside the agent, where the answer is shown or acted on."
        else:
            short = spoken(workspace.inventory.tools[tool].short_name)
            message = (
                f"{_who(agents)} can change {name} with {short}, which no ask or deny rule names."
            )
            remedy = f"Add a rule that {'denies' if sink.tier == 'never' else 'asks for'} {short}."
            if workspace.inventory.tools[tool].unbound:
                remedy = _BIND_FIRST
            elif all(workspace.scope(agent).native for agent in agents):
                minor, remedy = True, "The harness may ask by itself. 'threatmodel paths' tells."
            elif all(workspace.scope(agent).default_effect != "allow" for agent in agents):
                minor, remedy = True, "Only the default effect guards it."
        yield Finding(
            "unnamed-sink" if tool else "answer-sink",
            "low" if minor else sink.severity,
            message,
            (name, tool) if tool else (name,),
            scope=sink.department,
            location=sink.location,
            remedy="Its tier, automatic, asks for no more." if sink.tier == "automatic" else remedy,
        )


def loose_ends(inventory: Inventory) -> Iterator[Finding]:
    """An entry that nothing uses is on no path, which may only mean that a line is missing."""
    agents = inventory.agents.values()
    tools = [like or tool for agent in agents for tool, like in abilities(inventory, agent)]
    read = {*chain(*(tool.reads for tool in tools), *(agent.prompt_reads for agent in agents))}
    reached = {write.sink for tool in tools for write in tool.writes}
    reached.update(*(agent.answer_reaches for agent in agents))
    reached.update(fed for sink in inventory.sinks.values() for fed in sink.feeds_sinks)
    for check, entries, used, verb in (
        ("unread-source", inventory.sources, read, "reads"),
        ("unreached-sink", inventory.sinks, reached, "can change"),
    ):
        for name, entry in entries.items():
            if name not in used:
                yield Finding(
                    check,
                    "low",
                    f"As far as the inventory says, no agent {verb} {name}, so it is on no path.",
                    (name,),
                    scope=entry.department,
                    location=entry.location,
                    remedy="If one does, list the tool that it uses.",
                )
