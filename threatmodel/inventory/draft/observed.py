"""The agents that traces show, and the tools that each was seen to call."""

from dataclasses import dataclass, field

import polars as pl

from threatmodel.replays.calls import calls_of
from threatmodel.replays.placement import place
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace


@dataclass(frozen=True)
class Observed:
    calls: int = 0
    tools: dict[str, set[str]] = field(default_factory=dict)
    """Each tool under the name that the rules see, with the names that it was recorded under."""
    harnesses: tuple[str, ...] = ()
    in_traces: dict[str, list[str]] = field(default_factory=dict)
    """What else the traces call this agent."""


def observe(
    traces: Traces, workspace: Workspace, nameless: str, agent: str | None
) -> dict[str, Observed]:
    """What each agent did. Calls that name no agent are given to the one called `nameless`.

    If `agent` is not in the traces, so are the calls of agents that the workspace does not know.
    """
    calls = calls_of(traces)
    under = pl.col("under")
    known = list(workspace.inventory.agents)
    renames = agent is not None and agent not in calls.agent_names.to_list()
    adopted = under.is_null() | (~under.is_in(known) & renames)
    table = (
        traces.calls.select("session", "tool", "engine_tool", "harness", "project", "service")
        .with_columns(
            pl.col("project").drop_nulls().first().over("session"),
            under=calls.agent_names.gather(place(calls, workspace).under),
        )
        .filter(calls.counted)
        .with_columns(agent=pl.when(adopted).then(pl.lit(nameless)).otherwise(under))
    )
    groups = table.group_by("agent", maintain_order=True)
    return {str(name): _observed(str(name), own) for (name,), own in groups}


def _observed(name: str, calls: pl.DataFrame) -> Observed:
    def distinct(column: pl.Series) -> list[str]:
        return sorted(column.drop_nulls().unique().to_list())

    tools: dict[str, set[str]] = {}
    for engine_name, recorded in sorted(calls.select("engine_tool", "tool").unique().rows()):
        tools.setdefault(engine_name, set()).add(recorded)
    nameless = calls.filter(pl.col("under").is_null())
    in_traces = {
        "agents": [each for each in distinct(calls["under"]) if each != name],
        "projects": distinct(nameless["project"]),
        "services": distinct(nameless["service"]),
    }
    return Observed(
        calls.height,
        tools,
        tuple(distinct(calls["harness"])),
        {kind: names for kind, names in in_traces.items() if names},
    )
