"""How many honest sessions enforcing would interrupt, and how sure that number is."""

import re
from dataclasses import asdict, dataclass
from math import sqrt
from statistics import NormalDist
from typing import Any

from threatmodel.core.words import share
from threatmodel.replays.prompts import Prompts

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Load:
    sessions: int = 0
    """Honest sessions: those with no call labelled as an attack."""
    days: int = 0
    interrupted: int = 0
    fewest: int = 0
    most: int = 0
    """The least and the most that `interrupted` could be, were every call fully recorded."""
    prompts: Prompts | None = None
    """The load of the agents whose budget is per call, if there are any."""

    @property
    def share(self) -> float | None:
        return self.interrupted / self.sessions if self.sessions else None

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.interrupted, self.sessions)

    def __str__(self) -> str:
        if not self.sessions:
            return "unknown"
        low, high = self.interval
        counts = share(self.interrupted, self.sessions).removesuffix(")")
        return f"{counts}; 95% interval {low:.0%} to {high:.0%})"

    def briefly(self) -> str:
        """For a table's cell: `21 of 160 (8% to 19%)`."""
        if self.prompts:
            return str(self.prompts)
        low, high = self.interval
        figures = f"{self.interrupted:,} of {self.sessions:,} ({low:.0%} to {high:.0%})"
        return figures.replace(" ", "\N{NO-BREAK SPACE}") if self.sessions else "unknown"

    def to_json(self) -> dict[str, Any]:
        prompts = self.prompts and self.prompts.to_json()
        figures = {"prompts": prompts, "share": self.share, "interval": list(self.interval)}
        return asdict(self) | figures


def wilson(hits: float, total: int) -> tuple[float, float]:
    """Wilson's 95% interval, which stays sound at none and at all."""
    if not total:
        return 0.0, 1.0
    middle = hits + _Z**2 / 2
    spread = _Z * sqrt(hits * (total - hits) / total + _Z**2 / 4)
    width = total + _Z**2
    return max(0.0, (middle - spread) / width), min(1.0, (middle + spread) / width)


def without_interval(text: str) -> str:
    """For a first page, where the share alone is enough."""
    return re.sub(r"; 95% interval \d+% to \d+%", "", text)


def percent(fraction: float) -> str:
    """A threshold, as it was written."""
    return f"{fraction * 100:g}%"
