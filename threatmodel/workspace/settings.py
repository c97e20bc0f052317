"""A scope's settings that lie outside the engine: its control, its sandbox and its thresholds."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from threatmodel.core.terms import Origin
from threatmodel.runtimes.profile import NOTHING_MISSED, Misses
from threatmodel.workspace.departments.model import ROUTES, Route

Answers = tuple[tuple[str, Any], ...]
"""The keys that one scope states under `control` or `thresholds`."""

PER_CALL, PER_SESSION = "max_prompts_per_100_calls", "max_interrupted"
USUAL_PROMPTS = 20.0


@dataclass(frozen=True)
class Control:
    """Where the rules are applied, what that point sees, and how it fails."""

    runs: Literal["plugin", "server"] = "plugin"
    fails: Literal["open", "closed"] = "open"
    sees_arguments: bool = True
    sees_sub_agents: bool | None = True
    """None where nobody knows."""
    covers: frozenset[Route] = frozenset(ROUTES)
    scans_output: bool = False
    stated: frozenset[str] = frozenset()
    """The keys that some scope states. The others are assumptions."""
    unknown_routes: frozenset[Route] = frozenset()
    """Routes of which nobody has verified whether the control sees them."""
    basis: str | None = None
    """Where the coverage comes from, in words, if from a profile or a receipt."""
    ask_proceeds: bool = False
    """Whether the harness lets a call go ahead when its hook answers ask."""
    misses: Misses = NOTHING_MISSED
    """The blind spots of the harness's hook."""


@dataclass(frozen=True)
class Sandbox:
    """What is out of reach for whatever runs inside it."""

    egress: tuple[str, ...] | None = None
    """The hosts that it can reach. None is any host."""
    read_only: frozenset[str] = frozenset()
    """Sinks that cannot be written."""
    hides: frozenset[str] = frozenset()
    """Sources and sinks that cannot be reached at all."""
    since: datetime | None = field(default=None, compare=False)
    """When it was put in place, in UTC. None if it may always have been."""


@dataclass(frozen=True)
class Thresholds:
    """What the verdict asks of the traces."""

    max_interrupted: float = 0.2
    min_sessions: int = 100
    min_days: int = 7
    max_age_days: int = 90
    max_prompts_per_100_calls: float | None = None
    """Where there is one, it is the budget in place of `max_interrupted`."""

    @property
    def per_call(self) -> bool:
        return self.max_prompts_per_100_calls is not None


def _nearest(answers: Iterable[Answers]) -> dict[str, Any]:
    return {key: value for stated in answers for key, value in stated}


def control_of(answers: Iterable[Answers], origin: Origin) -> Control:
    """Each key as the nearest scope states it. `answers` run from the organization down."""
    stated = _nearest(answers)
    values: dict[str, Any] = {"runs": "server" if origin == "backend" else "plugin"} | stated
    values["covers"] = frozenset(values.get("covers", ROUTES))
    return Control(**values, stated=frozenset(stated))


def thresholds_of(answers: Iterable[Answers], own_rules: bool) -> Thresholds:
    """The nearest scope that states a budget decides its kind.

    With none stated, it is per call for an agent under a harness's `own_rules`.
    """
    values: dict[str, Any] = {PER_CALL: USUAL_PROMPTS if own_rules else None}
    for stated in map(dict, answers):
        values |= {PER_CALL: None} | stated if PER_SESSION in stated else stated
    return Thresholds(**values)
