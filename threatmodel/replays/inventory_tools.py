"""Which of the inventory's tools each recorded call was to."""

from dataclasses import dataclass

import polars as pl

from threatmodel.policy.columns.arrays import Numbers, numbered
from threatmodel.replays.calls import calls_of
from threatmodel.replays.placement import place
from threatmodel.runtimes.local_tools import is_bookkeeping, is_malformed
from threatmodel.traces.table import Traces
from threatmodel.workspace.departments.abilities import callable_tools
from threatmodel.workspace.departments.model import Agent, Tool
from threatmodel.workspace.model import Workspace


@dataclass(frozen=True)
class RecordedTool:
    """One agent's use of one tool. A sub-agent that runs in its caller's scope counts as that."""

    agent: str | None
    tool: str
    engine_tool: str
    entries: tuple[Tool, ...]
    """The agent's own entry for the tool, or else every one of that name."""
    listed: bool
    """Whether the entry is the agent's own."""


def _bookkeeping(agent: Agent, tool: str, engine_tool: str) -> list[Tool]:
    """No inventory needs to list what a harness has for itself, or a name that is no tool's."""
    is_harness = bool(agent.runtime or agent.in_traces.harnesses)
    if not (is_harness and (is_bookkeeping(engine_tool) or is_malformed(tool))):
        return []
    name = f"{agent.department}.{engine_tool}"
    return [Tool(name=name, department=agent.department, location=agent.location)]


def uses_of(traces: Traces, workspace: Workspace) -> tuple[list[RecordedTool], Numbers]:
    """The distinct uses, and each call's place among them."""
    calls, inventory = calls_of(traces), workspace.inventory
    placement = place(calls, workspace)
    pairs = pl.Series(placement.under).cast(pl.Int64) * len(calls.tool_names) + pl.Series(
        calls.tool
    )
    distinct, places = numbered(pairs)
    by_name: dict[str, list[Tool]] = {}
    for tool in inventory.tools.values():
        by_name.setdefault(tool.short_name, []).append(tool)

    def use(agent: str | None, names: tuple[str, str]) -> RecordedTool:
        named = [tool for name in dict.fromkeys(names) for tool in by_name.get(name, ())]
        allowed = inventory.agents[agent].tools if agent and agent in inventory.agents else ()
        own = [tool for tool in named if tool.name in allowed]
        if allowed and not own:
            seen = callable_tools(inventory, inventory.agents[agent or ""])
            own = [inventory.tools[tool.name] for tool in seen if tool.engine_name == names[1]]
        if not named and (known := inventory.agents.get(agent or "")) and not own:
            own = _bookkeeping(known, *names)
        return RecordedTool(agent, *names, tuple(own or named), bool(own))

    numbers = (divmod(pair, len(calls.tool_names)) for pair in distinct.to_list())
    return [use(placement.agents[a], calls.tool_names[t]) for a, t in numbers], places
