"""The fewest changes, in the order that closes the worst paths first, with what each is worth."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from threatmodel.advice.candidate import Advice, Trials, as_candidate
from threatmodel.advice.fixes.changes import Change, as_edits
from threatmodel.advice.fixes.settings_changes import SettingsChange, documents_of, settings_changes
from threatmodel.advice.fixes.solve import Pair, Solution, solve
from threatmodel.core.errors import InputError
from threatmodel.core.findings import Finding
from threatmodel.core.memory import collector_paused
from threatmodel.core.progress import progress
from threatmodel.core.terms import SEVERITIES
from threatmodel.paths.analysis import Analysis
from threatmodel.paths.crossings import Crossings
from threatmodel.paths.flow import members
from threatmodel.paths.model import Path
from threatmodel.paths.pairs import Pairs
from threatmodel.paths.seen import NO_TRACES, RecordedUse
from threatmodel.paths.worst_outcomes import path_warnings
from threatmodel.workspace.candidates import candidate_of
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    import pandas as pd

    from threatmodel.advice.price import Price
    from threatmodel.traces.table import Traces

MOST_CHANGES = 30

Changes = Sequence[Change | SettingsChange]


@dataclass(frozen=True)
class Fix:
    change: Change | SettingsChange
    candidate: Mapping[str, Any]
    """This change alone."""
    closes: tuple[Path, ...]
    """The pairs that meet their tier once it and the changes before it are made."""
    helps: tuple[Path, ...]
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
    weak: tuple[Path, ...]
    """The pairs that are below their tier without the changes."""
    remaining: tuple[Path, ...]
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
    pairs = Pairs(analysis := Analysis(workspace, scope), _use(traces, workspace))
    below_tier: Iterable[Path] = pairs.ranked(analysis.enforced.weak())
    if scope:
        below_tier = filter(Crossings(workspace, analysis.enforced)(scope), below_tier)
    weak = {(path.source, path.sink): path for path in below_tier}
    own_warnings = path_warnings(pairs)
    settings = list(settings_changes(workspace, traces, scope)) if weak else []
    solution = (
        solve(_applied(workspace, settings).with_arguments_confirmed(), scope, list(weak))
        if weak and workspace.has_engine
        else Solution(frozenset(), (), fewest=True)
    )
    changes: list[Change | SettingsChange] = [*settings[:most]]
    changes += _worst_first(solution, workspace, most - len(changes))
    stages = list(_stages(workspace, changes))
    prices, is_seen, warnings = _from_traces(traces, stages, scope)
    fixes = []
    left = dict(weak)
    rank = {pair: place for place, pair in enumerate(weak)}.__getitem__
    for change, price, closed in zip(changes, prices, _closed(stages, scope, weak), strict=True):
        closes = tuple(map(left.pop, sorted(closed, key=rank)))
        cut = {pair for each in solution.cuts if change in each.changes for pair in each.pairs}
        helps = tuple(left[pair] for pair in sorted(cut & left.keys(), key=rank))
        fixes.append(Fix(change, _candidate(workspace, [change]), closes, helps, price))
    return Fixes(
        tuple(fixes),
        tuple(weak.values()),
        tuple(left.values()),
        solution.fewest and not settings,
        len(settings) + len(solution.changes) - len(changes),
        is_seen,
        candidate=_candidate(workspace, changes),
        warnings=(*own_warnings, *warnings),
        built_on=workspace.files,
    )


def _use(traces: "Traces | None", workspace: Workspace) -> RecordedUse:
    if traces is None:
        return NO_TRACES
    from threatmodel.flows.recorded_use import recorded_use

    return recorded_use(traces, workspace)


def _candidate(workspace: Workspace, changes: Changes) -> dict[str, Any]:
    documents = documents_of(workspace, [e for e in changes if isinstance(e, SettingsChange)])
    rules = as_candidate(as_edits(workspace, [e for e in changes if isinstance(e, Change)]))
    return rules | ({"documents": documents} if documents else {})


def _applied(workspace: Workspace, changes: Changes) -> Workspace:
    candidate = _candidate(workspace, changes)
    return workspace.with_candidate(candidate_of(candidate, "fixes")) if candidate else workspace


def _stages(workspace: Workspace, changes: Changes) -> Iterator[Workspace]:
    """The workspace before the changes, and after each. Those to settings come first."""
    settings = [each for each in changes if isinstance(each, SettingsChange)]
    rules = [each for each in changes if isinstance(each, Change)]
    for count in range(len(settings) + 1):
        yield (stage := _applied(workspace, settings[:count]))
    trials = Trials(stage, "fixes")
    for count in range(1, len(rules) + 1):
        yield trials.edited(as_edits(workspace, rules[:count]))


def _closed(
    stages: Sequence[Workspace], scope: str | None, weak: Iterable[Pair]
) -> Iterator[list[Pair]]:
    """The pairs that each change closes in turn, checked on the changed workspace itself."""
    sources = list(stages[0].inventory.sources)
    bit_of = {name: 1 << number for number, name in enumerate(sources)}
    left: dict[str, int] = defaultdict(int)
    for source, sink in weak:
        left[sink] |= bit_of[source]
    with progress("Checking changes", len(stages) - 1) as advance:
        for stage in stages[1:]:
            search = Analysis(stage, scope).enforced
            still = {sink: bits and bits & search.below_tier(sink) for sink, bits in left.items()}
            yield [(sources[n], sink) for sink in left for n in members(left[sink] ^ still[sink])]
            left = still
            advance(1)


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


def _from_traces(
    traces: "Traces | None", stages: Sequence[Workspace], scope: str | None
) -> tuple[list["Price | None"], Callable[[Path], bool | None] | None, tuple[Finding, ...]]:
    if traces is None:
        return [None] * (len(stages) - 1), None, ()
    # These load polars, which an answer without traces should not wait for.
    from threatmodel.advice.fixes.seen import Sightings
    from threatmodel.advice.price import Pricing
    from threatmodel.replays.result import replay

    pricing = Pricing(traces, stages[0])
    totals = [pricing.price(stage.with_mode("enforce", scope)) for stage in stages]
    return (
        [after - before for before, after in pairwise(totals)],
        Sightings(traces).seen,
        replay(traces, stages[0]).warnings,
    )
