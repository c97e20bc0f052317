"""The fewest changes, in the order that closes the worst paths first, with what each is worth."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from threatmodel.advice.candidate import Advice
from threatmodel.advice.fixes.changes import Change
from threatmodel.advice.fixes.settings_changes import SettingsChange, settings_changes
from threatmodel.advice.fixes.solve import MAX_PAIRS, Solution, solve
from threatmodel.advice.fixes.stages import Changes, Stages, applied, candidate_for
from threatmodel.core.errors import InputError
from threatmodel.core.findings import Finding
from threatmodel.core.memory import collector_paused
from threatmodel.core.progress import progress
from threatmodel.core.terms import SEVERITIES
from threatmodel.paths.analysis import Analysis
from threatmodel.paths.columns import Listed, Mask
from threatmodel.paths.crossings import Crossings
from threatmodel.paths.model import Path
from threatmodel.paths.pairs import Pairs
from threatmodel.paths.worst_outcomes import path_warnings
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.second_process import is_worth_it, meanwhile, to_send

if TYPE_CHECKING:
    import pandas as pd

    from threatmodel.advice.price import Price
    from threatmodel.traces.table import Traces

MOST_CHANGES = 30


@dataclass(frozen=True)
class Fix:
    change: Change | SettingsChange
    candidate: Mapping[str, Any]
    """This change alone."""
    closes: Listed[Path]
    """The pairs that meet their tier once it and the changes before it are made."""
    helps: Listed[Path]
    """The pairs that lose a path by it, but need a later change too."""
    price: "Price | None"
    """What it costs on top of the changes before it. None without traces."""

    def to_json(self) -> dict[str, Any]:
        return {
            "change": self.change.sentence,
            "kind": self.change.kind,
            "tool": self.change.tool,
            "candidate": dict(self.candidate),
            "closes": [path.id for path in self.closes],
            "helps": [path.id for path in self.helps],
            "price": self.price and self.price.to_json(),
        }


@dataclass(frozen=True, repr=False)
class Fixes(Advice):
    """Its `candidate` holds all the changes together."""

    fixes: tuple[Fix, ...]
    weak: Listed[Path]
    """The pairs that are below their tier without the changes."""
    remaining: Listed[Path]
    """The pairs that stay below their tier with them."""
    fewest: bool
    """Whether no smaller choice of such changes would do as much."""
    left_out: int
    """Further changes that would help, past the most that were asked for."""
    is_seen: Callable[[Path], bool | None] | None
    """With traces: whether a path's calls were recorded in order."""

    @cached_property
    def seen(self) -> Mapping[str, bool | None]:
        """`is_seen`, by the id of each weak pair."""
        return {path.id: self.is_seen(path) for path in self.weak} if self.is_seen else {}

    def _comments(self) -> list[str]:
        return [fix.change.sentence for fix in self.fixes]

    @cached_property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        rows = [
            (fix.change.sentence, len(fix.closes), fix.price and fix.price.asks_per_week)
            for fix in self.fixes
        ]
        return pd.DataFrame(rows, columns=["change", "closes", "asks_per_week"])

    def to_json(self) -> dict[str, Any]:
        names = ("id", "source", "sink", "severity", "gate")
        return {
            "fixes": [fix.to_json() for fix in self.fixes],
            "candidate": dict(self.candidate),
            "fewest": self.fewest,
            "left_out": self.left_out,
            "paths": [
                path.to_json(*names) | {"seen": self.seen.get(path.id)} for path in self.weak
            ],
            "remaining": [path.id for path in self.remaining],
        }


@collector_paused()
def find_fixes(
    workspace: Workspace,
    traces: "Traces | None" = None,
    scope: str | None = None,
    most: int = MOST_CHANGES,
) -> Fixes:
    """With `scope`, only that scope is switched, and only the paths that touch it count."""
    if most < 1:
        raise InputError(f"--most must be at least 1, not {most}.")
    sources = _weak_sources(analysis := Analysis(workspace, scope))
    settings = list(settings_changes(workspace, traces, scope)) if sources else []
    plan = _Plan(analysis, sources, settings, most, Stages(workspace, traces, scope))
    (_, warnings), (prices, _) = _priced(plan)
    weak, bits, is_left = plan.weak, analysis.graph.sources, np.ones(len(plan.weak), np.bool_)
    fixes = []
    for change, price, left in zip(plan.changes, prices, plan.left, strict=True):
        was_left, is_left = is_left, weak.columns.among(left.__getitem__, bits)
        closes = weak.only(np.flatnonzero(was_left & ~is_left))
        helps = weak.only(np.flatnonzero(plan.cut_by(change) & is_left))
        fixes.append(Fix(change, candidate_for(workspace, [change]), closes, helps, price))
    return Fixes(
        tuple(fixes),
        weak,
        weak.only(np.flatnonzero(is_left)),
        plan.solution.fewest and not settings,
        len(settings) + len(plan.solution.changes) - len(plan.changes),
        None if traces is None else _sightings(traces),
        candidate=candidate_for(workspace, plan.changes),
        warnings=(*path_warnings(plan.pairs), *warnings),
        built_on=workspace.files,
    )


def _weak_sources(analysis: Analysis) -> dict[str, int]:
    """For each sink that has any, the sources whose pair is below its tier and counts."""
    weak = analysis.enforced.weak()
    if not analysis.scope:
        return weak
    touching = Crossings(analysis.workspace, analysis.enforced).sources_to(analysis.scope)
    return {sink: own for sink, bits in weak.items() if (own := bits & touching[sink])}


@dataclass(frozen=True)
class _Plan:
    """Each part is worked out when it is first wanted."""

    analysis: Analysis
    sources: Mapping[str, int]
    settings: Sequence[SettingsChange]
    most: int
    stages: Stages

    @cached_property
    def pairs(self) -> Pairs:
        if (traces := self.stages.traces) is None:
            return Pairs(self.analysis)
        from threatmodel.flows.recorded_use import recorded_use

        return Pairs(self.analysis, recorded_use(traces, self.analysis.workspace))

    @cached_property
    def weak(self) -> Listed[Path]:
        return self.pairs.ranked(self.sources)

    @cached_property
    def solution(self) -> Solution:
        workspace, scope = self.analysis.workspace, self.analysis.scope
        if not (self.weak and workspace.has_engine):
            return Solution(frozenset(), (), fewest=True)
        worst = [(path.source, path.sink) for path in self.weak[: MAX_PAIRS + 1]]
        return solve(applied(workspace, self.settings).with_arguments_confirmed(), scope, worst)

    @cached_property
    def changes(self) -> Changes:
        first = self.settings[: self.most]
        rules = _worst_first(self.solution, self.analysis.workspace, self.most - len(first))
        return [*first, *rules]

    @cached_property
    def left(self) -> list[Mapping[str, int]]:
        """What each change leaves of `sources`, checked on the changed workspace itself."""
        found, scope = [defaultdict(int, self.sources)], self.analysis.scope
        with progress("Checking changes", len(self.changes)) as advance:
            for stage in self.stages.of(self.changes)[1:]:
                search = Analysis(stage.with_mode("enforce", scope), scope).enforced
                still = {
                    sink: bits & search.below_tier(sink) for sink, bits in found[-1].items() if bits
                }
                found.append(defaultdict(int, still))
                advance(1)
        return list(found[1:])

    def cut_by(self, change: Change | SettingsChange) -> Mask:
        """Those of `weak` that lose a path by it."""
        bits, cut = self.analysis.graph.sources, defaultdict[str, int](int)
        for each in (each for each in self.solution.cuts if change in each.changes):
            for source, sink in each.pairs:
                cut[sink] |= 1 << bits[source]
        return self.weak.columns.among(cut.__getitem__, bits)


def _priced(plan: _Plan) -> list[tuple[Sequence["Price | None"], tuple[Finding, ...]]]:
    """`Stages.priced` of no changes, and of the plan's. Its searches are made meanwhile."""

    def tasks() -> Iterator[Changes]:
        yield ()
        yield plan.changes
        plan.left  # noqa: B018

    stages, workspace = plan.stages, plan.analysis.workspace
    # Changes to settings are learnt from replays, so then the calls have been worked on here.
    if (
        plan.sources
        and not plan.settings
        and stages.traces
        and is_worth_it(workspace, stages.traces)
    ):
        sent = Stages(to_send(workspace), replace(stages.traces), stages.scope)
        return meanwhile(sent.priced, tasks(), apart=True)
    return meanwhile(stages.priced, tasks(), apart=False)


def _sightings(traces: "Traces") -> Callable[[Path], bool | None]:
    from threatmodel.advice.fixes.seen import Sightings

    return Sightings(traces).seen


def _worst_first(solution: Solution, workspace: Workspace, most: int) -> Iterator[Change]:
    """Up to `most` changes. Each time, pick the one that does most for the severest pairs."""
    sinks = workspace.inventory.sinks
    cuts = [(cut.changes, sorted(cut.pairs)) for cut in solution.cuts]
    severest = {name: -1 - SEVERITIES.index(sink.severity) for name, sink in sinks.items()}
    open_ways = Counter(pair for _, pairs in cuts for pair in pairs)
    waiting = sorted(solution.changes)
    while waiting and len(solution.changes) - len(waiting) < most:
        gains = {change: [0.0] * len(SEVERITIES) for change in waiting}
        for options, pairs in cuts:
            for change in options:
                gain = gains[change]
                for pair in pairs:
                    gain[severest[pair[1]]] += 1 / open_ways[pair]
        best = max(waiting, key=gains.__getitem__)
        waiting.remove(best)
        open_ways.subtract(pair for options, pairs in cuts if best in options for pair in pairs)
        cuts = [cut for cut in cuts if best not in cut[0]]
        yield best
