"""Each recorded call's decision before and after an edit, and the kinds of call to list."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from threatmodel.policy.columns.arrays import Mask, Numbers, numbered, text_column
from threatmodel.policy.evaluate import Decision
from threatmodel.policy.rules import Rule
from threatmodel.policy.wording import decider
from threatmodel.replays.result import Replay
from threatmodel.rules.diff.proofs import is_looser
from threatmodel.workspace.model import Workspace

Kind = Literal[
    "stopped", "ask", "deny", "changed", "last", "error", "honest", "attack", "uncertain", "all"
]
KINDS: dict[Kind, str] = {
    "stopped": "Asked or denied",
    "ask": "Asked",
    "deny": "Denied",
    "changed": "Changed by your edits",
    "last": "Changed by the last edit",
    "error": "Blocked by an error",
    "honest": "Interrupting an honest session",
    "attack": "Interrupting an attack",
    "uncertain": "Uncertain",
    "all": "All calls",
}
GONE = "tool taken away"


def is_broken(workspace: Workspace) -> bool:
    policies = workspace.policies
    return any(each.problems or any(rule.fault for rule in each.rules) for each in policies)


def interrupting(replay: Replay) -> Mask:
    """Other commands leave out what fails closed today, but under a broken rule that is all."""
    chosen = replay.honest.interruptions(replay)
    return np.asarray(chosen | replay.interrupted) if is_broken(replay.workspace) else chosen


def outcome_words(decision: Decision) -> str:
    if decision.fail_closed:
        return "deny (error)"
    only_logged = decision.effect != "allow" and not decision.enforced
    return decision.effect + " (logged)" * only_logged


@dataclass(frozen=True, eq=False)
class Compared:
    """Both are replays of the same traces. Arrays have an entry for each of their rows."""

    before: Replay
    after: Replay

    def of_kind(self, kind: Kind) -> Mask:
        after = self.after
        match kind:
            case "stopped":
                return after.interrupted
            case "ask" | "deny":
                return after.where(lambda decision: decision.effect == kind)
            case "changed" | "last":
                return self.changed
            case "error":
                return after.where(lambda decision: decision.fail_closed)
            case "honest":
                return np.asarray(interrupting(after) & after.honest.calls)
            case "attack":
                return after.interrupted & after.calls.where(pl.col("label") == "attack")
            case "uncertain":
                return np.asarray(after.uncertain & after.calls.counted)
            case "all":
                return after.calls.counted

    @cached_property
    def changed(self) -> Mask:
        was_gone, is_gone = self.gone
        differs = self.where(lambda old, new: outcome_words(old) != outcome_words(new))
        return np.asarray(differs | (was_gone != is_gone))

    @cached_property
    def gone(self) -> tuple[Mask, Mask]:
        """On each side, the calls whose tool is taken from their agent."""
        work = self.after.honest
        return work.taken_away(self.before), work.taken_away(self.after)

    def where(self, test: Callable[[Decision, Decision], bool]) -> Mask:
        pairs, which = self._pairs
        passes = np.array([test(*pair) for pair in pairs])
        return np.asarray(passes.take(which) & self.after.calls.counted)

    def outcomes(self, side: Literal["before", "after"], rows: Numbers) -> pl.Series:
        replay, gone = getattr(self, side), self.gone[side == "after"]
        words = pl.Series([*map(outcome_words, replay.outcomes), GONE])
        return words.gather(
            np.where(gone[rows], len(replay.outcomes), replay.outcome[rows].astype(int))
        )

    def causes(self, rows: Numbers) -> pl.Series:
        """The rule that decides each call, or else the one that no longer does."""
        pairs, which = self._pairs
        words = text_column([*(self._cause(*pair) for pair in pairs), GONE])
        return words.gather(np.where(self.gone[1][rows], len(pairs), which[rows]))

    def causes_among(self, rules: Collection[Rule]) -> frozenset[str]:
        """What `causes` calls these rules."""
        return frozenset(self._cause(*pair) for pair in self._pairs[0] if pair[1].rule in rules)

    @cached_property
    def _pairs(self) -> tuple[list[tuple[Decision, Decision]], Numbers]:
        old, new = self.before.outcomes, self.after.outcomes
        codes = self.before.outcome.astype(np.int64) * len(new) + self.after.outcome
        distinct, which = numbered(pl.Series(codes))
        return [(old[code // len(new)], new[code % len(new)]) for code in distinct], which

    @cached_property
    def _namesakes(self) -> set[str]:
        """The names that several deciding rules share."""
        places = defaultdict(set)
        for rule in filter(None, (each.rule for each in self.after.outcomes)):
            places[rule.name].add(rule.location)
        return {name for name, found in places.items() if len(found) > 1}

    def _cause(self, old: Decision, new: Decision) -> str:
        if new.rule and new.rule.name in self._namesakes:
            return f"{new.rule.name} ({new.rule.location or 'built in'})"
        is_written = new.rule and new.rule.location
        changes = is_looser(old, new) or is_looser(new, old)
        if old.rule and old.rule.location and changes and not is_written and not new.fail_closed:
            return f"{decider(new)} (was {old.rule.name})"
        return decider(new)
