"""A load beside its limit: a share of sessions, or for coding agents prompts per hundred calls."""

from dataclasses import dataclass

from threatmodel.core.words import counted
from threatmodel.replays.prompts import Prompts, rate_in_words
from threatmodel.verdict.interrupted_share import Load, percent, wilson
from threatmodel.workspace.scopes import Layer
from threatmodel.workspace.settings import PER_CALL, PER_SESSION, USUAL_PROMPTS, Thresholds

LONG_SESSIONS_NEEDED, MANY_CALLS = 20, 1_000


@dataclass(frozen=True)
class Budget:
    load: Load
    """Of agents with one kind of budget. It has `prompts` if that is per call."""
    limits: Thresholds

    @property
    def name(self) -> str:
        return PER_CALL if self.load.prompts else PER_SESSION

    @property
    def limit(self) -> float:
        """As a fraction of the calls or of the sessions."""
        return _prompts(self.limits) / 100 if self.load.prompts else self.limits.max_interrupted

    @property
    def counts(self) -> Prompts | Load:
        return self.load.prompts or self.load

    @property
    def size(self) -> int:
        return self.load.prompts.calls if self.load.prompts else self.load.sessions

    @property
    def whole(self) -> str:
        return counted(self.size, "call" if self.load.prompts else "session")

    @property
    def is_over(self) -> bool:
        return self.counts.fewest / self.size > self.limit

    @property
    def may_be_over(self) -> bool:
        return self.counts.most / self.size > self.limit

    @property
    def is_near(self) -> bool:
        return not self.load.prompts and self.load.interval[1] > self.limit

    @property
    def surely_above(self) -> float:
        """The lower end of the interval of what is certain."""
        return wilson(self.counts.fewest / self.size * self.load.sessions, self.load.sessions)[0]

    @property
    def has_many_calls(self) -> bool:
        return bool(self.load.prompts) and self.size >= MANY_CALLS

    @property
    def if_uncertain(self) -> str:
        """What to do when only uncertain calls may take the load over the limit."""
        if self.load.prompts:
            return f"See why with 'threatmodel replay'. Or raise '{self.name}' to cover them."
        return "Record whole arguments, and mend what 'threatmodel traces' lists as skipped."

    def subject(self, layer: Layer) -> tuple[str, ...]:
        """Of a finding. A scope can be over both kinds of budget."""
        return (layer.kind, PER_CALL) if self.load.prompts else (layer.kind,)

    def figures(self) -> str:
        return str(self.load.prompts or f"{self.load} sessions interrupted")

    def effect_on(self, scope: str) -> str:
        if self.load.prompts:
            return f"give {self.load.prompts} in {scope}"
        return f"interrupt {self.load} honest sessions of {scope}"

    def __str__(self) -> str:
        return limit_in_words(self.limits, bool(self.load.prompts))


def limit_in_words(limits: Thresholds, per_call: bool) -> str:
    if per_call:
        return rate_in_words(f"{_prompts(limits):g}")
    return percent(limits.max_interrupted)


def _prompts(limits: Thresholds) -> float:
    """A scope that has no such budget itself may hold agents that do."""
    stated = limits.max_prompts_per_100_calls
    return USUAL_PROMPTS if stated is None else stated
