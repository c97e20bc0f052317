"""The ways in which each agent can run: on its own, or under the rules of one that started it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

import networkx as nx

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
    abilities: Sequence[Ability] = field(repr=False)
    out_of_sight: bool = False
    """Whether it is a sub-agent whose calls the control is not known to see."""
    callers: list[tuple["Session", Tool]] = field(default_factory=list, repr=False)
    """The sessions that can start this one, each with the tool that does it."""

    @property
    def borrowed(self) -> bool:
        """Whether it exists only as the child of a `task` call."""
        return self.host is not self.agent or self.out_of_sight

    @property
    def tools(self) -> list[Tool]:
        return [tool for tool, in_place_of in self.abilities if in_place_of is None]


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


def list_sessions(workspaces: Sequence[Workspace]) -> list[Session]:
    """Every session, for workspaces that differ in their modes alone. Own sessions come first."""
    workspace = workspaces[0]
    inventory = workspace.inventory
    # Agents with alike scopes share their children, or a web of `task` tools would be quadratic.
    groups: dict[Hashable, int] = defaultdict(lambda: len(groups))
    group_of = {
        name: groups[tuple(_likeness(each, name) for each in workspaces)]
        for name in inventory.agents
    }
    can = {name: abilities(inventory, agent) for name, agent in inventory.agents.items()}
    sessions = [Session(a, a, workspace.scope(n), can[n]) for n, a in inventory.agents.items()]
    known = {(each.agent.name, group_of[each.agent.name], False): each for each in sessions}
    for caller in sessions:  # Grows as borrowed sessions are found.
        for tool, child in children(inventory, caller):
            key = child.name, group_of[child.name], False
            if shares_scope(tool):
                unseen = caller.scope.control.sees_sub_agents is not True
                key = child.name, group_of[caller.host.name], unseen
            if key not in known:
                known[key] = Session(child, caller.host, caller.scope, can[child.name], key[2])
                sessions.append(known[key])
            known[key].callers.append((caller, tool))
    return sessions


def children(inventory: Inventory, session: Session) -> Iterator[tuple[Tool, Agent]]:
    """`task` can always start a general sub-agent, which has its caller's tools."""
    for tool in session.tools:
        names = (*tool.delegates_to, *[session.agent.name] * shares_scope(tool))
        yield from ((tool, inventory.agents[name]) for name in dict.fromkeys(names))


def hosts_of(inventory: Inventory) -> dict[str, list[str]]:
    """For each agent, those whose rules can decide its calls: itself, then its `task` callers."""
    callers: nx.DiGraph[str] = nx.DiGraph()
    callers.add_nodes_from(inventory.agents)
    for name, agent in inventory.agents.items():
        for tool in filter(shares_scope, callable_tools(inventory, agent)):
            callers.add_edges_from((child, name) for child in tool.delegates_to)
    return {name: [name, *sorted(nx.descendants(callers, name))] for name in inventory.agents}


def _likeness(workspace: Workspace, agent: str) -> Hashable:
    scope, inventory = workspace.scope(agent), workspace.inventory
    # Asking may mean reading the audit log, which matters only where a child is shared.
    delegates = any(tool.delegates_to for tool in inventory.tools_of(inventory.agents[agent]))
    return (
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
        delegates and workspace.sees_arguments(agent),
    )
