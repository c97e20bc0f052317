"""What advice would have cost in the recorded honest sessions."""

from dataclasses import dataclass

from threatmodel.policy.columns.arrays import Mask
from threatmodel.replays.honest_sessions import HonestWork
from threatmodel.replays.interruptions import period
from threatmodel.replays.result import replay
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


class Pricing(HonestWork):
    """The honest work in some traces, to be replayed under changed workspaces."""

    def interruptions_under(self, changed: Workspace) -> Mask:
        """The calls that would interrupt their session, whatever the mode."""
        return self.interruptions(replay(self._traces, changed))

    def price(self, changed: Workspace) -> Price:
        """All the honest calls that the enforcing scopes would ask about or block."""
        replayed = replay(self._traces, changed)
        gone = self.taken_away(replayed)
        stopped = replayed.where(lambda each: each.enforced and each.effect != "allow")
        felt = (gone | (stopped & ~self.blocked_already(replayed))) & self.calls
        asks = int((felt & ~gone & replayed.where(lambda each: each.effect == "ask")).sum())
        span = period(replayed)
        return Price(asks, int(felt.sum()) - asks, span.days if span else None)
