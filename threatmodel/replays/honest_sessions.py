"""Which sessions are honest, and which of them the rules interrupt. Every command counts here.

A sub-agent's session is part of the one that started it. A session is honest unless one of its
calls is labelled as an attack. It is interrupted by a call that is asked or denied, or whose tool
a candidate takes away. A call that fails closed today and still would is no new interruption.
"""

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from threatmodel.policy.columns.arrays import Mask, Numbers, marked
from threatmodel.replays.calls import Calls, calls_of
from threatmodel.replays.decisions import Decisions
from threatmodel.replays.placement import place
from threatmodel.replays.prompts import Prompts
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace

_FAILING_TODAY: WeakKeyDictionary[Traces, tuple[Workspace, Mask]] = WeakKeyDictionary()
"""Kept, so that each change to the rules does not replay today's as well."""


class HonestWork:
    """The honest sessions of some traces. It can count their interruptions under any rules."""

    def __init__(self, traces: Traces, workspace: Workspace) -> None:
        self._traces, self._calls = traces, calls_of(traces)
        self._workspace = workspace.before_candidates
        self.session: Numbers = _whole_sessions(self._calls)
        """For each call, its session. That of a sub-agent's call is the one that started it."""
        attacked = self.sessions_of(self._calls.where(pl.col("label") == "attack"))
        self.calls: Mask = self._calls.counted & ~attacked.take(self.session)
        """The calls of the honest sessions."""
        self._gone: tuple[object, Mask] | None = None

    def sessions_of(self, rows: Mask | Numbers) -> Mask:
        """For each session, whether it has one of these calls."""
        return marked(self.session[rows], len(self._calls.session_names))

    def count(self, chosen: Mask | None = None) -> int:
        """How many honest sessions there are, or how many have one of the chosen calls."""
        return int(self.sessions_of(self.calls if chosen is None else self.calls & chosen).sum())

    def interruptions(self, result: Decisions) -> Mask:
        """The calls that interrupt their session, be it honest or not."""
        return (result.interrupted & ~self.blocked_already(result)) | self.taken_away(result)

    def honest_interruptions(self, result: Decisions) -> Mask:
        """The calls that interrupt an honest session."""
        return self.interruptions(result) & self.calls

    def prompts(
        self, result: Decisions, among: Mask | None = None, also: Mask | bool = False
    ) -> Prompts:
        """The load per call, on all calls or on some. Those in `also` count as prompts too."""
        calls = self._calls
        chosen = calls.counted & ~calls.labelled.get("attack", np.False_)
        if among is not None:
            chosen &= among
        hit, doubted = (self.interruptions(result) | also) & chosen, self.in_doubt(result) & chosen
        shell = np.array([name == "bash" for _, name in calls.tool_names]).take(calls.tool) & chosen
        sessions = self.sessions_of(chosen)
        each = np.bincount(self.session[hit], minlength=len(sessions))[sessions]
        return Prompts(
            calls=int(np.count_nonzero(chosen)),
            prompts=int(np.count_nonzero(hit)),
            fewest=int(np.count_nonzero(hit & ~doubted)),
            most=int(np.count_nonzero(hit | doubted)),
            sessions=len(each),
            median_per_session=int(np.quantile(each, 0.5, method="higher")) if len(each) else 0,
            shell_calls=int(np.count_nonzero(shell)),
            shell_prompts=int(np.count_nonzero(shell & hit)),
        )

    def in_doubt(self, result: Decisions) -> Mask:
        """The calls of which it is not certain whether they interrupt."""
        return result.uncertain & ~self.taken_away(result)

    def blocked_already(self, result: Decisions) -> Mask:
        """The calls that fail closed today, and still would."""
        failing = result.where(lambda decision: decision.fail_closed)
        if result.workspace is self._workspace:
            if not result.recorded_provenance:
                _FAILING_TODAY[self._traces] = self._workspace, failing
            return failing
        if not failing.any():
            return failing
        workspace, today = _FAILING_TODAY.get(self._traces, (None, failing))
        if workspace is not self._workspace:
            today = self.blocked_already(self.today)
        return failing & today

    def taken_away(self, result: Decisions) -> Mask:
        """The calls of tools that their agent lists today, and no longer would."""
        if result.workspace.inventory.agents == self._workspace.inventory.agents:
            return np.zeros(self._calls.size, np.bool_)
        if self._gone is None or self._gone[0] is not result.workspace.inventory:
            gone = self._listed_today & ~self._listed(result.workspace) & self._calls.counted
            self._gone = result.workspace.inventory, gone
        return self._gone[1].copy()

    @cached_property
    def today(self) -> Decisions:
        return Decisions.of(self._traces, self._workspace)

    @cached_property
    def _listed_today(self) -> Mask:
        return self._listed(self._workspace)

    @cached_property
    def _tools_named(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for at, names in enumerate(self._calls.tool_names):
            for name in names:
                places.setdefault(name, []).append(at)
        return places

    def _listed(self, workspace: Workspace) -> Mask:
        calls, inventory, named = self._calls, workspace.inventory, self._tools_named
        placement = place(calls, workspace)
        table = np.zeros((len(placement.agents), len(calls.tool_names)), np.bool_)
        for own, name in zip(table, placement.agents, strict=True):
            agent = inventory.agents.get(name or "")
            tools = inventory.tools_of(agent) if agent else ()
            own[[at for tool in tools for at in named.get(tool.short_name, ())]] = True
        return np.asarray(table[placement.under, calls.tool])


def _whole_sessions(calls: Calls) -> Numbers:
    if calls.table["parent_session"].null_count() == calls.size:
        return calls.session
    links = calls.table.select("parent_session", child=pl.Series(calls.session)).drop_nulls()
    # Children of one parent belong together even if the parent itself is not in the traces.
    siblings = links.unique().select("child", eldest=pl.min("child").over("parent_session"))
    parents = dict(siblings.sort("child", "eldest").rows()) | calls.parents
    count = len(calls.session_names)
    top, lowest = np.arange(count, dtype=np.uint32), np.arange(count, dtype=np.uint32)
    top[list(parents)] = list(parents.values())
    # Jump to ever higher ancestors. If parents form a loop, its lowest number stands for all.
    for _ in range(count.bit_length()):
        top, lowest = top[top], np.minimum(lowest, lowest[top])
    return np.asarray(lowest[top].take(calls.session))
