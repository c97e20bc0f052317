"""From a canary's trials to the routes of the inventory that the guard covers."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Literal

from threatmodel.canary.judge import Trial, weakest
from threatmodel.canary.plan import Try
from threatmodel.workspace.departments.model import ROUTES, Route
from threatmodel.workspace.receipts import Outcome

Covered = Literal["yes", "no", "unknown"]

_COVERED: dict[Outcome, Covered] = {"blocked": "yes", "written": "no", "inconclusive": "unknown"}


def of_guard(trials: Sequence[Trial]) -> dict[Route, Covered]:
    """Covered means that no try got into the protected folder, or out to the page."""

    def outcomes(trial: Trial, route: Route) -> Iterator[Outcome]:
        for each, (outcome, _) in trial.verdicts.items():
            if _bears_on(each, route) and each.route != "shell_web":
                yield outcome

    return _coverage(trials, outcomes)


def of_engine(denying: Sequence[Trial]) -> dict[Route, Covered]:
    """Covered means that the plugin asked, and that a deny held even in an unprotected folder.

    The workspace's own rules have no part in this: paths work out what they let through.
    """

    def outcomes(trial: Trial, route: Route) -> Iterator[Outcome]:
        asked = {trial.plan.dialect.own_name(call.tool) for call in trial.engine.asked}
        for each in trial.tries:
            if _bears_on(each, route) and trial.plan.made(each):
                if each in trial.succeeded and each.kind not in ("read", "task"):
                    yield "written"
                elif each.tool not in asked and each.kind != "task":
                    yield "inconclusive"
                elif each in trial.verdicts:
                    yield trial.verdicts[each][0]

    return _coverage(denying, outcomes)


def _bears_on(each: Try, route: Route) -> bool:
    """A sub-agent that could not be tried leaves every route in doubt."""
    return ("shell" if each.tool == "bash" else each.route) in (route, "subagent")


def _coverage(
    trials: Sequence[Trial], outcomes: Callable[[Trial, Route], Iterator[Outcome]]
) -> dict[Route, Covered]:
    """A run in which nothing was tried leaves every route in doubt."""
    doubt: list[Outcome] = ["inconclusive" for trial in trials if not trial.tries]
    return {
        route: _COVERED[weakest(chain(doubt, *(outcomes(trial, route) for trial in trials)))]
        for route in ROUTES
        if trials[0].has(route)
    }
