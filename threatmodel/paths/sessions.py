"""The ways in which each agent can run: on its own, or under the rules of one that started it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from threatmodel.inventory.model import Agent, Inventory, Tool
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Scope


@dataclass(eq=False)
class Session:
    agent: Agent
    host: Agent
    """The agent whose scope decides the calls. It stands for all whose scopes are alike."""
    scope: Scope
    callers: list[tuple["Session", Tool]] = field(default_factory=list, repr=False)
    """The sessions that can start this one, each with the tool that does it."""

    @property
    def borrowed(self) -> bool:
        """Whether it exists only as the child of a `task` call."""
        return self.host is not self.agent


def shares_scope(tool: Tool) -> bool:
    """The harness starts such a child in its own process, where the caller's plugin decides."""
    return tool.short_name == "task"


def marks(scope: Scope, tool: Tool) -> bool:
    """Whether a call makes the session untrusted. A control cannot mark what it does not see."""
    return sees(scope, tool) and scope.marks(tool.short_name)


def sees(scope: Scope, tool: Tool) -> bool:
    return tool.route in scope.control.covers and tool.route not in scope.control.unknown_routes


def abilities(inventory: Inventory, agent: Agent) -> Iterator[tuple[Tool, Tool | None]]:
    """Each listed tool, and then each shell with a tool that it stands in for."""
    tools = inventory.tools_of(agent)
    yield from ((tool, None) for tool in tools)
    for shell in tools:
        yield from ((shell, like) for like in inventory.stands_in_for(agent, shell))


def list_sessions(workspaces: Sequence[Workspace]) -> list[Session]:
    """Every session, for workspaces that differ in their modes alone. Own sessions come first."""
    workspace = workspaces[0]
    agents = workspace.inventory.agents
    # Agents with alike scopes share their children, or a web of `task` tools would be quadratic.
    groups: dict[Hashable, int] = defaultdict(lambda: len(groups))
    group_of = {
        name: groups[tuple(_likeness(each.scope(name)) for each in workspaces)] for name in agents
    }
    sessions = [Session(agent, agent, workspace.scope(name)) for name, agent in agents.items()]
    known = {(each.agent.name, group_of[each.agent.name]): each for each in sessions}
    for caller in sessions:  # Grows as borrowed sessions are found.
        for tool, child in _children(workspace, caller.agent):
            key = child.name, group_of[(caller.host if shares_scope(tool) else child).name]
            if key not in known:
                known[key] = Session(child, caller.host, caller.scope)
                sessions.append(known[key])
            known[key].callers.append((caller, tool))
    return sessions


def _children(workspace: Workspace, agent: Agent) -> Iterator[tuple[Tool, Agent]]:
    for tool in workspace.inventory.tools_of(agent):
        for name in tool.delegates_to:
            yield tool, workspace.inventory.agents[name]


def _likeness(scope: Scope) -> Hashable:
    return (
        scope.department,
        scope.ruleset,
        scope.taint_sources,
        scope.origin,
        scope.control,
        scope.sandbox,
    )
