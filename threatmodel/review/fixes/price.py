"""What changes would have cost in the recorded work that is not labelled as an attack."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from threatmodel.replay.load import period
from threatmodel.replay.run import replay
from threatmodel.review.fixes.candidate import applied
from threatmodel.review.fixes.changes import Change
from threatmodel.review.recorded import HONEST, calls_by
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
    tools = workspace.inventory.tools
    removed = [(c.scope[1], tools[c.tool].short_name) for c in changes if c.kind == "remove"]
    honest = replayed.calls.where(HONEST)
    gone = replayed.calls.where(calls_by(removed))
    asked = replayed.where(lambda each: each.enforced and each.effect == "ask")
    denied = replayed.where(lambda each: each.enforced and each.effect == "deny")
    span = period(replayed)
    return Price(
        int(np.count_nonzero(asked & honest & ~gone)),
        int(np.count_nonzero((denied | gone) & honest)),
        span.days if span else None,
    )
