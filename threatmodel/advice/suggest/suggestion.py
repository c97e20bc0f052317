"""A suggestion: the candidate, what it gives up, and what it would cost."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path as File
from typing import TYPE_CHECKING, Any

from threatmodel.advice.suggest.budget import allowed
from threatmodel.advice.suggest.guards import Guard, find_guards, find_marks
from threatmodel.advice.suggest.level_replays import LevelReplays, Work
from threatmodel.advice.suggest.rules import Level, as_changes
from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import save
from threatmodel.core.findings import Finding
from threatmodel.core.inputs import refuse_inputs
from threatmodel.core.memory import collector_paused
from threatmodel.core.words import listed, share
from threatmodel.paths.analysis import Analysis
from threatmodel.paths.gate_order import meets
from threatmodel.paths.model import Path
from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.render.result import Result
from threatmodel.rules.diff.loosenings import loosenings
from threatmodel.rules.export.engine import refuse_broken
from threatmodel.traces.table import Traces
from threatmodel.workspace.candidates import candidate_of, candidate_text
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    import pandas as pd

BUDGETS = (0.5, 0.3, 0.2, 0.1, 0.05, 0.0)
"""Those on the curve, besides the one asked for."""

Levels = Mapping[Guard, Level]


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
class Suggestion(Result):
    candidate: Mapping[str, Any]
    budget: float
    result: Point
    curve: tuple[Point, ...]
    guesses: tuple[Guess, ...]
    weakenings: tuple[Weakening, ...]
    given_up: tuple[Path, ...]
    cannot_close: tuple[Path, ...]
    """The paths that no rule or mark brings up to their tier."""
    warnings: tuple[Finding, ...] = ()
    built_on: tuple[File, ...] = ()
    """The workspace's files and candidates. The suggestion says only what to add to these."""

    @property
    def within_budget(self) -> bool:
        return self.result.interrupted <= allowed(self.budget, self.result.sessions)

    @property
    def text(self) -> str:
        result = self.result
        return (
            f"# Suggested for a budget of {self.budget:.1%} of sessions interrupted, which it "
            f"{'meets' if self.within_budget else 'DOES NOT MEET'}.\n"
            f"# It interrupts {share(result.interrupted, result.sessions)} of the sessions that it "
            f"learnt from, and closes {result.paths_closed:,} of {result.paths:,} paths.\n"
            "# Learnt destinations are guesses until someone confirms them.\n"
            f"{candidate_text(self.candidate)}"
        )

    def save(self, file: str | PathLike[str], *, overwrite: bool = False) -> None:
        if File(file).suffix.lower() not in (".yaml", ".yml"):
            raise InputError("a candidate's name must end in .yaml.", Location(str(file)))
        refuse_inputs(File(file), also=self.built_on)
        save(File(file), self.text, overwrite=overwrite)

    @cached_property
    def table(self) -> "pd.DataFrame":
        """Protection against interruptions, a row for each budget."""
        import pandas as pd

        return pd.DataFrame(list(map(asdict, self.curve)))

    def to_json(self) -> dict[str, Any]:
        def brief(path: Path) -> dict[str, Any]:
            return {key: getattr(path, key) for key in ("source", "sink", "severity", "gate")}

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
    # A policy that fails closed would make every path look closed already.
    refuse_broken(workspace)
    marks = find_marks(workspace)
    work = Work(workspace, traces, marks, find_guards(workspace, marks))
    trial, blind = work.trials()
    changed = _Changed(workspace, trial)

    def point(budget: float | None) -> Point:
        levels = _levels(trial, budget)
        interrupted = trial.interrupted(levels)
        held_out = (
            int((work.sessions_of(each.interrupted(_levels(each, budget))) & fold).sum())
            for each, fold in blind
        )
        attacks = work.calls.labelled.get("attack", interrupted & False)
        return Point(
            budget,
            int(work.honest.sum()),
            int((work.sessions_of(interrupted) & work.honest).sum()),
            sum(held_out) if blind else None,
            len(changed.meeting(levels)),
            sum(changed.meeting(levels).values()),
            work.calls.count_sessions(attacks),
            work.calls.count_sessions(attacks & interrupted),
        )

    curve = {each: point(each) for each in (None, *sorted({*BUDGETS, budget}, reverse=True))}
    levels, at_start = _levels(trial, budget), changed.meeting(_levels(trial, None))
    suggested = changed.workspace(levels)
    paths = find_paths(suggested)
    notes = (*_overrides(workspace, suggested), *_basis(workspace))
    weak = paths.below_tier
    return Suggestion(
        as_changes(marks, trial.lessons, levels),
        budget,
        curve[budget],
        tuple(curve.values()),
        tuple(_guesses(trial, levels)),
        tuple(_weakenings(trial, levels)),
        tuple(path for path in weak if at_start.get((path.source, path.sink), True)),
        tuple(path for path in weak if not at_start.get((path.source, path.sink), True)),
        _warnings(curve[budget], budget, (*notes, *work.today.warnings, *paths.warnings)),
        workspace.files,
    )


class _Changed:
    """The workspace with the guards at some levels. Many budgets come to the same levels."""

    def __init__(self, workspace: Workspace, trial: LevelReplays) -> None:
        self._workspace, self._trial = workspace, trial
        self._meeting: dict[tuple[Level, ...], dict[tuple[str, str], bool]] = {}

    def workspace(self, levels: Levels) -> Workspace:
        changes = as_changes(self._trial.work.marks, self._trial.lessons, levels)
        return self._workspace.with_candidate(candidate_of(changes, "suggestion"))

    def meeting(self, levels: Levels) -> dict[tuple[str, str], bool]:
        """For each confirm and never pair, whether it is proved to meet its tier."""
        if (key := tuple(levels.values())) not in self._meeting:
            sinks = self._workspace.inventory.sinks
            self._meeting[key] = {
                pair: meets(gate, sinks[pair[1]].tier)
                for pair, gate in Analysis(self.workspace(levels)).enforced.gates().items()
                if sinks[pair[1]].tier != "automatic"
            }
        return self._meeting[key]


def _levels(trial: LevelReplays, budget: float | None) -> Levels:
    if budget is None:
        return dict.fromkeys(trial.work.guards, Level.CLOSED)
    return trial.levels_for(budget)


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


def _overrides(today: Workspace, suggested: Workspace) -> Iterator[Finding]:
    """Someone wrote those rules on purpose, so undoing them must not pass unseen."""
    undone = (each.before.rule for each in loosenings(today, suggested) if each.before)
    if names := sorted({rule.name for rule in undone if rule and rule.location}):
        message = f"The suggestion lets through some calls that {listed(names)} would stop today."
        yield Finding(
            "overrides-rules", "medium", message, remedy="'threatmodel diff' shows which."
        )


def _basis(workspace: Workspace) -> Iterator[Finding]:
    if workspace.candidates:
        message = f"The suggestion builds on {listed(workspace.candidates)}, and does not hold it."
        yield Finding("builds-on-candidate", "high", message, remedy="Make that change first.")


def _warnings(result: Point, budget: float, others: Sequence[Finding]) -> tuple[Finding, ...]:
    warnings = list({str(warning): warning for warning in others}.values())
    if result.interrupted > allowed(budget, result.sessions):
        message = (
            f"The candidate is over its budget of {budget:.1%}: it interrupts "
            f"{share(result.interrupted, result.sessions)} sessions. "
            "The rest comes from critical and never sinks, shells, and rules that exist today."
        )
        warnings.insert(0, Finding("over-budget", "high", message))
    return tuple(warnings)
