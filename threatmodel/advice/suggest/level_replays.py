"""Learns exceptions from training sessions, and replays all sessions at each strictness level."""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from threatmodel.advice.candidate import Edits, ScopeEdit, edited
from threatmodel.advice.price import Pricing
from threatmodel.advice.suggest.budget import allowed, choose
from threatmodel.advice.suggest.guards import Guard
from threatmodel.advice.suggest.learned_values import Arguments, known_sites, learn
from threatmodel.advice.suggest.rules import Level, Levels, as_edits
from threatmodel.core.errors import InputError
from threatmodel.core.progress import progress
from threatmodel.policy.columns.arrays import Mask, Numbers, marked, to_bits
from threatmodel.replays.decision_table import arguments_of
from threatmodel.replays.result import replay
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import ScopeKey

FOLDS = 5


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
        self.marks, self.guards = marks, guards
        self._tried: dict[tuple[ScopeKey, ScopeEdit | None], Mask] = {}
        self.pricing = Pricing(traces, workspace)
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

    @cached_property
    def examples(self) -> Mapping[Guard, list[tuple[int, Arguments]]]:
        """Each guard's honest calls, with their sessions. Calls denied today are left out."""
        calls = self.calls
        denied = self.today.where(lambda decision: decision.effect == "deny")
        denied |= calls.where(pl.col("recorded_effect") == "deny")
        teaching = np.array([*(not guard.shell for guard in self.guards), False])[self.guard_of]
        usable = self.pricing.calls & ~calls.incomplete & ~denied
        rows = np.flatnonzero(usable & teaching)
        examples: dict[Guard, list[tuple[int, Arguments]]] = defaultdict(list)
        for place, session, arguments in zip(
            self.guard_of[rows].tolist(),
            self.pricing.session[rows].tolist(),
            arguments_of(self.today, pl.Series(rows)),
            strict=True,
        ):
            examples[self.guards[place]].append((session, arguments or {}))
        return examples

    def trials(self) -> "tuple[LevelReplays, list[tuple[LevelReplays, Mask]]]":
        """Replays trained on all honest sessions, and for each fold, replays trained without it."""
        folds = self._folds() if self.honest.sum() > 1 else []
        trials = []
        with progress("Trying rules", len(folds) + 1) as advance:
            for training in (self.honest, *(self.honest & ~fold for fold in folds)):
                trials.append(LevelReplays(self, training))
                advance(1)
        return trials[0], list(zip(trials[1:], folds, strict=True))

    def _folds(self) -> list[Mask]:
        """The honest sessions in equal parts. The split depends on names, not on file order."""
        names = self.calls.session_names.to_list()
        sessions = np.flatnonzero(self.honest).tolist()
        sessions.sort(key=lambda at: (zlib.crc32(names[at].encode()), names[at]))
        parts = (sessions[start::FOLDS] for start in range(min(FOLDS, len(sessions))))
        return [marked(np.array(part), len(names)) for part in parts]


class LevelReplays:
    """What some training sessions teach, and the calls that it interrupts at each level."""

    def __init__(self, data: TrainingData, training: Mask) -> None:
        self.data, self.training = data, training
        trains = training.tolist()
        calls = {
            guard: [args for session, args in data.examples.get(guard, ()) if trains[session]]
            for guard in data.guards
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
            g: Level.OPEN if g.can_be_weakened else Level.EXCEPTIONS for g in data.guards
        }
        self._interrupted = np.array([self._replayed(level) for level in Level])
        self._regardless, *self._costs = self._sessions_by_guard()

    def levels_for(self, budget: float | None) -> Levels:
        """The strictest levels within a budget. With None, every guard is closed."""
        if budget is None:
            return dict.fromkeys(self.data.guards, Level.CLOSED)
        costs = {
            guard: {level: cost[level] for level in Level if level <= self._weakest[guard]}
            for guard, cost in zip(self.data.guards, self._costs, strict=True)
        }
        most = allowed(budget, int(self.training.sum()))
        return choose(costs, self._regardless[Level.CLOSED], most)

    def interrupted(self, levels: Levels) -> Mask:
        """The calls that interrupt their session with the guards at these levels."""
        level = np.array([*(levels[guard] for guard in self.data.guards), Level.CLOSED])
        rows = np.arange(self.data.calls.size)
        return np.asarray(self._interrupted[level.take(self.data.guard_of), rows])

    def _replayed(self, level: Level) -> Mask:
        levels = {guard: min(level, weakest) for guard, weakest in self._weakest.items()}
        return self.data.interrupted_by(as_edits({}, self.lessons, levels))

    def _sessions_by_guard(self) -> list[dict[Level, int]]:
        """Training sessions interrupted, by level: first by unguarded calls, then by each guard."""
        data = self.data
        in_training = self.training.take(data.pricing.session)
        found = [dict.fromkeys(Level, 0) for _ in range(len(data.guards) + 1)]
        for level in Level:
            rows = np.flatnonzero(self._interrupted[level] & in_training)
            guards = data.guard_of[rows]
            for place in np.unique(guards).tolist():
                found[place][level] = to_bits(data.pricing.sessions_of(rows[guards == place]))
        return [found[-1], *found[:-1]]
