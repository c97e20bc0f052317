"""What changes would have cost in the recorded honest sessions."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from threatmodel.advice.fixes.candidate import applied
from threatmodel.advice.fixes.changes import Change
from threatmodel.replays.honest_sessions import HonestWork
from threatmodel.replays.interruptions import period
from threatmodel.replays.result import replay
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace


@dataclass(frozen=True)
class Price:
    asks: int
    blocked: int
    """Calls that are denied, or whose tool is gone."""
    days: int | None
    """How long the traces run. None if they have no times."""

    def __sub__(self, before: "Price") -> "Price":
        return Price(self.asks - before.asks, self.blocked - before.blocked, self.days)

    @property
    def asks_per_week(self) -> float | None:
        return self.asks * 7 / self.days if self.days else None

    @property
    def blocked_per_week(self) -> float | None:
        return self.blocked * 7 / self.days if self.days else None

    def to_json(self) -> dict[str, float | None]:
        names = ("asks", "blocked", "days", "asks_per_week", "blocked_per_week")
        return {name: getattr(self, name) for name in names}


def load_with(
    traces: Traces, workspace: Workspace, scope: str | None, changes: Collection[Change]
) -> Price:
    """All the asks and blocks, once these changes are made and enforced."""
    replayed = replay(traces, applied(workspace, changes).with_mode("enforce", scope))
    work = HonestWork(traces, workspace)
    gone = work.taken_away(replayed)
    felt = work.interruptions(replayed) & work.calls
    felt &= gone | replayed.where(lambda each: each.enforced)
    asks = int(np.count_nonzero(felt & ~gone & replayed.where(lambda each: each.effect == "ask")))
    span = period(replayed)
    return Price(asks, int(np.count_nonzero(felt)) - asks, span.days if span else None)
