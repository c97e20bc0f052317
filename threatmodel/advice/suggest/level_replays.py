"""Learns exceptions from training sessions, and replays all sessions at each strictness level."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from threatmodel.advice.candidate import Edits, ScopeEdit, edited
from threatmodel.advice.price import Pricing
from threatmodel.advice.suggest.budget import choose
from threatmodel.advice.suggest.guards import Guard
from threatmodel.advice.suggest.held_out import split
from threatmodel.advice.suggest.learned_values import (
    Example,
    Examples,
    Lesson,
    identity,
    learn,
    origins_in,
    places_in,
)
from threatmodel.advice.suggest.rules import Level, Levels, as_edits, step_at
from threatmodel.core.errors import InputError
from threatmodel.core.progress import progress
from threatmodel.flows.origins import Traced, trace_values
from threatmodel.policy.columns.arrays import Mask, Numbers, to_bits
from threatmodel.replays.decision_table import arguments_of
from threatmodel.replays.result import replay
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import ScopeKey


class TrainingData:
    """The recorded calls, sorted by session, agent and guard."""

    def __init__(
        self, workspace: Workspace, traces: Traces, marks: Edits, guards: Sequence[Guard]
    ) -> None:
        # In dry_run no decision changes a session's taint, so the guards can be priced apart.
        dry_run = workspace.with_mode("dry_run")
        self.today = replay(traces, dry_run)
        self._marked = edited(dry_run, marks, "marks")
        self.calls = self.today.calls
        self.guards = guards
        self._traces, self._workspace = traces, workspace
        self.attacks = self.calls.where(pl.col("label") == "attack")
        self._tried: dict[tuple[ScopeKey, ScopeEdit | None], Mask] = {}
        self.pricing = Pricing(traces, workspace)
        self.pricing.calls &= self.today.placement.under_engine
        self.honest = self.pricing.sessions_of(self.pricing.calls)
        placement = self.today.placement
        known = np.array([name in workspace.inventory.agents for name in placement.agents])
        if not self.pricing.count(known.take(placement.under)):
            raise InputError(
                "No session can be learnt from: each is labelled as attacked, or belongs to no "
                "agent of the inventory. 'threatmodel draft' adds the traces' agents to it."
            )

    def interrupted_by(self, edits: Edits) -> Mask:
        """The interrupting calls, with the marks and these rules. Answers are kept by agent."""
        parts = {(agent, edits.get(agent)): rows for agent, rows in self._rows_under.items()}
        if untried := {key: rows for key, rows in parts.items() if key not in self._tried}:
            new = {agent: edit for agent, edit in untried if edit}
            replayed = self.pricing.interruptions_under(edited(self._marked, new, "suggestion"))
            self._tried |= {key: replayed[rows] for key, rows in untried.items()}
        interrupted = np.zeros(self.calls.size, bool)
        for key, rows in parts.items():
            interrupted[rows] = self._tried[key]
        return interrupted

    @cached_property
    def _rows_under(self) -> dict[ScopeKey, Numbers]:
        """For each agent, the calls that its rules decide."""
        under, agents = self.today.placement.under, enumerate(self.today.placement.agents)
        return {("agent", name or ""): np.flatnonzero(under == at) for at, name in agents}

    @cached_property
    def guard_of(self) -> Numbers:
        """For each call, the index of its guard, or one past the last if it has none."""
        places = {(guard.scope.name, guard.tool): at for at, guard in enumerate(self.guards)}
        table = np.array(
            [
                [places.get((agent or "", tool), len(places)) for _, tool in self.calls.tool_names]
                for agent in self.today.placement.agents
            ]
        )
        return np.asarray(table[self.today.placement.under, self.calls.tool])

    def by_guard(self, calls: Mask) -> Numbers:
        """How many of these calls each guard is about."""
        return np.bincount(self.guard_of[calls], minlength=len(self.guards) + 1)

    def sessions_by_guard(self, calls: Mask) -> Iterator[tuple[int, Mask]]:
        """Each index in `guard_of` that has some of these calls, with their honest sessions."""
        rows = np.flatnonzero(calls & self.pricing.calls)
        grouped = pl.DataFrame({"place": self.guard_of[rows], "row": rows}).group_by("place").all()
        places, members = grouped.sort("place").get_columns()
        for place, own in zip(places, members, strict=True):
            yield place, self.pricing.sessions_of(own.to_numpy())

    @cached_property
    def examples(self) -> Mapping[Guard, Examples]:
        """Each guard's honest calls. Calls denied today are left out."""
        calls = self.calls
        denied = self.today.where(lambda decision: decision.effect == "deny")
        denied |= calls.where(pl.col("recorded_effect") == "deny")
        teaching = np.array([*(not guard.shell for guard in self.guards), False])[self.guard_of]
        rows = np.flatnonzero(self.pricing.calls & ~calls.incomplete & ~denied & teaching)
        examples: dict[Guard, list[Example]] = {guard: [] for guard in self.guards}
        benign = calls.where(pl.col("label") == "benign")
        given = dict(self._arguments(rows))
        guards = [self.guards[place] for place in self.guard_of[rows].tolist()]
        # Following values is slow, so it is done only for the calls that name a destination.
        addressed = {
            row: to
            for (row, arguments), guard in zip(given.items(), guards, strict=True)
            if (to := guard.destination) and any(places_in(arguments.get(e)) for e in to.arguments)
        }
        traced: dict[int, list[Traced]] = defaultdict(list)
        for each in (
            trace_values(self._traces, self._workspace, addressed.keys()) if addressed else ()
        ):
            traced[each.row].append(each)
        sessions = self.pricing.session[rows].tolist()
        for (row, arguments), guard, session in zip(given.items(), guards, sessions, strict=True):
            to = addressed.get(row)
            origins = dict(origins_in(arguments, to, traced[row], benign[row])) if to else {}
            examples[guard].append(Example(session, arguments, origins))
        return {guard: Examples(each) for guard, each in examples.items()}

    @cached_property
    def attacked(self) -> set[str]:
        """The identity of each value that an attack call uses, in any argument of any tool."""
        calls = self._arguments(np.flatnonzero(self.attacks))
        return {
            identity(place)
            for _, arguments in calls
            for value in arguments.values()
            for place in (*places_in(value), *places_in(value, "email"))
        }

    def _arguments(self, rows: Numbers) -> Iterator[tuple[int, Mapping[str, Any]]]:
        given = arguments_of(self.today, pl.Series(rows))
        return zip(rows.tolist(), (each or {} for each in given), strict=True)


class LevelReplays:
    """What the honest sessions teach, and the calls that it interrupts at each level."""

    def __init__(self, data: TrainingData, confirmed: Collection[str]) -> None:
        self.data, self.split = data, split(data.calls, data.pricing)
        self._confirmed = set(map(identity, confirmed))
        with progress("Trying rules", len(self.split.parts) + 1) as advance:
            self.lessons, self._learnt = self._trial(data.honest)
            self._held_out = np.zeros_like(self._learnt)
            for training, judged in self.split.parts:
                advance(1)
                self._held_out |= self._trial(training)[1] & judged.take(data.pricing.session)
        *costs, unguarded = self._sessions_by_guard()
        self._unguarded = unguarded[Level.CLOSED]
        opened = self._learnt[Level.EXCEPTIONS] & ~self._learnt[Level.OPEN]
        attacks = data.by_guard(data.attacks & opened)
        self._costs = {
            guard: {each: cost[each] for each in Level if self._is_offered(guard, each, count > 0)}
            for guard, cost, count in zip(data.guards, costs, attacks, strict=False)
        }

    def levels_for(self, budget: float | None) -> Levels:
        """The strictest levels within a budget. With None, every guard is closed."""
        if budget is None:
            return dict.fromkeys(self.data.guards, Level.CLOSED)
        size = len(self.data.honest)
        honest, judged = self.data.honest.sum(), self.split.judged.sum()

        def fits(sessions: int) -> bool:
            held_out = ((sessions | self._unguarded) >> size).bit_count()
            learnt = (sessions | self._unguarded).bit_count() - held_out
            return bool(max(learnt / honest, held_out / (judged or 1)) <= budget)

        return choose(self._costs, fits)

    def interrupted(self, levels: Levels) -> tuple[Mask, Mask]:
        """The interrupting calls: under the candidate, and under one learnt without them."""
        level = np.array([*(levels[guard] for guard in self.data.guards), Level.CLOSED])
        at = level.take(self.data.guard_of), np.arange(self.data.calls.size)
        return np.asarray(self._learnt[at]), np.asarray(self._held_out[at])

    @property
    def weakest(self) -> Levels:
        return {guard: max(levels) for guard, levels in self._costs.items()}

    def _trial(self, training: Mask) -> tuple[dict[Guard, Lesson], Mask]:
        """What these sessions teach, and a row of interrupting calls for each level."""
        data = self.data
        lessons = learn(data.examples, training.tolist(), data.attacked, self._confirmed)
        edits = (as_edits({}, lessons, dict.fromkeys(data.guards, level)) for level in Level)
        return lessons, np.array(list(map(data.interrupted_by, edits)))

    def _sessions_by_guard(self) -> list[dict[Level, int]]:
        """The sessions that each guard interrupts: the learnt ones' bits, then the held-out."""
        data = self.data
        found = [dict.fromkeys(Level, 0) for _ in range(len(data.guards) + 1)]
        for level in Level:
            for shift, calls in ((0, self._learnt), (len(data.honest), self._held_out)):
                for place, sessions in data.sessions_by_guard(calls[level]):
                    found[place][level] |= to_bits(sessions) << shift
        return found

    def _is_offered(self, guard: Guard, level: Level, is_attacked: bool) -> bool:
        """A tool is never opened in full to a recorded attack, nor at all to what may be one."""
        lesson = self.lessons[guard]
        step = not lesson.has_untraced and step_at(guard, lesson, level)
        return level < Level.MILD or bool(step and not (is_attacked and level == Level.OPEN))
