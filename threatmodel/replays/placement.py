"""The scope that each call is decided in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed, share
from threatmodel.policy.columns.arrays import Mask, Numbers
from threatmodel.replays.both_ways import Circumstances
from threatmodel.replays.calls import NEVER, Calls
from threatmodel.replays.native_calls import NativeRules
from threatmodel.workspace.departments.abilities import callable_tools
from threatmodel.workspace.departments.model import SUB_AGENT_TOOL
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Scope

_Key = TypeVar("_Key")


@dataclass(frozen=True, eq=False)
class Placement:
    agents: tuple[str | None, ...]
    """The agents that the traces name."""
    scopes: tuple[Scope, ...]
    """The scope of each of those agents."""
    under: Numbers
    """For each call, the agent whose scope decides it. A sub-agent's may be its parent's."""
    backend: Mask

    def circumstances(self, calls: Calls) -> Circumstances:
        rulesets, places = _distinct([scope.engine for scope in self.scopes])
        natives, others = _distinct(list(map(_native_rules, self.scopes)))
        under = self.under
        return Circumstances(
            tuple(rulesets),
            places.take(under),
            tuple(natives),
            others.take(under),
            self.backend,
            calls.incomplete,
        )

    @cached_property
    def under_engine(self) -> Mask:
        """The calls that the engine decides. The others have only a harness's own rules."""
        return np.array([scope.engine is not None for scope in self.scopes]).take(self.under)

    def sources(self, calls: Calls, names: Callable[[str | None], frozenset[str]]) -> Mask:
        """The calls that mark their session if they finish. `names` lists an agent's sources."""
        lists, places = _distinct([names(agent) for agent in self.agents])
        tools = _by_spelling(calls)
        table = np.zeros((len(lists), len(calls.tool_names)), np.bool_)
        for line, each in zip(table, lists, strict=True):
            line[[at for name in each for at in tools.get(name, ())]] = True
        if len(lists) == 1:
            found = table[0].take(calls.tool)
        else:
            found = table[places.take(self.under), calls.tool]
        # The marks live in the plugin, and a backend call does not pass through it.
        return np.asarray(found & ~self.backend)


def place(calls: Calls, workspace: Workspace) -> Placement:
    agents = tuple(calls.agent_names.to_list())
    scopes = tuple(workspace.scope(agent) for agent in agents)
    under = _with_children(calls, workspace) if calls.parents else calls.agent
    on_backend = np.array([scope.origin == "backend" for scope in scopes])
    backend = calls.backend | on_backend.take(under) if on_backend.any() else calls.backend
    return Placement(agents, scopes, under, backend)


def unknown_agents(calls: Calls, placement: Placement, workspace: Workspace) -> list[Finding]:
    """Warnings about calls whose agent the workspace lacks. None without a workspace folder."""
    known = workspace.inventory.agents
    if workspace.root is None or all(agent in known for agent in placement.agents):
        return []
    totals = np.bincount(placement.under[calls.counted], minlength=len(placement.agents))
    strays = {
        agent: int(total)
        for agent, total in zip(placement.agents, totals, strict=True)
        if total and agent not in known
    }
    everything = int(totals.sum())
    top = "replayed at the top scope, without any department's or agent's rules"
    warnings = []
    if nameless := strays.pop(None, 0):
        message = f"{share(nameless, everything)} calls name no agent. They were {top}."
        warnings.append(Finding("no-agent", "medium", message))
    if names := sorted(filter(None, strays)):
        message = (
            f"The workspace lacks {counted(len(names), 'agent')} of the traces: {listed(names)}. "
            f"So {share(sum(strays.values()), everything)} calls were {top}."
        )
        warnings.append(Finding("unknown-agent", "medium", message, subject=tuple(names)))
    return warnings


def _by_spelling(calls: Calls) -> dict[str, list[int]]:
    """The places in `tool_names` of each name, as the plugin compares them."""
    places: dict[str, list[int]] = {}
    for at, both in enumerate(calls.tool_names):
        for name in both:
            places.setdefault(name.strip().lower(), []).append(at)
    return places


def _native_rules(scope: Scope) -> NativeRules | None:
    rulesets = tuple(ruleset for _, ruleset in scope.native)
    return NativeRules(rulesets, scope.context.permission_mode) if rulesets else None


def _with_children(calls: Calls, workspace: Workspace) -> Numbers:
    """A child of the harness's `task` tool runs in its caller's scope, any other in its own."""
    is_task = np.array([name.lower() == SUB_AGENT_TOOL for _, name in calls.tool_names])
    tasks = calls.first_rows(is_task.take(calls.tool))
    starts = calls.first_rows(np.ones(calls.size, np.bool_))
    own = calls.agent[starts].tolist()
    caller = calls.agent[np.where(tasks == NEVER, starts, tasks)].tolist()
    names, known = calls.agent_names.to_list(), workspace.inventory.agents
    handed = {agent: _handed_to(workspace, agent) for agent in names if agent in known}

    def inherits(child: int, parent: int) -> bool:
        agent = names[own[child]]
        if agent not in known:
            return True
        return tasks[parent] != NEVER and agent not in handed.get(names[caller[parent]], ())

    top = np.arange(len(own))
    for child, parent in calls.parents.items():
        if inherits(child, parent):
            top[child] = parent
    is_child = top != np.arange(len(own))
    # Jump to ever higher ancestors. The rounds are counted, in case the parents form a loop.
    for _ in range(len(own).bit_length()):
        top = top[top]
    inherited = np.array(caller, np.int32)[top]
    return np.where(is_child.take(calls.session), inherited.take(calls.session), calls.agent)


def _handed_to(workspace: Workspace, agent: str) -> set[str]:
    inventory = workspace.inventory
    tools = callable_tools(inventory, inventory.agents[agent])
    return {c for tool in tools if tool.engine_name != SUB_AGENT_TOOL for c in tool.delegates_to}


def _distinct(keys: Sequence[_Key]) -> tuple[list[_Key], Numbers]:
    places: dict[_Key, int] = {}
    numbers = [places.setdefault(key, len(places)) for key in keys]
    return list(places), np.array(numbers, np.min_scalar_type(len(places)))
