"""Stand-ins for the tools and agents that IT has not named yet.

A lead can say what is read and what can be changed long before anyone binds that to real tools.
Until then the worse case is assumed: an agent that reads all of it can also change all of it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from threatmodel.inventory import schema
from threatmodel.inventory.model import Agent, Inventory, Sink, Source, Tool, Write

Use = tuple[str, str]
"""`sources`, `sinks` or `tools`, and a name."""


def with_stand_ins(inventory: Inventory, written: Mapping[str, schema.Department]) -> Inventory:
    used = _used(inventory)
    departments, tools = dict(inventory.departments), dict(inventory.tools)
    agents = dict(inventory.agents)
    for name, department in written.items():
        own_tools = [f"{name}.{tool}" for tool in department.tools]
        idle = not department.agents and _nobody_uses(name, department, used)
        entries = [
            getattr(inventory, section)[f"{name}.{entry}"]
            for section, entry in unmentioned(name, department)
            if getattr(department, section)[entry].unbound or (idle and not own_tools)
        ]
        stand_ins = [_stand_in(entry, number) for number, entry in enumerate(entries, start=1)]
        if not stand_ins and not (idle and own_tools):
            continue
        tools |= {tool.name: tool for tool in stand_ins}
        departments[name] = replace(departments[name], unbound=True)
        users = [agents[agent] for agent in department.agents] or [
            Agent(
                name=f"the unbound agent of {name}",
                department=name,
                location=departments[name].location,
                tools=tuple(own_tools),
                assumed=("origin", "attended"),
                unbound=True,
            )
        ]
        for agent in users:
            agents[agent.name] = replace(agent, tools=(*agent.tools, *(t.name for t in stand_ins)))
    return replace(inventory, departments=departments, tools=tools, agents=agents)


def unmentioned(name: str, department: schema.Department) -> list[Use]:
    """A department's sources and sinks that none of its own tools and agents names."""
    tools, agents = department.tools.values(), department.agents.values()
    read = [each for tool in tools for each in tool.reads]
    read += [each for agent in agents for each in agent.prompt_reads]
    changed = [write.sink for tool in tools for write in tool.writes]
    changed += [each for agent in agents for each in agent.answer_reaches]
    return [
        (section, entry)
        for section, mentioned in (("sources", set(read)), ("sinks", set(changed)))
        for entry in getattr(department, section)
        if mentioned.isdisjoint((entry, f"{name}.{entry}"))
    ]


def _nobody_uses(name: str, department: schema.Department, used: set[Use]) -> bool:
    """A department with no agents may only hold what others share. That is not a gap."""
    if department.tools:
        return not any(("tools", f"{name}.{tool}") in used for tool in department.tools)
    return bool(department.sources and department.sinks) and any(
        (section, f"{name}.{entry}") not in used for section, entry in unmentioned(name, department)
    )


def _used(inventory: Inventory) -> set[Use]:
    used: set[Use] = set()

    def add(section: str, names: Iterable[str]) -> None:
        used.update((section, name) for name in names)

    for tool in inventory.tools.values():
        add("sources", tool.reads)
        add("sinks", (write.sink for write in tool.writes))
    for agent in inventory.agents.values():
        add("tools", agent.tools)
        add("sources", agent.prompt_reads)
        add("sinks", agent.answer_reaches)
    for sink in inventory.sinks.values():
        add("sinks", sink.feeds_sinks)
    return used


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
