"""The fewest changes, in the order that closes the worst paths first, with what each is worth."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from os import PathLike
from pathlib import Path as File
from typing import TYPE_CHECKING, Any

from threatmodel.advice.fixes.candidate import applied, as_candidate
from threatmodel.advice.fixes.changes import Change
from threatmodel.advice.fixes.solve import Pair, Solution, solve
from threatmodel.core.errors import InputError
from threatmodel.core.files import save
from threatmodel.core.findings import Finding
from threatmodel.core.inputs import refuse_inputs
from threatmodel.core.memory import collector_paused
from threatmodel.core.progress import progress
from threatmodel.core.terms import SEVERITIES
from threatmodel.paths.analysis import Analysis
from threatmodel.paths.flow import members
from threatmodel.paths.model import Path
from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.render.result import Result
from threatmodel.workspace.candidates import candidate_text
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    import pandas as pd

    from threatmodel.advice.fixes.price import Price
    from threatmodel.traces.table import Traces

MOST_CHANGES = 30


@dataclass(frozen=True)
class Fix:
    change: Change
    candidate: Mapping[str, Any]
    """This change alone."""
    closes: tuple[Path, ...]
    """The pairs that meet their tier once it and the changes before it are made."""
    helps: tuple[Path, ...]
    """The pairs that lose a path by it, but need a later change too."""
    price: "Price | None"
    """What it adds to the changes before it."""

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
class Fixes(Result):
    fixes: tuple[Fix, ...]
    candidate: Mapping[str, Any]
    """All the changes together."""
    weak: tuple[Path, ...]
    """The pairs that are below their tier without them."""
    remaining: tuple[Path, ...]
    """Those that still are with them."""
    fewest: bool
    """Whether no smaller choice of such changes would do as much."""
    left_out: int
    """Further changes that would help, past the most that were asked for."""
    seen: Mapping[str, bool | None]
    """With traces: for the id of each weak pair, whether its calls were recorded in order."""
    warnings: tuple[Finding, ...]
    built_on: tuple[File, ...] = ()
    """The workspace's files and candidates. The changes say only what to add to these."""

    def save(self, file: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write all the changes as one candidate."""
        refuse_inputs(File(file), also=self.built_on)
        lines = [f"# {' '.join(fix.change.sentence.split())}\n" for fix in self.fixes]
        save(File(file), "".join(lines) + candidate_text(self.candidate), overwrite=overwrite)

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
                {name: getattr(path, name) for name in names} | {"seen": self.seen.get(path.id)}
                for path in self.weak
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
    paths = find_paths(workspace, scope)
    weak = {(p.source, p.sink): p for p in (paths.touching(scope) if scope else paths).below_tier}
    solution = (
        solve(workspace.with_arguments_confirmed(), scope, list(weak))
        if weak
        else Solution(frozenset(), (), fewest=True)
    )
    changes = list(_worst_first(solution, workspace, most))
    prices, seen, warnings = _from_traces(traces, workspace, scope, changes, weak)
    fixes = []
    left = dict(weak)
    for change, price, closed in zip(
        changes, prices, _closed(workspace, scope, changes, weak), strict=True
    ):
        closes = tuple(sorted(map(left.pop, closed), key=Path.rank))
        cut = {pair for each in solution.cuts if change in each.options for pair in each.pairs}
        helps = tuple(sorted((left[pair] for pair in cut if pair in left), key=Path.rank))
        fixes.append(Fix(change, as_candidate(workspace, [change]), closes, helps, price))
    return Fixes(
        tuple(fixes),
        as_candidate(workspace, changes),
        tuple(weak.values()),
        tuple(left.values()),
        solution.fewest,
        len(solution.changes) - len(changes),
        seen,
        (*paths.warnings, *(each for each in warnings if each not in paths.warnings)),
        workspace.files,
    )


def _closed(
    workspace: Workspace, scope: str | None, changes: list[Change], weak: Iterable[Pair]
) -> Iterator[list[Pair]]:
    """What each change closes in turn, on the changed workspace and not by the solver's word."""
    sources = list(workspace.inventory.sources)
    bit_of = {name: 1 << number for number, name in enumerate(sources)}
    left: dict[str, int] = defaultdict(int)
    for source, sink in weak:
        left[sink] |= bit_of[source]
    with progress("Checking changes", len(changes)) as advance:
        for count in range(1, len(changes) + 1):
            search = Analysis(applied(workspace, changes[:count]), scope).enforced
            still = {sink: bits & search.below_tier(sink) for sink, bits in left.items()}
            yield [(sources[n], sink) for sink in left for n in members(left[sink] ^ still[sink])]
            left = still
            advance(1)


def _worst_first(solution: Solution, workspace: Workspace, most: int) -> Iterator[Change]:
    """Next is the change that goes furthest on the most severe pairs."""
    sinks = workspace.inventory.sinks
    cuts = [(cut.options & solution.changes, cut.pairs) for cut in solution.cuts]
    waiting = sorted(solution.changes)
    while waiting and len(solution.changes) - len(waiting) < most:
        open_ways = Counter(pair for _, pairs in cuts for pair in pairs)
        gains = {change: [0.0] * len(SEVERITIES) for change in waiting}
        for options, pairs in cuts:
            for change in options:
                for pair in sorted(pairs):
                    gains[change][-1 - SEVERITIES.index(sinks[pair[1]].severity)] += (
                        1 / open_ways[pair]
                    )
        best = max(waiting, key=gains.__getitem__)
        waiting.remove(best)
        cuts = [cut for cut in cuts if best not in cut[0]]
        yield best


def _from_traces(
    traces: "Traces | None",
    workspace: Workspace,
    scope: str | None,
    changes: list[Change],
    weak: Mapping[Pair, Path],
) -> tuple[list["Price | None"], dict[str, bool | None], tuple[Finding, ...]]:
    if traces is None:
        return [None] * len(changes), {}, ()
    # These load polars, which an answer without traces should not wait for.
    from threatmodel.advice.fixes.price import load_with
    from threatmodel.advice.fixes.seen import Sightings
    from threatmodel.replays.result import replay

    loads = [load_with(traces, workspace, scope, changes[:n]) for n in range(len(changes) + 1)]
    sightings = Sightings(traces)
    return (
        [after - before for before, after in pairwise(loads)],
        {path.id: sightings.seen(path) for path in weak.values()},
        replay(traces, workspace).warnings,
    )
