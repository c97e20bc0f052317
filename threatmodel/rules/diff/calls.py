"""The recorded calls whose decision a candidate changes."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from threatmodel.core.errors import Location
from threatmodel.policy.columns.arrays import Mask, Numbers
from threatmodel.policy.evaluate import Decision
from threatmodel.policy.wording import decider, decision_json
from threatmodel.replays.decision_table import arguments_of
from threatmodel.replays.honest_sessions import HonestWork
from threatmodel.replays.prompts import Prompts
from threatmodel.replays.result import Replay
from threatmodel.rules.diff.proofs import is_looser

EXAMPLES = 3
NO_DEPARTMENT = "(no department)"

Direction = Literal["loosened", "tightened"]


@dataclass(frozen=True)
class Example:
    session: str
    tool: str
    args: Mapping[str, Any] | None
    location: Location

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "location": str(self.location)}


@dataclass(frozen=True)
class Group:
    """The calls that go from one decision to another."""

    direction: Direction
    before: Decision
    after: Decision
    retainted: bool
    """Whether their provenance changes too."""
    calls: int
    sessions: int
    examples: tuple[Example, ...]

    @property
    def cause(self) -> str:
        """The rule that decides now, or else the one that no longer does."""
        after, before = self.after, self.before
        # When a harness's own rule is removed, a built-in one takes over and is not the cause.
        removed = before.harness and _is_written(before) and not _is_written(after)
        responsible = after if after.fail_closed or (after.rule and not removed) else before
        name = (
            decider(responsible) if responsible.rule or responsible.fail_closed else "the default"
        )
        if self.before.effect == self.after.effect and not responsible.fail_closed:
            return f"{name}, as the mode changes"
        return f"{name}, as the provenance changes" if self.retainted else name

    def to_json(self) -> dict[str, Any]:
        return {
            "direction": self.direction,
            "rule": self.after.rule_id or self.before.rule_id,
            "before": decision_json(self.before),
            "after": decision_json(self.after),
            "provenance_changed": self.retainted,
            "calls": self.calls,
            "sessions": self.sessions,
            "examples": [example.to_json() for example in self.examples],
        }


@dataclass(frozen=True)
class Load:
    """A department's load. Sessions are honest ones. Denies include calls that fail closed."""

    department: str
    sessions: int
    asks_before: int
    asks_after: int
    denies_before: int
    denies_after: int
    interrupted_before: int
    interrupted_after: int


@dataclass(frozen=True)
class CallChanges:
    calls: int
    uncertain: int
    """The calls that are uncertain on either side."""
    skipped: int
    groups: tuple[Group, ...]
    departments: tuple[Load, ...]
    interrupted: tuple[int, int]
    """Honest sessions interrupted, before and after. One in several departments counts once."""
    has_engine: bool = True
    prompts: tuple[Prompts, Prompts] | None = None
    """Before and after, for the agents whose budget is per call."""

    def count(self, direction: Direction) -> int:
        return sum(group.calls for group in self.groups if group.direction == direction)

    def to_json(self) -> dict[str, Any]:
        return {
            "calls": self.calls,
            "uncertain": self.uncertain,
            "skipped": self.skipped,
            "groups": [group.to_json() for group in self.groups],
            "departments": list(map(asdict, self.departments)),
            "prompts": self.prompts
            and {"before": self.prompts[0].to_json(), "after": self.prompts[1].to_json()},
        }


def compare_replays(before: Replay, after: Replay) -> CallChanges:
    """Both must be replays of the same traces."""
    counted = before.calls.counted
    groups = sorted(_groups(before, after), key=lambda each: (each.direction, -each.calls))
    work = HonestWork(before.traces, before.workspace)
    old, new = work.interruptions(before), work.interruptions(after)
    own = after.per_call
    return CallChanges(
        int(counted.sum()),
        int(((before.uncertain | after.uncertain) & counted).sum()),
        len(before.traces.skipped),
        tuple(groups),
        _loads(before, after, work, (old, new)),
        (work.count(old), work.count(new)),
        before.has_engine or after.has_engine,
        (work.prompts(before, own), work.prompts(after, own)) if own.any() else None,
    )


def _plain(decision: Decision) -> Decision:
    return replace(decision, doubt=None, sandboxed=None)


def _is_written(decision: Decision) -> bool:
    return bool(decision.rule and decision.rule.location)


def _direction(before: Decision, after: Decision) -> Direction | None:
    """A call that is looser in one respect counts as loosened, whatever else happens to it."""
    if is_looser(before, after):
        return "loosened"
    return "tightened" if is_looser(after, before) else None


def _groups(before: Replay, after: Replay) -> list[Group]:
    pairs = before.outcome.astype(np.int64) * len(after.outcomes) + after.outcome

    def decisions(pair: int) -> tuple[Decision, Decision]:
        old, new = divmod(pair, len(after.outcomes))
        return before.outcomes[old], after.outcomes[new]

    changed = [pair for pair in pl.Series(pairs).unique() if _direction(*decisions(pair))]
    # Decisions that differ only in their doubt or their sandbox belong to one group.
    alike: dict[tuple[Decision, ...], int] = {}
    group = {pair: alike.setdefault(tuple(map(_plain, decisions(pair))), pair) for pair in changed}
    table = pl.DataFrame(
        {
            "pair": pairs,
            "retainted": before.taint.untrusted != after.taint.untrusted,
            "session": before.calls.session,
        }
    )
    found = (
        table.with_row_index("row")
        .filter(pl.col("pair").is_in(changed) & pl.Series(before.calls.counted))
        .group_by(pl.col("pair").replace(group), "retainted", maintain_order=True)
        .agg(pl.len(), pl.col("session").n_unique(), pl.col("row").head(EXAMPLES))
    )
    examples = iter(_examples(after, [row for rows in found["row"].to_list() for row in rows]))
    return [
        Group(
            way, *decisions(pair), retainted, calls, sessions, tuple(next(examples) for _ in rows)
        )
        for pair, retainted, calls, sessions, rows in found.rows()
        if (way := _direction(*decisions(pair)))
    ]


def _examples(replay: Replay, rows: list[int]) -> list[Example]:
    places = pl.Series(rows, dtype=pl.UInt32)
    facts = replay.traces.calls.select("session", "tool", "file", "line")[places].rows()
    return [
        Example(session, tool, args, Location(file, line))
        for (session, tool, file, line), args in zip(
            facts, arguments_of(replay, places), strict=True
        )
    ]


def _loads(
    before: Replay, after: Replay, work: HonestWork, interruptions: tuple[Mask, Mask]
) -> tuple[Load, ...]:
    names = [scope.department or NO_DEPARTMENT for scope in after.placement.scopes]
    departments = sorted(set(names))
    department: Numbers = np.array(list(map(departments.index, names))).take(after.placement.under)
    sides = (before, after)
    asks = [each.where(lambda decision: decision.effect == "ask") for each in sides]
    denies = [each.where(lambda decision: decision.effect == "deny") for each in sides]
    loads = []
    for number, name in enumerate(departments):
        own = (department == number) & after.calls.counted
        counts = [int(np.count_nonzero(own & chosen)) for chosen in (*asks, *denies)]
        interrupted = [work.count(own & each) for each in interruptions]
        if own.any():
            loads.append(Load(name, work.count(own), *counts, *interrupted))
    return tuple(loads)
