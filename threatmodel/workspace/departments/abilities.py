"""What an agent can really do, under the names that the rules see.

That is more than its file lists. A harness starts sub-agents, a shell does the work of the file
and web tools, and each file tool reaches what the others do.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

from threatmodel.core.memory import interned
from threatmodel.policy.globs import fits
from threatmodel.policy.machine import machine
from threatmodel.runtimes.harness import harnesses
from threatmodel.workspace.departments.arguments import declared_arguments
from threatmodel.workspace.departments.model import (
    SHELL_STANDS_IN_FOR,
    SUB_AGENT_TOOL,
    Agent,
    Destination,
    Inventory,
    Tool,
    Write,
    usual_route,
)
from threatmodel.workspace.departments.runtime import brought_by, profile_of

PATH_ARGUMENT = {
    "write": "filePath",
    "edit": "filePath",
    "patch": "patchText",
    "apply_patch": "patchText",
}
"""The built-in tools that change files, each with the argument that names them."""

_PATH_SPELLINGS = ("filePath", "file_path", "path", "file", "filename", "patchText")
_FURTHER_DESTINATIONS = {
    "email": re.compile(r"(?i:to|b?cc)(?:$|[_A-Z])|(?i:recipients?)$"),
    "url": re.compile(r"(?i:.*ur[il]s?|webhook|callback)$"),
}


class Ability(NamedTuple):
    tool: Tool
    in_place_of: Tool | None = None
    """The tool whose work a shell does here."""


def callable_tools(inventory: Inventory, agent: Agent) -> list[Tool]:
    """Each tool that an agent can call. One whose name could mean two things is there twice."""
    if (tools := inventory.callable_by.get(agent)) is None:
        tools = inventory.callable_by[agent] = tuple(_callable_tools(inventory, agent))
    return list(tools)


def _callable_tools(inventory: Inventory, agent: Agent) -> list[Tool]:
    tools = [seen for tool in inventory.tools_of(agent) for seen in as_seen(tool, agent.runtime)]
    if not agent.runtime:
        return [_within_harm(inventory, tool) for tool in tools]
    if all(tool.engine_name != SUB_AGENT_TOOL for tool in tools):
        tools.append(inventory.tools[f"{agent.department}.{SUB_AGENT_TOOL}"])
    built_in = _built_in_tools(inventory, agent, agent.department)
    return [_within_harm(inventory, _with_siblings(tool, [*built_in, *tools])) for tool in tools]


def abilities(inventory: Inventory, agent: Agent) -> Sequence[Ability]:
    """Each tool, and then each shell with a tool that it stands in for.

    A shell borrowed from another department reaches what either department has.
    """
    if (found := inventory.abilities_of.get(agent)) is None:
        found = inventory.abilities_of[agent] = tuple(_abilities(inventory, agent))
    return found


def _abilities(inventory: Inventory, agent: Agent) -> list[Ability]:
    tools = callable_tools(inventory, agent)
    found = [Ability(tool) for tool in tools]
    for shell in (tool for tool in tools if tool.shell):
        others = [
            *_built_in_tools(inventory, agent, agent.department),
            *_built_in_tools(inventory, agent, shell.department),
            *(tool for tool in tools if tool.engine_name in SHELL_STANDS_IN_FOR),
        ]
        by_name = {tool.name: tool for tool in reversed(others) if tool.name != shell.name}
        found += [Ability(shell, tool) for tool in reversed(by_name.values())]
    return found


def tools_in_use(inventory: Inventory) -> set[str]:
    """The qualified name of each tool that some agent can call, or replace with a shell."""
    found = (each for agent in inventory.agents.values() for each in abilities(inventory, agent))
    return {tool.name for ability in found for tool in ability if tool}


def secret_files(inventory: Inventory, source: str | None) -> tuple[str, ...]:
    """Where a source is kept, if it is the credentials that the sink of its name stands for."""
    if source is None or not (sink := inventory.sinks.get(source)):
        return ()
    if sink.harm == "credentials":
        return machine().credential_files()
    known = profile_of(brought_by(sink)) if sink.credentials else None
    return tuple(known.files.credentials) if known else ()


def as_seen(tool: Tool, runtime: str | None) -> tuple[Tool, ...]:
    """A tool under the names that rules see, for an agent of this runtime.

    With no runtime, `Bash` is both: Claude Code's shell, and a tool that rules see as `Bash`.
    """
    # The cache is keyed by identity too, since comparing two large schemas would be slow.
    return _as_seen(tool, runtime, id(tool))


@lru_cache(maxsize=1 << 15)
def _as_seen(tool: Tool, runtime: str | None, _identity: int) -> tuple[Tool, ...]:
    if known := profile_of(runtime):
        readings = [_translated(tool, known.tools.get(tool.short_name, tool.short_name))]
    elif tool.input_schema:
        readings = [tool]
    else:
        readings = [_translated(tool, _unmistakable().get(tool.short_name, tool.short_name)), tool]
    return tuple(dict.fromkeys(map(_within_schema, readings)))


def _translated(tool: Tool, name: str) -> Tool:
    declared = declared_arguments(tool.input_schema) or {}
    renames = _renamed_arguments(name)
    if name == tool.short_name:
        renames = {old: new for old, new in renames.items() if old not in declared}
    writes = tuple(dict.fromkeys(_renamed(write, renames) for write in tool.writes))
    if name == tool.short_name:
        return replace(tool, writes=writes)
    shell = tool.shell or name == "bash"
    stated_route = tool.route != usual_route(tool.short_name, tool.shell)
    route = tool.route if stated_route else usual_route(name, shell)
    return replace(tool, seen_as=name, writes=writes, shell=shell, route=route, input_schema=None)


def _renamed(write: Write, renames: Mapping[str, str]) -> Write:
    to = write.destination
    to = to and Destination(tuple(renames.get(name, name) for name in to.arguments), to.kind)
    when = tuple((renames.get(name, name), globs) for name, globs in write.when)
    return replace(write, when=when, destination=to)


def _within_schema(tool: Tool) -> Tool:
    """An argument that the tool does not take cannot narrow its harm."""
    if (declared := declared_arguments(tool.input_schema)) is None:
        return tool

    def narrowed(write: Write) -> Write:
        when = tuple(each for each in write.when if any(fits(each[:1], n) for n in declared))
        to = write.destination
        if to is None or declared.keys().isdisjoint(to.arguments):
            return replace(write, when=when, destination=None)
        pattern = _FURTHER_DESTINATIONS.get(to.kind)
        further = filter(pattern.match, declared) if pattern else ()
        to = Destination(tuple(dict.fromkeys((*to.arguments, *further))), to.kind)
        return replace(write, when=when, destination=to)

    return replace(tool, writes=tuple(map(narrowed, tool.writes)))


def _within_harm(inventory: Inventory, tool: Tool) -> Tool:
    """A file tool does some kinds of harm only in the usual files, unless `when` names others."""
    if not (argument := PATH_ARGUMENT.get(tool.engine_name)):
        return tool

    def narrowed(write: Write) -> Write:
        globs = machine().harmful_files(inventory.sinks[write.sink].harm)
        return replace(write, when=((argument, globs),)) if globs and not write.when else write

    return interned(replace(tool, writes=tuple(map(narrowed, tool.writes))))


def _with_siblings(tool: Tool, others: list[Tool]) -> Tool:
    """A file that `write` can change, `edit` and `apply_patch` can too. `grep` reads as `read`."""
    if tool.engine_name == "grep":
        reads = (source for each in others if each.engine_name == "read" for source in each.reads)
        return interned(replace(tool, reads=tuple(dict.fromkeys((*tool.reads, *reads)))))
    if not (own := PATH_ARGUMENT.get(tool.engine_name)):
        return tool
    written = {write.sink for write in tool.writes}
    shared = (
        Write(write.sink, tuple((own, globs) for name, globs in write.when if name == argument))
        for each in others
        if (argument := PATH_ARGUMENT.get(each.engine_name))
        for write in each.writes
        if write.sink not in written
    )
    return replace(tool, writes=tuple(dict.fromkeys((*tool.writes, *shared))))


def _built_in_tools(inventory: Inventory, agent: Agent, department: str) -> Iterator[Tool]:
    """The file and web tools that a department describes, in any harness's spelling."""
    for name in _file_and_web_names():
        if tool := inventory.tools.get(f"{department}.{name}"):
            readings = as_seen(tool, agent.runtime)
            yield from (each for each in readings[:1] if each.engine_name in SHELL_STANDS_IN_FOR)


@cache
def _file_and_web_names() -> tuple[str, ...]:
    tools = (each for harness in harnesses().values() for each in harness.tools.items())
    others = (name for name, tool in tools if tool.engine_name in SHELL_STANDS_IN_FOR)
    return tuple(dict.fromkeys((*SHELL_STANDS_IN_FOR, *others)))


@cache
def _unmistakable() -> Mapping[str, str]:
    """The rules' name for each tool whose own name is enough to tell its harness."""
    return {
        name: tool.engine_name
        for harness in harnesses().values()
        for name, tool in harness.tools.items()
        if name not in harness.common_names
    }


@cache
def _renamed_arguments(engine_name: str) -> Mapping[str, str]:
    renames = {
        old: new
        for harness in harnesses().values()
        for tool in harness.tools.values()
        if tool.engine_name == engine_name
        for old, new in tool.arguments.items()
    }
    if path := PATH_ARGUMENT.get(engine_name):
        renames |= dict.fromkeys(_PATH_SPELLINGS, path)
    return renames
