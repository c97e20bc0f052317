"""The ways in which each agent can run: on its own, or under the rules of one that started it."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from threatmodel.core.memory import token
from threatmodel.workspace.departments.abilities import Ability, abilities, callable_tools
from threatmodel.workspace.departments.model import SUB_AGENT_TOOL, Agent, Inventory, Tool
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Scope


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

    @cached_property
    def borrowed(self) -> bool:
        """Whether it exists only as the child of a `task` call."""
        return self.host.name != self.agent.name or self.out_of_sight

    @cached_property
    def tools(self) -> list[Tool]:
        return [tool for tool, in_place_of in self.abilities if in_place_of is None]

    @cached_property
    def children(self) -> list[tuple[Tool, str]]:
        """The agents that it can start. `task` can always start one with the caller's tools."""
        return [
            (tool, name)
            for tool in self.tools
            for name in dict.fromkeys((*tool.delegates_to, *[self.agent.name] * shares_scope(tool)))
        ]


Callers = Mapping[Session, Sequence[tuple[Session, Tool]]]
"""Every session, with those that can start it and the tool by which each does."""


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
        self._kept: dict[tuple[str, str, bool], Session] = {}

    def of(self, workspaces: Sequence[Workspace]) -> Callers:
        """For workspaces that differ in their modes alone. Own sessions come first."""
        workspace = workspaces[0]
        agents = workspace.inventory.agents
        # Agents with alike scopes share their children, or a web of `task` tools is quadratic.
        groups: dict[Hashable, int] = defaultdict(lambda: len(groups))
        group_of = {name: groups[_likeness(workspaces, agent)] for name, agent in agents.items()}
        known = {
            (name, group_of[name], False): self._session(workspace, agent, agent, False)
            for name, agent in agents.items()
        }
        sessions = list(known.values())
        callers: dict[Session, list[tuple[Session, Tool]]] = {each: [] for each in sessions}
        for caller in sessions:  # Grows as borrowed sessions are found.
            for tool, child in caller.children:
                key = child, group_of[child], False
                if shares_scope(tool):
                    unseen = caller.scope.control.sees_sub_agents is not True
                    key = child, group_of[caller.host.name], unseen
                if key not in known:
                    known[key] = self._session(workspace, agents[child], caller.host, key[2])
                    sessions.append(known[key])
                callers.setdefault(known[key], []).append((caller, tool))
        return callers

    def _session(self, workspace: Workspace, agent: Agent, host: Agent, unseen: bool) -> Session:
        key, scope = (agent.name, host.name, unseen), workspace.scope(host.name)
        kept, wanted = self._kept.get(key), (agent, host, scope.surroundings)
        if kept is None or (kept.agent, kept.host, kept.scope.surroundings) != wanted:
            can = abilities(workspace.inventory, agent)
            kept = self._kept[key] = Session(agent, host, scope, can, unseen)
        return kept


def hosts_of(inventory: Inventory) -> dict[str, list[str]]:
    """For each agent, those whose rules can decide its calls: itself, then its `task` callers."""
    import networkx as nx

    callers: nx.DiGraph[str] = nx.DiGraph()
    callers.add_nodes_from(inventory.agents)
    for name, agent in inventory.agents.items():
        for tool in filter(shares_scope, callable_tools(inventory, agent)):
            callers.add_edges_from((child, name) for child in tool.delegates_to)
    return {name: [name, *sorted(nx.descendants(callers, name))] for name in inventory.agents}


def _likeness(workspaces: Sequence[Workspace], agent: Agent) -> Hashable:
    # Asking may mean reading the audit log, which matters only where a child is shared.
    first = workspaces[0]
    delegates = any(first.inventory.tools[name].delegates_to for name in agent.tools)
    kinds = [_kind_of(each.scope(agent.name)) for each in workspaces]
    return *kinds, delegates and first.sees_arguments(agent.name)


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
