"""Where each agent's control runs and how it fails."""

from collections import defaultdict
from dataclasses import dataclass

from threatmodel.workspace.model import Workspace
from threatmodel.workspace.settings import Control, Sandbox


@dataclass(frozen=True)
class Controlled:
    """Agents that are behind the same kind of control, in the same kind of sandbox."""

    agents: tuple[str, ...]
    control: Control
    sandbox: Sandbox | None
    sees_arguments: bool | None
    """None where nothing confirms it."""


def list_controls(workspace: Workspace) -> tuple[Controlled, ...]:
    agents: dict[tuple[Control, Sandbox | None, bool | None], list[str]] = defaultdict(list)
    for name in workspace.inventory.agents:
        scope = workspace.scope(name)
        agents[scope.control, scope.sandbox, workspace.sees_arguments(name)].append(name)
    return tuple(Controlled(tuple(names), *setting) for setting, names in agents.items())
