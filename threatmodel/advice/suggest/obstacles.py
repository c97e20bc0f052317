"""The tools at which honest work is still interrupted, and what a person could do about each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from threatmodel.advice.suggest.guards import Guard
from threatmodel.advice.suggest.learned_values import Lesson
from threatmodel.advice.suggest.level_replays import LevelReplays
from threatmodel.advice.suggest.rules import Levels, Step, small_amounts
from threatmodel.policy.languages.lookup import ENGINE


@dataclass(frozen=True)
class Obstacle:
    agent: str | None
    tool: str | None
    """None for all the calls that today's rules stop, and that no new rule is about."""
    sessions: int
    remedy: str
    limit: Mapping[str, Any] | None
    """A rule that allows small amounts, for a sink so vital that only a person may add it."""


def find_obstacles(trial: LevelReplays, levels: Levels) -> tuple[Obstacle, ...]:
    """Those that interrupt most sessions come first."""
    data, found = trial.data, []
    attacks = data.by_guard(data.attacks)
    for place, sessions in data.sessions_by_guard(np.logical_or(*trial.interrupted(levels))):
        if place == len(data.guards):
            remedy = "Narrow today's rules. 'threatmodel replay' shows which interrupt most."
            found.append(Obstacle(None, None, int(sessions.sum()), remedy, None))
            continue
        guard = data.guards[place]
        lesson, limit = trial.lessons[guard], None
        is_vital = guard.effect == "ask" and not guard.can_be_weakened
        if lesson.usual_limits and is_vital and not attacks[place]:
            wish = small_amounts(guard, Step(lesson.usual_limits))
            limit = ENGINE.add([replace(wish, tools=guard.tool)])[0].raw
        remedy = _remedy(guard, lesson)
        found.append(Obstacle(guard.scope.name, guard.tool, int(sessions.sum()), remedy, limit))
    return tuple(sorted(found, key=lambda each: -each.sessions))


def _remedy(guard: Guard, lesson: Lesson) -> str:
    if guard.shell:
        return "Sandbox the shell, or allow its harmless commands by name."
    if not guard.scope.control.sees_arguments:
        return "Use a control that sees arguments, so that exceptions can be made."
    if guard.effect == "deny":
        return "It must be denied. Have a person do this work."
    if any(each.standing == "unconfirmed" for each in lesson.places):
        return "Confirm its destinations, or have it take them from a trusted list."
    if any(each.standing == "attack" for each in lesson.places):
        return "Attacks use some of its destinations too. Confirm those that are yours."
    if not guard.destination:
        return "In the inventory, name its 'destination', or say 'when' a call is harmful."
    return "Have the tool check its destination, or use it before outside text is read."
