"""Ways to pick recorded calls out of the traces, and to look into them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import polars as pl

from threatmodel.core.json_text import decode_json
from threatmodel.traces.stored import slices
from threatmodel.traces.table import Traces
from threatmodel.workspace.departments.model import (
    SHELL_STANDS_IN_FOR,
    Inventory,
    Route,
    Tool,
    usual_route,
)

COUNTED = ~pl.col("copied")


def calls_by(uses: Iterable[tuple[str, str]]) -> pl.Expr:
    """The calls of these (agent, tool) pairs. A tool goes by either of its names."""
    keys = pl.Series([f"{agent}\0{tool}" for agent, tool in uses], dtype=pl.String).implode()
    named = (
        pl.concat_str("agent", column, separator="\0").is_in(keys)
        for column in ("tool", "engine_tool")
    )
    return pl.any_horizontal(named).fill_null(False)


def calls_of_tools(inventory: Inventory, chosen: Callable[[Tool], object]) -> pl.Expr:
    """The calls that the inventory's agents made of their chosen tools."""
    agents = inventory.agents.values()
    return calls_by(
        (agent.name, tool.short_name)
        for agent in agents
        for tool in filter(chosen, inventory.tools_of(agent))
    )


def on_route(inventory: Inventory, route: Route) -> pl.Expr:
    """The calls that take a built-in route. Where the inventory lacks a tool, its name tells."""
    usual = [n for n in (*SHELL_STANDS_IN_FOR, "bash") if usual_route(n, n == "bash") == route]
    unlisted = ~calls_of_tools(inventory, lambda tool: True)
    listed = calls_of_tools(inventory, lambda tool: tool.route == route)
    return listed | (unlisted & pl.col("engine_tool").is_in(usual))


def arguments_by_row(
    traces: Traces, chosen: pl.Expr
) -> Iterator[tuple[int, dict[str, Any] | None]]:
    """The chosen calls that count, in no promised order. None where nothing was recorded."""
    for calls in slices(traces):
        for row, text in calls.filter(chosen & COUNTED).select("row", "args").iter_rows():
            yield row, None if text is None else decode_json(text)
