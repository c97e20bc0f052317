"""Whether the calls of a path were recorded, in its order.

That shows the path to be part of everyday work. It does not show that anyone attacked it.
"""

from functools import cache
from typing import Literal, NamedTuple

import polars as pl

from threatmodel.paths.model import Path
from threatmodel.traces.table import Traces

Link = Literal["same session", "child", "parent", "later"]


class _Call(NamedTuple):
    link: Link
    """Where it is made, relative to the call before it."""
    agent: str
    tool: str


class Sightings:
    def __init__(self, traces: Traces) -> None:
        # Calls of different sessions are ordered by time, or without one as they were recorded.
        moment = pl.int_range(pl.len()) if traces.calls["time"].has_nulls() else pl.col("time")
        columns = ("session", "parent_session", "agent", "tool", "engine_tool", "turn")
        self._calls = traces.calls.select(*columns, moment=moment)
        self._by_agent = self._calls.partition_by("agent", as_dict=True)
        self._made = cache(self._calls_of)
        self._reached = cache(self._sessions_after)

    def seen(self, path: Path) -> bool | None:
        """None for a path with no call, which would leave no trace."""
        calls = _calls_on(path)
        return not self._reached(calls).is_empty() if calls else None

    def _calls_of(self, agent: str, tool: str) -> pl.DataFrame:
        own = self._by_agent.get((agent,), self._calls.clear())
        return own.filter((pl.col("tool") == tool) | (pl.col("engine_tool") == tool))

    def _sessions_after(self, calls: tuple[_Call, ...]) -> pl.DataFrame:
        """The sessions in which the last of `calls` followed the others, and how early."""
        link, agent, tool = calls[-1]
        made = self._made(agent, tool)
        if len(calls) > 1:
            before = self._reached(calls[:-1])
            if before.is_empty():
                return before
            made = _following(made, before, link)
        return made.group_by("session").agg(pl.min("parent_session", "turn", "moment"))


def _following(made: pl.DataFrame, before: pl.DataFrame, link: Link) -> pl.DataFrame:
    later = pl.col("moment") >= pl.col("moment_right")
    if link == "same session":
        # Calls of one turn are issued before any has answered, so neither can steer the other.
        return made.join(before, on="session").filter(pl.col("turn") > pl.col("turn_right"))
    if link == "parent":
        joined = made.join(before, left_on="session", right_on="parent_session")
        return joined.filter(pl.col("moment") <= pl.col("moment_right"))
    anywhere = made.filter(pl.col("moment") >= before["moment"].min())
    if link == "later":
        return anywhere
    children = made.join(before, left_on="parent_session", right_on="session").filter(later)
    unlinked = anywhere.filter(pl.col("parent_session").is_null())
    return pl.concat([children.select(made.columns), unlinked])


def _calls_on(path: Path) -> tuple[_Call, ...]:
    calls = []
    link: Link = "later"
    for step in path.steps:
        if step.agent and step.engine_tool:
            if step.kind == "report" and link == "same session":
                link = "parent"
            calls.append(_Call(link, step.agent, step.engine_tool))
            link = "child" if step.kind == "delegate" else "same session"
        elif step.kind == "feed":
            link = "later"
    return tuple(calls)
