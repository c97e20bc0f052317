"""The recorded calls of one scope, replayed as if it were enforced."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from datetime import date
from functools import cache, cached_property
from operator import add
from typing import NamedTuple

import numpy as np
import polars as pl

from threatmodel.policy.columns.arrays import Mask
from threatmodel.replays.decisions import Decisions
from threatmodel.replays.honest_sessions import HonestWork
from threatmodel.replays.inventory_tools import RecordedTool, uses_of
from threatmodel.replays.prompts import Prompts
from threatmodel.traces.formats import audit_log
from threatmodel.traces.table import Traces
from threatmodel.verdict.interrupted_share import Load
from threatmodel.workspace.departments.model import Sink
from threatmodel.workspace.model import Workspace

_STRAYS_ONE_IN = 50


class _Session(NamedTuple):
    """All of an honest session, or some agents' part in it."""

    number: int
    day: date | None
    per_call: bool
    counts: list[int]
    """Its calls, those that interrupt, those that certainly do, and those that may."""

    def plus(self, other: "_Session") -> "_Session":
        day = min(filter(None, (self.day, other.day)), default=None)
        return self._replace(day=day, counts=list(map(add, self.counts, other.counts)))


class Traffic:
    """Masks have an entry for each row of the traces."""

    def __init__(
        self,
        traces: Traces,
        enforced: Workspace,
        workspace: Workspace,
        own: Mask,
    ) -> None:
        self.traces = traces
        self.replay = Decisions.of(traces, enforced)
        self.work = HonestWork(traces, workspace)
        self._workspace = workspace
        self._load = cache(self._load_of)
        self._uses, self._use = uses_of(traces, workspace)
        placement = self.replay.placement
        enforcing = np.array([scope.mode == "enforce" for scope in placement.scopes])
        self.own = own
        # An agent that stays out of enforce is never interrupted, and would water the share down.
        self.switched: Mask = self.own & enforcing.take(placement.under)

    @cached_property
    def blocked_today(self) -> Mask:
        return self.work.blocked_already(self.replay) & self.own

    @cached_property
    def asked(self) -> Mask:
        return self.replay.where(lambda decision: decision.effect == "ask") & self.switched

    @cached_property
    def asked_by_engine(self) -> Mask:
        """A harness asks its own user, so only these need somebody named."""
        return self.asked & self.replay.where(lambda decision: not decision.harness)

    @cached_property
    def unlisted(self) -> Mask:
        """The calls of tools that their agents list neither today nor with the candidate."""
        return self.own & ~self.where(lambda use: use.listed) & ~self.work.taken_away(self.replay)

    def where(self, test: Callable[[RecordedTool], bool]) -> Mask:
        return np.array(list(map(test, self._uses))).take(self._use)

    def use_at(self, row: int) -> RecordedTool:
        return self._uses[int(self._use[row])]

    def count_uses(self, chosen: Mask) -> Iterator[tuple[RecordedTool, int]]:
        counts = np.bincount(self._use[chosen], minlength=len(self._uses)).tolist()
        return ((use, count) for use, count in zip(self._uses, counts, strict=True) if count)

    def agents_of(self, chosen: Mask) -> set[str]:
        return {use.agent for use, _ in self.count_uses(chosen) if use.agent}

    def sinks_of(self, use: RecordedTool) -> list[Sink]:
        sinks = self._workspace.inventory.sinks
        return [sinks[write.sink] for tool in use.entries for write in tool.writes if use.listed]

    def asks_by_approver(self) -> Counter[str | None]:
        """An engine's ask goes to the approver of each sink that its tool writes, or to None."""
        asks: Counter[str | None] = Counter()
        if own := int((self.asked & ~self.asked_by_engine).sum()):
            asks["whoever runs the harness"] = own
        for use, count in self.count_uses(self.asked_by_engine):
            named = dict.fromkeys(sink.approver for sink in self.sinks_of(use) if sink.approver)
            asks.update(dict.fromkeys(named or [None], count))
        return asks

    def harnesses(self) -> dict[str, dict[str, bool]]:
        """Each agent's harnesses, and whether the engine's log has one of its sessions there."""
        calls, placement = self.replay.calls, self.replay.placement
        columns = {
            "agent": placement.under,
            "harness": self.traces.calls["harness"],
            "logged": self.work.sessions_of(self._logged).take(self.work.session),
        }
        rows = pl.DataFrame(columns).filter(calls.counted).drop_nulls()
        found: dict[str, dict[str, bool]] = defaultdict(dict)
        for agent, harness, logged in rows.group_by("agent", "harness").max().rows():
            found[placement.agents[agent] or ""][harness] = logged
        return found

    def permission_modes(self) -> list[tuple[str, str, str, int]]:
        """Each agent, harness and recorded permission mode, with its number of sessions."""
        placement = self.replay.placement
        rows = self.traces.calls.select(
            "harness", "permission_mode", agent=placement.under, session=self.work.session
        )
        counts = (
            rows.filter(self.replay.calls.counted)
            .drop_nulls()
            .group_by("agent", "harness", "permission_mode", maintain_order=True)
            .agg(pl.n_unique("session"))
        )
        return [
            (placement.agents[at] or "", harness, mode, n) for at, harness, mode, n in counts.rows()
        ]

    def by_week(self) -> pl.DataFrame:
        """Each week's Monday, with the asks and the denies that enforcing adds in it."""
        denied = self.replay.interrupted & ~self.asked & ~self.blocked_today
        week = self.traces.calls["time"].dt.truncate("1w").dt.date()
        calls = pl.DataFrame({"week": week, "asks": self.asked, "denies": denied})
        weeks = calls.filter(self.switched).drop_nulls().group_by("week").sum().sort("week")
        return weeks.upsample("week", every="1w").fill_null(0) if weeks.height else weeks

    def busiest_rule(self, agents: Collection[str] | None) -> str:
        """What interrupts the most honest calls, in words."""
        result = self.replay
        counts: Counter[int] = Counter()
        for agent in self._interruptions if agents is None else agents:
            counts.update(self._interruptions.get(agent, {}))
        if not counts:
            return "the tools that the candidate takes away"
        decision = result.outcomes[max(sorted(counts), key=counts.__getitem__)]
        if decision.rule:
            return f"rule {decision.rule.id}" if decision.rule.id else decision.rule.name
        if decision.harness:
            return f"what {decision.harness} does with calls that no rule matches"
        return "calls that fail closed" if decision.fail_closed else "the default effect"

    @cached_property
    def budget_kinds(self) -> list[bool]:
        """The values of `per_call` that some honest session has."""
        return sorted({each.per_call for own in self._honest_sessions.values() for each in own})

    def load(self, agents: Collection[str] | None = None, per_call: bool | None = None) -> Load:
        """Of the whole scope or some of its agents; with `per_call`, under that kind of budget."""
        return self._load(None if agents is None else frozenset(agents), per_call)

    def _load_of(self, agents: Collection[str] | None, per_call: bool | None) -> Load:
        sessions = self._sessions_of(agents, per_call)
        hit, sure, maybe = _having(sessions)
        # Any line that could not be read may be one more interruption.
        unread = len(self.traces.skipped)
        prompts = None if per_call is False else self.prompts(agents)
        prompts = prompts and replace(prompts, most=min(prompts.calls, prompts.most + unread))
        most = min(len(sessions), maybe + unread)
        return Load(len(sessions), _days([each.day for each in sessions]), hit, sure, most, prompts)

    def prompts(self, agents: Collection[str] | None = None, today: bool = False) -> Prompts | None:
        """Of the agents whose budget is per call. `today` leaves the candidates out."""
        if not self._per_call.any() or not (own := self._per_call & self._calls_of(agents)).any():
            return None
        return self.work.prompts(self.work.today if today else self.replay, own)

    def loads_since(
        self, agents: Collection[str] | None, until: date, per_call: bool | None = None
    ) -> list[tuple[date, Load]]:
        """For each day on which a session began, the load from then on. The latest comes first."""
        by_day: dict[date, list[_Session]] = defaultdict(list)
        for each in self._sessions_of(agents, per_call):
            if each.day and each.day <= until:
                by_day[each.day].append(each)
        loads, totals = [], [0] * 8
        for day, own in sorted(by_day.items(), reverse=True):
            counts = map(sum, zip(*(each.counts for each in own), strict=True))
            totals = list(map(add, totals, (len(own), *_having(own), *counts)))
            n, hit, sure, most, *of_calls = totals
            prompts = Prompts(*of_calls) if per_call else None
            loads.append((day, Load(n, (until - day).days, hit, sure, most, prompts)))
        return loads

    def _sessions_of(self, agents: Collection[str] | None, per_call: bool | None) -> list[_Session]:
        """What these agents did in each session."""
        by_agent = self._honest_sessions
        found: dict[int, _Session] = {}
        for agent in by_agent if agents is None else set(agents):
            for each in by_agent.get(agent, ()):
                if per_call in (None, each.per_call):
                    other = found.get(each.number)
                    found[each.number] = each.plus(other) if other else each
        return list(found.values())

    @cached_property
    def _interruptions(self) -> dict[str | None, dict[int, int]]:
        """For each agent, how many honest calls each of the replay's outcomes interrupts."""
        result = self.replay
        rows = pl.DataFrame({"agent": result.placement.under, "outcome": result.outcome})
        chosen = rows.filter(self._honest & result.interrupted & ~self.blocked_today)
        found: dict[str | None, dict[int, int]] = defaultdict(dict)
        for agent, outcome, count in chosen.group_by("agent", "outcome").len().rows():
            found[result.placement.agents[agent]][outcome] = count
        return found

    def _calls_of(self, agents: Collection[str] | None) -> Mask:
        placement = self.replay.placement
        theirs = np.array([agents is None or name in agents for name in placement.agents])
        return theirs.take(placement.under)

    @cached_property
    def _per_call(self) -> Mask:
        return self.replay.per_call & self.switched

    @cached_property
    def honest_agents(self) -> set[str]:
        """The agents with a call in an honest session, under their own rules or a caller's."""
        named = self.traces.calls["agent"].filter(self._honest).unique()
        return self.agents_of(self._honest) | set(named.drop_nulls())

    @cached_property
    def _logged(self) -> Mask:
        """The calls that come from the engine's audit log."""
        logs = [file.path for file in self.traces.files if file.format == audit_log.FORMAT.name]
        return self.replay.calls.where(pl.col("file").cast(pl.String).is_in(logs))

    @cached_property
    def _honest(self) -> Mask:
        return self.switched & self.work.calls

    @cached_property
    def _honest_sessions(self) -> dict[str | None, list[_Session]]:
        """For each agent, its part in each session."""
        result = self.replay
        hit, doubted = self.work.interruptions(result), self.work.in_doubt(result)
        rows = {
            "session": self.work.session,
            "agent": result.placement.under,
            "day": self.traces.calls["time"].dt.date(),
            "hit": hit,
            "sure": hit & ~doubted,
            "maybe": hit | doubted,
            "per_call": result.per_call,
        }
        sessions = (
            pl.DataFrame(rows)
            .filter(self._honest)
            .group_by("session", "agent")
            .agg(pl.min("day"), pl.first("per_call"), pl.len(), pl.sum("hit", "sure", "maybe"))
        )
        found: dict[str | None, list[_Session]] = defaultdict(list)
        for number, agent, day, per_call, *counts in sessions.rows():
            found[result.placement.agents[agent]].append(_Session(number, day, per_call, counts))
        return found


def _having(sessions: list[_Session]) -> list[int]:
    """How many are interrupted, how many certainly are, and how many may be."""
    return [len([each for each in sessions if each.counts[at]]) for at in (1, 2, 3)]


def _days(starts: list[date | None]) -> int:
    """The calendar days that sessions span. A stray or two at either end do not make a week."""
    days, strays = sorted(filter(None, starts)), len(starts) // _STRAYS_ONE_IN
    span = (days[-1 - strays] - days[strays]).days + 1 if len(days) > 2 * strays else 0
    return max(span, len(set(days)))
