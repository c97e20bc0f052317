"""A suggestion: the candidate, what it gives up, and what it would cost."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from threatmodel.advice.candidate import Advice, as_candidate, edited, need_engine
from threatmodel.advice.suggest.budget import allowed
from threatmodel.advice.suggest.guards import find_guards, find_marks
from threatmodel.advice.suggest.level_replays import LevelReplays, TrainingData
from threatmodel.advice.suggest.rules import Level, Levels, as_edits
from threatmodel.core.errors import InputError
from threatmodel.core.findings import Finding
from threatmodel.core.memory import collector_paused
from threatmodel.core.words import listed, share
from threatmodel.paths.analysis import Analysis
from threatmodel.paths.gate_order import meets
from threatmodel.paths.model import Path
from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.rules.diff.loosenings import loosenings
from threatmodel.rules.export.engine import refuse_broken
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    import pandas as pd

BUDGETS = (0.5, 0.3, 0.2, 0.1, 0.05, 0.0)
"""The budgets on the curve, besides the one asked for."""


@dataclass(frozen=True)
class Point:
    """What one budget buys. Sessions are honest ones unless they are called attacked."""

    budget: float | None
    """None for the start, with every path closed and no exception."""
    sessions: int
    interrupted: int
    held_out_interrupted: int | None
    """With each session judged by rules that were learnt without it."""
    paths: int
    """The confirm and never paths."""
    paths_closed: int
    attacked: int
    attacked_interrupted: int


@dataclass(frozen=True)
class Guess:
    agent: str
    tool: str
    destination: str
    calls: int


@dataclass(frozen=True)
class Weakening:
    agent: str
    tool: str
    allows: str


@dataclass(frozen=True, eq=False, repr=False)
class Suggestion(Advice):
    budget: float
    result: Point
    curve: tuple[Point, ...]
    guesses: tuple[Guess, ...]
    weakenings: tuple[Weakening, ...]
    given_up: tuple[Path, ...]
    cannot_close: tuple[Path, ...]
    """The paths that no rule or mark brings up to their tier."""

    @property
    def within_budget(self) -> bool:
        return self.result.interrupted <= allowed(self.budget, self.result.sessions)

    def _comments(self) -> list[str]:
        result = self.result
        return [
            f"Suggested for a budget of {self.budget:.1%} of sessions interrupted, which it "
            f"{'meets' if self.within_budget else 'DOES NOT MEET'}.",
            f"It interrupts {share(result.interrupted, result.sessions)} of the sessions that it "
            f"learnt from, and closes {result.paths_closed:,} of {result.paths:,} paths.",
            "Learnt destinations are guesses until someone confirms them.",
        ]

    @cached_property
    def table(self) -> "pd.DataFrame":
        """Protection against interruptions, a row for each budget."""
        import pandas as pd

        return pd.DataFrame(list(map(asdict, self.curve)))

    def to_json(self) -> dict[str, Any]:
        def brief(path: Path) -> dict[str, Any]:
            return path.to_json("source", "sink", "severity", "gate")

        return {
            **asdict(self.result),
            "within_budget": self.within_budget,
            "given_up": list(map(brief, self.given_up)),
            "cannot_close": list(map(brief, self.cannot_close)),
            "weakenings": list(map(asdict, self.weakenings)),
            "guesses": list(map(asdict, self.guesses)),
            "curve": list(map(asdict, self.curve)),
            "candidate": dict(self.candidate),
        }


@collector_paused()
def suggest(workspace: Workspace, traces: Traces, budget: float = 0.1) -> Suggestion:
    """`budget` is the share of honest sessions that the rules may interrupt."""
    if not 0 <= budget <= 1:
        raise InputError(f"The budget is a share from 0 to 1, such as 0.1, and not {budget}.")
    if not workspace.inventory.agents:
        raise InputError(
            "A suggestion needs an inventory with agents. 'threatmodel draft' starts one."
        )
    need_engine(workspace)
    # A policy that fails closed would make every path look closed already.
    refuse_broken(workspace)
    marks = find_marks(workspace)
    data = TrainingData(workspace, traces, marks, find_guards(workspace, marks))
    trial, folds = data.trials()

    def changed(levels: Levels) -> Workspace:
        return edited(workspace, as_edits(marks, trial.lessons, levels), "suggestion")

    # Many budgets come to the same levels.
    @cache
    def closed_at(*levels: Level) -> dict[tuple[str, str], bool]:
        return _closed(changed(dict(zip(data.guards, levels, strict=True))))

    def point(budget: float | None) -> Point:
        levels, sessions_of = trial.levels_for(budget), data.pricing.sessions_of
        interrupted, closed = trial.interrupted(levels), closed_at(*levels.values())
        held_out = (
            int((sessions_of(each.interrupted(each.levels_for(budget))) & fold).sum())
            for each, fold in folds
        )
        attacks = data.calls.labelled.get("attack", interrupted & False)
        return Point(
            budget,
            data.pricing.count(),
            data.pricing.count(interrupted),
            sum(held_out) if folds else None,
            len(closed),
            sum(closed.values()),
            data.calls.count_sessions(attacks),
            data.calls.count_sessions(attacks & interrupted),
        )

    curve = {each: point(each) for each in (None, *sorted({*BUDGETS, budget}, reverse=True))}
    levels, at_start = trial.levels_for(budget), closed_at(*trial.levels_for(None).values())
    suggested = changed(levels)
    paths = find_paths(suggested)
    own_warnings = _warnings(workspace, suggested, curve[budget], budget)
    return Suggestion(
        budget,
        curve[budget],
        tuple(curve.values()),
        tuple(_guesses(trial, levels)),
        tuple(_weakenings(trial, levels)),
        tuple(path for path in paths.below_tier if at_start.get((path.source, path.sink), True)),
        tuple(
            path for path in paths.below_tier if not at_start.get((path.source, path.sink), True)
        ),
        candidate={"agents": {}} | as_candidate(as_edits(marks, trial.lessons, levels)),
        warnings=(*own_warnings, *data.today.warnings, *paths.warnings),
        built_on=workspace.files,
    )


def _closed(workspace: Workspace) -> dict[tuple[str, str], bool]:
    """For each confirm and never pair, whether it is proved to meet its tier."""
    sinks = workspace.inventory.sinks
    return {
        (source, sink): meets(gate, sinks[sink].tier)
        for (source, sink), gate in Analysis(workspace).enforced.gates().items()
        if sinks[sink].tier != "automatic"
    }


def _guesses(trial: LevelReplays, levels: Levels) -> Iterator[Guess]:
    for guard, lesson in trial.lessons.items():
        if levels[guard] < Level.OPEN:
            for destination, calls in lesson.destinations.items():
                yield Guess(guard.scope.name, guard.tool, destination, calls)


def _weakenings(trial: LevelReplays, levels: Levels) -> Iterator[Weakening]:
    for guard, level in levels.items():
        lesson = trial.lessons[guard]
        if level == Level.OPEN:
            allows = "every call"
        elif lesson.values is not None:
            allows = "the values seen in honest work"
        elif level == Level.KNOWN_LINKS:
            allows = "text with no new link, or that names a site seen in honest work"
        else:
            allows = f"text with no link{lesson.but_known_sites}"
        if level >= Level.MILD:
            yield Weakening(guard.scope.name, guard.tool, allows)


def _warnings(
    today: Workspace, suggested: Workspace, result: Point, budget: float
) -> Iterator[Finding]:
    if result.interrupted > allowed(budget, result.sessions):
        message = (
            f"The candidate is over its budget of {budget:.1%}: it interrupts "
            f"{share(result.interrupted, result.sessions)} sessions. "
            "The rest comes from critical and never sinks, shells, and rules that exist today."
        )
        yield Finding("over-budget", "high", message)
    # Someone wrote today's rules on purpose, so undoing them must not pass unseen.
    undone = (each.before.rule for each in loosenings(today, suggested) if each.before)
    if names := sorted({rule.name for rule in undone if rule and rule.location}):
        message = f"The suggestion lets through some calls that {listed(names)} would stop today."
        remedy = "'threatmodel diff' shows which."
        yield Finding("overrides-rules", "medium", message, remedy=remedy)
    if today.candidates:
        message = f"The suggestion builds on {listed(today.candidates)}, and does not hold it."
        yield Finding("builds-on-candidate", "high", message, remedy="Make that change first.")
