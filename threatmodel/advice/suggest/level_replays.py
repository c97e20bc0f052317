"""Learning from some sessions, and replaying every level of what was learnt on all of them."""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from threatmodel.advice.suggest.budget import allowed, choose
from threatmodel.advice.suggest.guards import Guard, Marks
from threatmodel.advice.suggest.learned_values import Arguments, known_sites, learn
from threatmodel.advice.suggest.rules import Level, as_changes
from threatmodel.core.errors import InputError
from threatmodel.core.progress import progress
from threatmodel.policy.columns.arrays import Mask, Numbers, marked, to_bits
from threatmodel.replays.decision_table import arguments_of
from threatmodel.replays.honest_sessions import HonestWork
from threatmodel.replays.result import replay
from threatmodel.traces.table import Traces
from threatmodel.workspace.candidates import candidate_of
from threatmodel.workspace.model import Workspace

FOLDS = 5


class Work:
    """The traces, sorted out for learning."""

    def __init__(
        self, workspace: Workspace, traces: Traces, marks: Marks, guards: Sequence[Guard]
    ) -> None:
        # In dry_run no decision changes a session's taint, so the guards can be priced apart.
        self.workspace = workspace.with_mode("dry_run")
        self.today = replay(traces, self.workspace)
        self.calls = self.today.calls
        self.marks, self.guards = marks, guards
        self._tried: dict[tuple[str | None, str], Mask] = {}
        self._honest_work = HonestWork(traces, workspace)
        self.honest = self.sessions_of(self._honest_work.calls)
        placement = self.today.placement
        known = np.array([name in workspace.inventory.agents for name in placement.agents])
        if not self._honest_work.count(known.take(placement.under)):
            raise InputError(
                "No session can be learnt from: each is labelled as attacked, or belongs to no "
                "agent of the inventory. 'threatmodel draft' adds the traces' agents to it."
            )

    def interrupted_by(self, changes: Mapping[str, Any]) -> Mask:
        """With the marks and each agent's new rules. Trials often give an agent the same ones."""
        agents = changes["agents"]
        parts = {(name, repr(agents.get(name))): rows for name, rows in self._rows_under.items()}
        if untried := {key: rows for key, rows in parts.items() if key not in self._tried}:
            new = {name: agents[name] for name, _ in untried if name in agents}
            changed = self._marked.with_candidate(candidate_of({"agents": new}))
            replayed = self._honest_work.interruptions(replay(self.today.traces, changed))
            self._tried |= {key: replayed[rows] for key, rows in untried.items()}
        interrupted = np.zeros(self.calls.size, bool)
        for key, rows in parts.items():
            interrupted[rows] = self._tried[key]
        return interrupted

    @cached_property
    def _marked(self) -> Workspace:
        return self.workspace.with_candidate(candidate_of(as_changes(self.marks, {}, {})))

    @cached_property
    def _rows_under(self) -> dict[str | None, Numbers]:
        """For each agent, the calls that its rules decide."""
        placement = self.today.placement
        return {
            name: np.flatnonzero(placement.under == at) for at, name in enumerate(placement.agents)
        }

    def sessions_of(self, rows: Mask | Numbers) -> Mask:
        return self._honest_work.sessions_of(rows)

    def calls_in(self, sessions: Mask) -> Mask:
        return np.asarray(sessions.take(self._honest_work.session))

    @cached_property
    def guard_of(self) -> Numbers:
        """For each call, the place of its guard, or one past the last if it has none."""
        places = {(guard.scope.name, guard.tool): at for at, guard in enumerate(self.guards)}
        table = np.array(
            [
                [places.get((agent or "", tool), len(places)) for _, tool in self.calls.tool_names]
                for agent in self.today.placement.agents
            ]
        )
        return np.asarray(table[self.today.placement.under, self.calls.tool])

    @cached_property
    def examples(self) -> Mapping[Guard, list[tuple[int, Arguments]]]:
        """Each guard's honest calls, with their sessions. What is denied today teaches nothing."""
        calls = self.calls
        denied = self.today.where(lambda decision: decision.effect == "deny")
        denied |= calls.where(pl.col("recorded_effect") == "deny")
        teaching = np.array([*(not guard.shell for guard in self.guards), False])[self.guard_of]
        usable = self._honest_work.calls & ~calls.incomplete & ~denied
        rows = np.flatnonzero(usable & teaching)
        examples: dict[Guard, list[tuple[int, Arguments]]] = defaultdict(list)
        for place, session, arguments in zip(
            self.guard_of[rows].tolist(),
            self._honest_work.session[rows].tolist(),
            arguments_of(self.today, pl.Series(rows)),
            strict=True,
        ):
            examples[self.guards[place]].append((session, arguments or {}))
        return examples

    def trials(self) -> "tuple[LevelReplays, list[tuple[LevelReplays, Mask]]]":
        """One that learns from all honest sessions, and for each fold one that is blind to it."""
        folds = self._folds() if self.honest.sum() > 1 else []
        trials = []
        with progress("Trying rules", len(folds) + 1) as advance:
            for teachers in (self.honest, *(self.honest & ~fold for fold in folds)):
                trials.append(LevelReplays(self, teachers))
                advance(1)
        return trials[0], list(zip(trials[1:], folds, strict=True))

    def _folds(self) -> list[Mask]:
        """The honest sessions in equal parts, by name and not by their order in the files."""
        names = self.calls.session_names.to_list()
        sessions = np.flatnonzero(self.honest).tolist()
        sessions.sort(key=lambda at: (zlib.crc32(names[at].encode()), names[at]))
        parts = (sessions[start::FOLDS] for start in range(min(FOLDS, len(sessions))))
        return [marked(np.array(part), len(names)) for part in parts]


class LevelReplays:
    def __init__(self, work: Work, teachers: Mask) -> None:
        self.work, self.teachers = work, teachers
        teaches = teachers.tolist()
        calls = {
            guard: [args for session, args in work.examples.get(guard, ()) if teaches[session]]
            for guard in work.guards
        }
        by_agent: dict[str, list[Arguments]] = defaultdict(list)
        for guard, own in calls.items():
            by_agent[guard.scope.name] += own
        sites = {agent: known_sites(own) for agent, own in by_agent.items()}
        self.lessons = {
            guard: learn(own, guard.destination, sites[guard.scope.name])
            for guard, own in calls.items()
        }
        self._weakest = {
            g: Level.OPEN if g.can_be_weakened else Level.EXCEPTIONS for g in work.guards
        }
        self._interrupted = np.array([self._replayed(level) for level in Level])
        self._regardless, *self._costs = self._sessions_by_guard()

    def levels_for(self, budget: float) -> dict[Guard, Level]:
        costs = {
            guard: {level: cost[level] for level in Level if level <= self._weakest[guard]}
            for guard, cost in zip(self.work.guards, self._costs, strict=True)
        }
        most = allowed(budget, int(self.teachers.sum()))
        return choose(costs, self._regardless[Level.CLOSED], most)

    def interrupted(self, levels: Mapping[Guard, Level]) -> Mask:
        """The calls that interrupt their session with the guards at these levels."""
        level = np.array([*(levels[guard] for guard in self.work.guards), Level.CLOSED])
        rows = np.arange(self.work.calls.size)
        return np.asarray(self._interrupted[level.take(self.work.guard_of), rows])

    def _replayed(self, level: Level) -> Mask:
        work = self.work
        levels = {guard: min(level, weakest) for guard, weakest in self._weakest.items()}
        return work.interrupted_by(as_changes({}, self.lessons, levels))

    def _sessions_by_guard(self) -> list[dict[Level, int]]:
        """The teachers interrupted at each level: by unguarded calls, then by each guard."""
        work = self.work
        found = [dict.fromkeys(Level, 0) for _ in range(len(work.guards) + 1)]
        for level in Level:
            rows = np.flatnonzero(self._interrupted[level] & work.calls_in(self.teachers))
            guards = work.guard_of[rows]
            for place in np.unique(guards).tolist():
                found[place][level] = to_bits(work.sessions_of(rows[guards == place]))
        return [found[-1], *found[:-1]]
