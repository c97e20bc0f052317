"""What an agent's `runtime` adds to its department: the web, and the harness's own files."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

from threatmodel.core.errors import Problem, did_you_mean
from threatmodel.core.findings import Finding
from threatmodel.core.words import listed
from threatmodel.runtimes.harness import harnesses
from threatmodel.runtimes.profile import RUNTIMES, Profile, profile
from threatmodel.workspace.departments.model import (
    SUB_AGENT_TOOL,
    Agent,
    Inventory,
    Sink,
    Source,
    Tool,
    Write,
    usual_route,
)
from threatmodel.workspace.departments.values import loosely, quoted

_WEB_TOOLS = ("webfetch", "websearch")
WITH_REACH = ("bash", "read", "write", "edit", "apply_patch", *_WEB_TOOLS)


@lru_cache(maxsize=256)
def profile_of(runtime: str | None) -> Profile | None:
    """The profile that a name means, however it is spaced or capitalised."""
    return next((profile(n) for n in RUNTIMES if runtime and loosely(n) == loosely(runtime)), None)


def built_in_names(runtime: str | None) -> tuple[str, ...]:
    """The tools that an agent of this runtime may list though its department does not."""
    known = profile_of(runtime)
    return tuple(dict.fromkeys(known.tools.values())) if known else ()


def with_runtimes(inventory: Inventory) -> tuple[Inventory, list[Problem]]:
    """The inventory with what each runtime brings. A department's own entry of that name stays."""
    sources, sinks = dict(inventory.sources), dict(inventory.sinks)
    tools, agents = dict(inventory.tools), dict(inventory.agents)
    problems = []
    for agent in inventory.agents.values():
        known = profile_of(agent.runtime)
        if known is None:
            problems += [_no_profile(agent, agent.runtime)] if agent.runtime else []
            agents[agent.name] = replace(agent, runtime=None)
            continue
        harness = _Harness(known, agent)
        for source in harness.sources():
            sources.setdefault(source.name, source)
        for sink in harness.sinks():
            sinks.setdefault(sink.name, sink)
        own = [f"{agent.department}.{name}" for name in WITH_REACH if name in harness.names]
        for name in (*own, *agent.tools):
            tools[name] = harness.extended(tools.get(name) or _bare(name, agent))
        sub_agents = f"{agent.department}.{SUB_AGENT_TOOL}"
        tools.setdefault(sub_agents, _bare(sub_agents, agent))
        lists_some = any(not tools[name].unbound for name in agent.tools)
        has = (*agent.tools, *own) if "tools" in agent.unanswered or not lists_some else agent.tools
        agents[agent.name] = replace(agent, runtime=known.name, tools=tuple(dict.fromkeys(has)))
    for agent in agents.values():
        tools |= {name: _bare(name, agent) for name in agent.tools if name not in tools}
    return replace(inventory, sources=sources, sinks=sinks, tools=tools, agents=agents), problems


def unlisted_built_ins(inventory: Inventory) -> Iterator[Finding]:
    """Warns of built-in tools that an agent does not list: it has them unless they are off."""
    for agent in inventory.agents.values():
        if known := profile_of(agent.runtime):
            has = {known.tools.get(t.short_name, t.short_name) for t in inventory.tools_of(agent)}
            left_out = [n for n in WITH_REACH if n in known.tools.values() and n not in has]
            if left_out:
                yield Finding(
                    "unlisted-built-ins",
                    "medium",
                    f"{known.title} also offers {listed(left_out, 7)}, which {agent.name} does "
                    "not list. Its paths hold only if the harness withholds them.",
                    (agent.name, *left_out),
                    scope=agent.name,
                    location=agent.location,
                    remedy="List those that it has.",
                )


def _no_profile(agent: Agent, runtime: str) -> Problem:
    return Problem(
        f"agents.{agent.name}.runtime: There is no profile for {quoted(runtime)}. "
        f"Leave the key out for another harness.{did_you_mean(runtime[:100], RUNTIMES)}",
        agent.location,
    )


def _bare(qualified: str, agent: Agent) -> Tool:
    department, _, name = qualified.rpartition(".")
    return Tool(
        name=qualified,
        department=department,
        location=agent.location,
        shell=name == "bash",
        route=usual_route(name, name == "bash"),
    )


class _Harness:
    """One runtime, as it stands in an agent's department."""

    def __init__(self, known: Profile, agent: Agent) -> None:
        self.known = known
        self.names = {name: name for name in known.tools.values()} | dict(known.tools)
        self.place: dict[str, Any] = {"department": agent.department, "location": agent.location}
        prefix = f"{agent.department}.{known.name.replace('-', '_')}"
        self.web = f"{agent.department}.web"
        self.configuration = f"{prefix}_config"
        self.credentials = f"{prefix}_credentials"

    def sources(self) -> Iterator[Source]:
        yield Source(name=self.web, written_by="stranger", **self.place)
        yield Source(name=self.credentials, written_by="system", sensitive=True, **self.place)

    def sinks(self) -> Iterator[Sink]:
        worst: dict[str, Any] = {"severity": "critical", "tier": "never", **self.place}
        title = self.known.title
        outcome = f"The agent rewrites the configuration of its harness ({title})"
        yield Sink(name=self.configuration, outcome=outcome, harness_config=True, **worst)
        outcome = f"The credentials of the agent's harness ({title}) are replaced"
        yield Sink(name=self.credentials, outcome=outcome, credentials=True, **worst)

    def extended(self, tool: Tool) -> Tool:
        """`tool` with what the harness lets it reach. A shell gets that through `abilities`."""
        kind = self.names.get(tool.short_name)
        if kind not in WITH_REACH:
            return tool
        reads = [self.web] if kind in _WEB_TOOLS else [self.credentials] if kind == "read" else []
        shell = tool.shell or kind == "bash"
        return replace(
            tool,
            reads=tuple(dict.fromkeys((*tool.reads, *reads))),
            writes=tuple(dict.fromkeys((*tool.writes, *self._writes(kind)))),
            shell=shell,
            route=usual_route(kind, shell) if tool.route == "mcp" else tool.route,
        )

    def _writes(self, kind: str) -> Iterator[Write]:
        files = self.known.files
        guarded = {self.configuration: files.configuration, self.credentials: files.credentials}
        for sink, names in guarded.items() if kind in ("write", "edit", "apply_patch") else ():
            # If the profile does not say where these files are, writing any file counts.
            globs = tuple(_path_globs(names))
            argument = "patchText" if kind == "apply_patch" else "filePath"
            yield Write(sink, ((argument, globs),) if globs else ())


def brought_by(sink: Sink) -> str | None:
    """The harness whose own configuration or credentials a sink stands for, by its name."""
    harness, _, kind = sink.short_name.rpartition("_")
    names = (*RUNTIMES, *harnesses()) if kind in ("config", "credentials") else ()
    return next((each for each in names if loosely(each) == loosely(harness)), None)


@cache
def own_files(runtime: str | None) -> dict[str, list[str]]:
    """For each glob that stands for a harness's files, where it keeps those for one project."""
    places: dict[str, list[str]] = {}
    if known := profile_of(runtime):
        for name in (*known.files.configuration, *known.files.credentials):
            places.setdefault(next(_path_globs([name])), []).append(name + "*" * name.endswith("/"))
    return places


def _path_globs(names: Iterable[str]) -> Iterator[str]:
    """A harness reads its files in any folder of the project, and in the home folder."""
    globs = (name.removeprefix("~/") + "*" * name.endswith("/") for name in names)
    yield from dict.fromkeys(glob if glob.startswith("/") else f"*/{glob}" for glob in globs)
