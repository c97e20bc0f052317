"""The agents that traces show, and the tools that each was seen to call."""

from dataclasses import dataclass, field, replace

import polars as pl

from threatmodel.replays.calls import calls_of
from threatmodel.replays.placement import place
from threatmodel.runtimes.local_tools import is_malformed
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.trace_agents import with_agents


@dataclass(frozen=True)
class Observed:
    calls: int = 0
    tools: dict[str, set[str]] = field(default_factory=dict)
    """Each tool under the name that the rules see, with the names that it was recorded under."""
    harnesses: tuple[str, ...] = ()
    in_traces: dict[str, list[str]] = field(default_factory=dict)
    """What else the traces call this agent."""


def agent_of(harness: str) -> str:
    return harness.replace("-", "_")


def observe(
    traces: Traces, workspace: Workspace, nameless: str, agent: str | None, by_harness: bool
) -> dict[str, Observed]:
    """What each agent did. Calls that name no agent are given to the one called `nameless`.

    If `agent` is not in the traces, so are the calls of agents that the workspace does not know.
    With `by_harness`, such calls go to an agent for their harness, where the trace names one.
    """
    inventory = workspace.inventory
    if agent and agent not in inventory.agents:
        # A new agent takes its projects from the one that stands for the whole harness.
        agents = {
            name: replace(each, in_traces=replace(each.in_traces, harnesses=()))
            for name, each in inventory.agents.items()
            if not each.in_traces.projects
        }
        inventory = replace(inventory, agents={**inventory.agents, **agents})
    names = [each.in_traces for each in workspace.inventory.agents.values()]
    taken = {harness for each in names if not each.projects for harness in each.harnesses}
    traces = with_agents(traces, inventory)
    calls = calls_of(traces)
    under, harness = pl.col("under"), pl.col("harness").cast(pl.String)
    unknown = under.is_null() | ~under.is_in(list(inventory.agents))
    renames = agent is not None and agent not in calls.agent_names.to_list()
    table = (
        traces.calls.select("session", "tool", "engine_tool", "harness", "project", "service")
        .with_columns(
            pl.col("project").drop_nulls().first().over("session"),
            under=calls.agent_names.gather(place(calls, workspace).under),
        )
        .filter(calls.counted)
        .with_columns(
            # A service is an application, whichever harness it is built on.
            agent=pl.when(
                unknown & harness.is_not_null() & pl.col("service").is_null() & by_harness
            )
            .then(harness.str.replace_all("-", "_"))
            .when(under.is_null() | (unknown & renames))
            .then(pl.lit(nameless))
            .otherwise(under)
        )
    )
    groups = table.group_by("agent", maintain_order=True)
    return {str(name): _observed(str(name), own, taken) for (name,), own in groups}


def _observed(name: str, calls: pl.DataFrame, taken: set[str]) -> Observed:
    def distinct(column: pl.Series) -> list[str]:
        return sorted(column.drop_nulls().unique().to_list())

    tools: dict[str, set[str]] = {}
    for engine_name, recorded in sorted(calls.select("engine_tool", "tool").unique().rows()):
        if not is_malformed(recorded):
            tools.setdefault(engine_name, set()).add(recorded)
    harnesses = distinct(calls["harness"])
    nameless = calls.filter(pl.col("under").is_null())
    in_traces = {
        "agents": [each for each in distinct(calls["under"]) if each != name],
        "projects": distinct(nameless["project"]),
        "services": distinct(nameless["service"]),
    }
    if [name] == list(map(agent_of, harnesses)) and taken.isdisjoint(harnesses):
        in_traces = {"harnesses": harnesses}
    return Observed(
        calls.height,
        tools,
        tuple(harnesses),
        {kind: names for kind, names in in_traces.items() if names},
    )
