"""The load for coding agents: a share of sessions means little when one has 500 calls."""

from dataclasses import asdict, dataclass
from typing import Any

from threatmodel.core.words import counted


@dataclass(frozen=True)
class Prompts:
    """A prompt is a call that is asked or refused. Calls labelled as attacks are left out."""

    calls: int = 0
    prompts: int = 0
    fewest: int = 0
    most: int = 0
    """The least and the most that `prompts` could be, were every decision certain."""
    sessions: int = 0
    median_per_session: int = 0
    shell_calls: int = 0
    shell_prompts: int = 0

    @property
    def per_100_calls(self) -> float:
        return 100 * self.prompts / (self.calls or 1)

    @property
    def per_100_shell_calls(self) -> float:
        return 100 * self.shell_prompts / (self.shell_calls or 1)

    @property
    def per_session(self) -> float:
        return self.prompts / (self.sessions or 1)

    def __str__(self) -> str:
        return rate_in_words(figure(self.per_100_calls))

    def in_full(self) -> str:
        """To follow a verb such as `give`."""
        shell = f", {figure(self.per_100_shell_calls)} per 100 shell calls" * bool(self.shell_calls)
        return (
            f"{self} ({self.prompts:,} asked or refused of {self.calls:,}){shell} and "
            f"{figure(self.per_session)} a session (median {self.median_per_session:,}, in "
            f"{counted(self.sessions, 'session')})"
        )

    def to_json(self) -> dict[str, Any]:
        rates = ("per_100_calls", "per_100_shell_calls", "per_session")
        return asdict(self) | {name: getattr(self, name) for name in rates}


def rate_in_words(prompts: str) -> str:
    return f"{prompts} {'prompt' if prompts == '1' else 'prompts'} per 100 calls"


def figure(rate: float) -> str:
    """Rounding never turns some into none."""
    return "under 0.1" if 0 < rate < 0.05 else f"{rate:,.1f}".removesuffix(".0")
