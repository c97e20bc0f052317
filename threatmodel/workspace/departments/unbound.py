"""Stand-ins for the tools and agents that IT has not named yet.

A lead can say what is read and what can be changed long before anyone binds that to real tools.
Until then the worse case is assumed: an agent that reads all of it can also change all of it.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from threatmodel.workspace.departments import schema
from threatmodel.workspace.departments.abilities import tools_in_use
from threatmodel.workspace.departments.model import (
    Agent,
    Department,
    Inventory,
    Sink,
    Source,
    Tool,
    Write,
)

EntryName = tuple[str, str]
"""`sources` or `sinks`, and a name."""

_AGENT = "the unbound agent of "
_TOOL = re.compile(r"(.*\.)?unbound tool \d+")


def is_stand_in(name: str | None) -> bool:
    """Whether this is the name of a stand-in agent or tool, which no reader would know."""
    return name is not None and (name.startswith(_AGENT) or bool(_TOOL.fullmatch(name)))


def spoken(name: str) -> str:
    """An agent's or a tool's name for a reader. A stand-in is described, and not named."""
    if name.startswith(_AGENT):
        return f"an agent of {name.removeprefix(_AGENT)}"
    return "a tool not yet named" if is_stand_in(name) else name


def with_stand_ins(inventory: Inventory, written: Mapping[str, schema.Department]) -> Inventory:
    held = tools_in_use(inventory)
    named = _uses(inventory.tools.values(), inventory.agents.values())
    named |= {("sinks", fed) for sink in inventory.sinks.values() for fed in sink.feeds_sinks}
    departments, tools = dict(inventory.departments), dict(inventory.tools)
    agents = dict(inventory.agents)
    for name, department in written.items():
        own_tools = [inventory.tools[f"{name}.{tool}"] for tool in department.each_tool()]
        users = [inventory.agents[agent] for agent in department.agents]
        idle = _tools_are_idle(inventory, department, own_tools, held)
        in_hand = [tool for tool in own_tools if idle or not users or tool.name in held]
        in_hand += [tool for agent in users for tool in inventory.tools_of(agent)]
        unfinished = _is_unfinished(inventory.departments[name], department, named)
        entries = _unbound(name, department, _uses(in_hand, users), unfinished)
        stand_ins = [
            _stand_in(getattr(inventory, section)[entry], number)
            for number, (section, entry) in enumerate(entries, start=1)
        ]
        if not stand_ins and not idle:
            continue
        tools |= {tool.name: tool for tool in stand_ins}
        departments[name] = replace(departments[name], unbound=True)
        if idle or not users:
            users.append(
                Agent(
                    name=_AGENT + name,
                    department=name,
                    location=departments[name].location,
                    tools=tuple(tool.name for tool in own_tools),
                    assumed=("origin", "attended"),
                    unbound=True,
                )
            )
        for agent in users:
            agents[agent.name] = replace(agent, tools=(*agent.tools, *(t.name for t in stand_ins)))
    return replace(inventory, departments=departments, tools=tools, agents=agents)


def unmentioned(department: schema.Department) -> list[EntryName]:
    """The sources and sinks that, by this file alone, none of the department's agents reaches."""
    agents = department.agents.values()
    # With no agent, or with one whose list is unanswered, every tool counts as listed.
    everything = not agents or any(agent.tools is None for agent in agents)
    listed = {name for agent in agents for name in agent.tools or ()}
    tools = [
        tool
        for name, tool in department.tools.items()
        if everything or not listed.isdisjoint((name, *tool.members(name)))
    ]
    read = [each.source for tool in tools for each in tool.reads]
    read += [each for agent in agents for each in agent.prompt_reads]
    changed = [write.sink for tool in tools for write in tool.writes]
    changed += [each for agent in agents for each in agent.answer_reaches]
    return [
        (section, entry)
        for section, mentioned in (("sources", set(read)), ("sinks", set(changed)))
        for entry in getattr(department, section)
        if mentioned.isdisjoint((entry, f"{department.department}.{entry}"))
    ]


def still_unbound(before: schema.Department, after: schema.Department) -> schema.Department:
    """When a department gets its first tools or agents, mark what they leave out as `unbound`.

    Every source and sink counted as reachable before, and must not silently drop out now.
    """
    if before.agents or not (after.agents or (after.tools and not before.tools)):
        return after
    sections: dict[str, Any] = {"sources": dict(after.sources), "sinks": dict(after.sinks)}
    for section, name in unmentioned(after):
        sections[section][name] = sections[section][name].model_copy(update={"unbound": True})
    return after.model_copy(update=sections)


def _tools_are_idle(
    inventory: Inventory, department: schema.Department, own: list[Tool], held: set[str]
) -> bool:
    """Whether nobody has said yet which agents have the department's tools."""
    if not department.agents:
        return bool(own) and held.isdisjoint(tool.name for tool in own)
    answered = [inventory.agents[name] for name, agent in department.agents.items() if agent.tools]
    given = [tool for agent in answered for tool in inventory.tools_of(agent)]
    given += [tool for tool in own if tool.name in held]
    return any(map(_touches_something, own)) and not any(map(_touches_something, given))


def _touches_something(tool: Tool) -> bool:
    return bool(tool.reads or tool.writes or tool.delegates_to or tool.shell)


def _is_unfinished(
    department: Department, written: schema.Department, named: set[EntryName]
) -> bool:
    """Whether sources and sinks that no tool mentions are unfinished work, or just unused."""
    # A file with only sources, or only sinks, is a list for others to use.
    if not (written.tools or written.agents or (written.sources and written.sinks)):
        return False
    sources = [("sources", f"{department.name}.{name}") for name in written.sources]
    sinks = [("sinks", f"{department.name}.{name}") for name in written.sinks]
    if department.location.cell or not (written.tools or written.agents):
        return not named.issuperset((*sources, *sinks))
    # YAML says `unbound: true` on such entries. Without that, assume it if no path can form.
    reads = any(at == "sources" and name.startswith(f"{department.name}.") for at, name in named)
    return bool(sources and sinks) and (not reads or named.isdisjoint(sinks))


def _unbound(
    name: str, department: schema.Department, reached: set[EntryName], unfinished: bool
) -> list[EntryName]:
    """The entries that need a stand-in, of those that the department's agents do not reach."""
    return [
        use
        for section in ("sources", "sinks")
        for entry, written in getattr(department, section).items()
        if (use := (section, f"{name}.{entry}")) not in reached and (written.unbound or unfinished)
    ]


def _uses(tools: Iterable[Tool], agents: Iterable[Agent]) -> set[EntryName]:
    uses: set[EntryName] = set()
    for tool in tools:
        uses.update(("sources", name) for name in tool.reads)
        uses.update(("sinks", write.sink) for write in tool.writes)
    for agent in agents:
        uses.update(("sources", name) for name in agent.prompt_reads)
        uses.update(("sinks", name) for name in agent.answer_reaches)
    return uses


def _stand_in(entry: Source | Sink, number: int) -> Tool:
    reads = isinstance(entry, Source)
    return Tool(
        name=f"{entry.department}.unbound tool {number}",
        department=entry.department,
        location=entry.location,
        reads=(entry.name,) if reads else (),
        writes=() if reads else (Write(entry.name),),
        unbound=True,
    )
