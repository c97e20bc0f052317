"""The ways in which each agent can run: on its own, or under the rules of one that started it."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from threatmodel.core.memory import Memo, token
from threatmodel.workspace.departments.abilities import (
    PATH_ARGUMENT,
    Ability,
    abilities,
    callable_tools,
)
from threatmodel.workspace.departments.model import SUB_AGENT_TOOL, Agent, Inventory, Tool
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Scope

_WRITES_FILES = re.compile(
    r"(write|edit|create|move|copy|save|append)_?(text_?)?file", re.IGNORECASE
)


@dataclass(eq=False)
class Session:
    agent: Agent
    host: Agent
    """The agent whose scope decides the calls. It stands for all whose scopes are alike."""
    scope: Scope
    """For its `surroundings` only. The session outlasts changes to its rules, mode and marks."""
    abilities: Sequence[Ability] = field(repr=False)
    out_of_sight: bool = False
    """Whether it is a sub-agent whose calls the control is not known to see."""
    notes: dict[Hashable, Any] = field(default_factory=dict, repr=False)
    """What `Guards` has made of it, by all that this rests on."""

    @cached_property
    def borrowed(self) -> bool:
        """Whether it exists only as the child of a `task` call."""
        return self.host.name != self.agent.name or self.out_of_sight

    @cached_property
    def tools(self) -> list[Tool]:
        return [tool for tool, in_place_of in self.abilities if in_place_of is None]

    @cached_property
    def hands_over(self) -> bool:
        """Whether its agent lists a tool that names others to hand work to."""
        return any(tool.delegates_to for tool in self.tools if tool.name in self.agent.tools)

    @cached_property
    def setting(self) -> Hashable:
        """All that bears on its calls, besides the rules and its other tools."""
        return token((self.scope.surroundings, self.out_of_sight, self.agent.in_traces.projects))

    @cached_property
    def tool_names(self) -> tuple[str, ...]:
        """As rules see them."""
        return tuple(tool.engine_name for tool in self.tools)

    @cached_property
    def file_writers(self) -> list[Tool]:
        """Those of its tools, besides its shells, that may change a file."""
        return [tool for tool in self.tools if not tool.shell and _may_write_files(tool)]

    @cached_property
    def children(self) -> list[tuple[Tool, str, bool]]:
        """The agents that it can start, each with whether that `shares_scope`.

        `task` can always start one with the caller's tools.
        """
        return [
            (tool, name, shares_scope(tool))
            for tool in self.tools
            for name in dict.fromkeys((*tool.delegates_to, *[self.agent.name] * shares_scope(tool)))
        ]


Callers = Mapping[Session, Sequence[tuple[Session, Tool]]]
"""Every session, with those that can start it and the tool by which each does."""


def _may_write_files(tool: Tool) -> bool:
    if tool.engine_name in PATH_ARGUMENT:
        return True
    if tool.route in ("file", "apply_patch"):
        return bool(tool.writes) or not (tool.reads or tool.engine_name in ("read", "glob", "grep"))
    return bool(_WRITES_FILES.search(tool.engine_name))


def shares_scope(tool: Tool) -> bool:
    """The harness starts such a child in its own process, where the caller's plugin decides."""
    return tool.engine_name.lower() == SUB_AGENT_TOOL


def marks(scope: Scope, tool: Tool) -> bool:
    """Whether a call makes the session untrusted. A control cannot mark what it does not see."""
    return sees(scope, tool) and scope.marks(tool.engine_name)


def sees(scope: Scope, tool: Tool) -> bool:
    control = scope.control
    covered = tool.route in control.covers and tool.route not in control.unknown_routes
    return scope.engine is not None and covered and not control.misses.early_reads


class Sessions:
    """Lists the sessions of a workspace, and keeps them for the next one of its family."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, str, bool], list[Session]] = {}

    def of(self, workspaces: Sequence[Workspace]) -> Callers:
        """For workspaces that differ in their modes alone. Own sessions come first."""
        workspace = workspaces[0]
        agents = workspace.inventory.agents
        own = {name: self._session(workspace, each, each, False) for name, each in agents.items()}
        # Agents with alike scopes share their children, or a web of `task` tools is quadratic.
        likeness = Memo[str, Hashable](lambda name: _likeness(workspaces, own[name]))
        borrowed: dict[Hashable, Session] = {}
        sessions = list(own.values())
        callers: dict[Session, list[tuple[Session, Tool]]] = {each: [] for each in sessions}
        for caller in sessions:  # Grows as borrowed sessions are found.
            for tool, name, in_callers_scope in caller.children:
                child, host = own[name], caller.host
                unseen = caller.scope.control.sees_sub_agents is not True
                if in_callers_scope and (unseen or likeness[name] != likeness[host.name]):
                    if (key := (name, likeness[host.name], unseen)) not in borrowed:
                        borrowed[key] = self._session(workspace, agents[name], host, unseen)
                        sessions.append(borrowed[key])
                    child = borrowed[key]
                callers.setdefault(child, []).append((caller, tool))
        return callers

    def _session(self, workspace: Workspace, agent: Agent, host: Agent, unseen: bool) -> Session:
        scope = workspace.shared_scope(host.name)
        kept = self._kept.setdefault((agent.name, host.name, unseen), [])
        wanted = agent, host, scope.surroundings
        for session in kept:
            if (session.agent, session.host, session.scope.surroundings) == wanted:
                return session
        kept.append(Session(agent, host, scope, abilities(workspace.inventory, agent), unseen))
        return kept[-1]


def hosts_of(inventory: Inventory) -> dict[str, list[str]]:
    """For each agent, those whose rules can decide its calls: itself, then its `task` callers."""
    import networkx as nx

    callers: nx.DiGraph[str] = nx.DiGraph()
    callers.add_nodes_from(inventory.agents)
    for name, agent in inventory.agents.items():
        for tool in filter(shares_scope, callable_tools(inventory, agent)):
            callers.add_edges_from((child, name) for child in tool.delegates_to)
    return {name: [name, *sorted(nx.descendants(callers, name))] for name in inventory.agents}


def _likeness(workspaces: Sequence[Workspace], session: Session) -> Hashable:
    # Asking may mean reading the audit log, which matters only where a child is shared.
    first = workspaces[0]
    kinds = [_kind_of(each.shared_scope(session.agent.name)) for each in workspaces]
    return *kinds, session.hands_over and first.sees_arguments(session.agent.name)


@lru_cache(maxsize=1 << 14)
def _kind_of(scope: Scope) -> Hashable:
    return token(
        (
            scope.department,
            scope.rulesets,
            scope.native and (scope.context, scope.runtime),
            tuple(scope.other_orders.values()),
            scope.taint_sources,
            scope.origin,
            scope.control,
            scope.sandbox,
            scope.case_sensitive_paths,
            scope.own_hosts,
        )
    )
