"""A suggestion: the candidate, what it gives up, and what it would cost."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from math import ceil
from typing import TYPE_CHECKING, Any

from threatmodel.advice.candidate import Advice, Trials, as_candidate, building_on, edited
from threatmodel.advice.suggest.guards import find_guards, find_marks
from threatmodel.advice.suggest.learned_values import Place, identity
from threatmodel.advice.suggest.level_replays import LevelReplays, TrainingData
from threatmodel.advice.suggest.obstacles import Obstacle, find_obstacles
from threatmodel.advice.suggest.rules import Level, Levels, as_edits, step_at
from threatmodel.core.errors import InputError
from threatmodel.core.findings import Finding
from threatmodel.core.memory import collector_paused
from threatmodel.core.words import listed, share
from threatmodel.flows.recorded_use import recorded_use
from threatmodel.paths.analysis import Analysis
from threatmodel.paths.gate_order import STRENGTH
from threatmodel.paths.model import Path
from threatmodel.paths.pairs import Pairs
from threatmodel.paths.worst_outcomes import path_warnings
from threatmodel.rules.diff.loosenings import loosenings
from threatmodel.rules.export.engine import refuse_broken
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    import pandas as pd

USUAL_BUDGET = 0.1
BUDGETS = (0.5, 0.3, 0.2, 0.1, 0.05, 0.0)
"""The budgets on the curve, besides the one asked for."""


@dataclass(frozen=True)
class Point:
    """What one budget buys. Sessions are honest ones unless they are called attacked."""

    budget: float | None
    """None for the start, with every path closed and no exception."""
    sessions: int
    interrupted: int
    held_out: int
    """The sessions that were also judged by rules learnt without them."""
    held_out_interrupted: int | None
    paths: int
    """The confirm and never paths."""
    paths_closed: int
    attacked: int
    attacked_interrupted: int

    @property
    def load(self) -> float:
        """The share that must fit the budget: the held-out one, unless the other is higher."""
        held_out = (self.held_out_interrupted or 0) / (self.held_out or 1)
        return max(held_out, self.interrupted / self.sessions)

    @property
    def cost(self) -> str:
        if self.held_out_interrupted is None:
            return f"{share(self.interrupted, self.sessions)} honest sessions, with none held out"
        return f"{share(self.held_out_interrupted, self.held_out)} held-out honest sessions"


@dataclass(frozen=True)
class Weakening:
    agent: str
    tool: str
    allows: str
    attack_calls: int
    """The recorded attack calls of this tool that then get through."""


@dataclass(frozen=True, eq=False, repr=False)
class Suggestion(Advice):
    budget: float
    result: Point
    curve: tuple[Point, ...]
    by_time: bool
    """Whether the held-out sessions are the latest ones."""
    lowest_budget: float
    """The lowest that can be met, in whole percents."""
    guesses: tuple[Place, ...]
    """The destinations that are allowed."""
    to_confirm: tuple[Place, ...]
    """Those that may be from outside text, and are not allowed until someone confirms them."""
    refused: tuple[Place, ...]
    """Those of honest work that an attack call uses too."""
    obstacles: tuple[Obstacle, ...]
    weakenings: tuple[Weakening, ...]
    given_up: Sequence[Path]
    cannot_close: Sequence[Path]
    """The paths that no rule or mark brings up to their tier."""

    @property
    def within_budget(self) -> bool:
        return self.result.load <= self.budget

    def _comments(self) -> list[str]:
        result = self.result
        return [
            f"Suggested for a budget of {self.budget:.1%} of sessions interrupted, which it "
            f"{'meets' if self.within_budget else 'DOES NOT MEET'}.",
            f"It interrupts {result.cost}, and closes {result.paths_closed:,} of "
            f"{result.paths:,} paths.",
            *(f"Given up: {e.agent} may use {e.tool} for {e.allows}." for e in self.weakenings),
        ]

    @cached_property
    def table(self) -> "pd.DataFrame":
        """Protection against interruptions, a row for each budget."""
        import pandas as pd

        return pd.DataFrame(list(map(asdict, self.curve)))

    def to_json(self) -> dict[str, Any]:
        def brief(path: Path) -> dict[str, Any]:
            return path.to_json("source", "sink", "severity", "gate")

        lists = ("weakenings", "guesses", "to_confirm", "refused", "obstacles", "curve")
        return {
            **asdict(self.result),
            "by_time": self.by_time,
            "within_budget": self.within_budget,
            "lowest_budget": self.lowest_budget,
            "given_up": list(map(brief, self.given_up)),
            "cannot_close": list(map(brief, self.cannot_close)),
            **{name: list(map(asdict, getattr(self, name))) for name in lists},
            "candidate": dict(self.candidate),
        }


@collector_paused()
def suggest(
    workspace: Workspace,
    traces: Traces,
    budget: float = USUAL_BUDGET,
    confirmed: Collection[str] = (),
) -> Suggestion:
    """`budget` is the share of honest sessions to interrupt. `confirmed` has good destinations."""
    if not workspace.inventory.agents:
        raise InputError(
            "A suggestion needs an inventory with agents. 'threatmodel draft' starts one."
        )
    # A policy that fails closed would make every path look closed already.
    refuse_broken(workspace)
    marks = find_marks(workspace)
    data = TrainingData(workspace, traces, marks, find_guards(workspace, marks))
    trial = LevelReplays(data, confirmed)

    trials = Trials(workspace, "suggestion")

    # Many budgets come to the same levels.
    @cache
    def weak_at(*levels: Level) -> tuple[dict[str, int], int]:
        chosen = dict(zip(data.guards, levels, strict=True))
        return _weak(trials.edited(as_edits(marks, trial.lessons, chosen)))

    def point(budget: float | None, levels: Levels) -> Point:
        interrupted, held_out = trial.interrupted(levels)
        weak, needed = weak_at(*levels.values())
        return Point(
            budget,
            data.pricing.count(),
            data.pricing.count(interrupted),
            int(trial.split.judged.sum()),
            data.pricing.count(held_out) if trial.split.parts else None,
            needed,
            needed - sum(bits.bit_count() for bits in weak.values()),
            data.calls.count_sessions(data.attacks),
            data.calls.count_sessions(data.attacks & interrupted),
        )

    lowest = ceil(point(None, trial.weakest).load * 100 - 1e-9) / 100
    budgets = sorted({budget, lowest, *(each for each in BUDGETS if each > lowest)}, reverse=True)
    chosen = {each: trial.levels_for(each) for each in (None, *budgets)}
    curve = {each: point(each, levels) for each, levels in chosen.items()}
    levels, (at_start, _) = chosen[budget], weak_at(*chosen[None].values())
    edits = as_edits(marks, trial.lessons, levels)
    suggested = edited(workspace, edits, "suggestion")
    pairs = Pairs(Analysis(suggested), recorded_use(traces, workspace))
    weak = weak_at(*levels.values())[0].items()
    missed = data.by_guard(data.attacks & ~trial.interrupted(levels)[0])
    places = [each for lesson in trial.lessons.values() for each in lesson.places]
    places.sort(key=lambda each: -each.sessions)
    known = {identity(each.destination) for each in places}
    if unknown := [each for each in confirmed if identity(each) not in known]:
        raise InputError(
            f"--confirm: {listed(unknown)} can get no exception. No honest call of a guarded tool "
            "goes there, or it holds a credential, or anyone can have an account on its host."
        )
    own_warnings = _warnings(workspace, suggested, curve[budget], budget, lowest)
    return Suggestion(
        budget,
        curve[budget],
        tuple(curve.values()),
        trial.split.by_time,
        lowest,
        tuple(each for each in places if each.standing == "allowed"),
        tuple(each for each in places if each.standing == "unconfirmed"),
        tuple(each for each in places if each.standing == "attack"),
        find_obstacles(trial, levels),
        tuple(
            Weakening(guard.scope.name, guard.tool, step.allows, int(missed[place]))
            for place, (guard, level) in enumerate(levels.items())
            if (step := step_at(guard, trial.lessons[guard], level))
        ),
        pairs.ranked({sink: bits & ~at_start.get(sink, 0) for sink, bits in weak}),
        pairs.ranked({sink: bits & at_start.get(sink, 0) for sink, bits in weak}),
        candidate={"agents": {}} | as_candidate(edits),
        warnings=(*own_warnings, *data.today.warnings, *path_warnings(pairs)),
        built_on=workspace.files,
    )


def _weak(workspace: Workspace) -> tuple[dict[str, int], int]:
    """The pairs that are below their tier, and the number of all confirm and never pairs."""
    search, sinks = Analysis(workspace).enforced, workspace.inventory.sinks
    needed = (name for name, sink in sinks.items() if sink.tier != "automatic")
    return search.weak(), sum(
        search.reaching(each, STRENGTH["deny"]).bit_count() for each in needed
    )


def _warnings(
    today: Workspace, suggested: Workspace, result: Point, budget: float, lowest: float
) -> Iterator[Finding]:
    if result.load > budget:
        message = f"No candidate meets a budget of {budget:.1%}, so this one gives up no path."
        remedy = f"The lowest budget that can be met is {lowest:.0%}."
        yield Finding("over-budget", "high", message, remedy=remedy)
    # Someone wrote today's rules on purpose, so undoing them must not pass unseen.
    undone = (each.before.rule for each in loosenings(today, suggested) if each.before)
    if names := sorted({rule.name for rule in undone if rule and rule.location}):
        message = f"The suggestion lets through some calls that {listed(names)} would stop today."
        remedy = "'threatmodel diff' shows which."
        yield Finding("overrides-rules", "medium", message, remedy=remedy)
    yield from building_on(today)
