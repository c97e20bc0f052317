"""The search for the fewest changes.

Each round finds the weakest path of every pair that is still below its tier, and then chooses
afresh the cheapest changes that cut every path found so far. So no list of all paths is needed.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from threatmodel.advice.candidate import Trials
from threatmodel.advice.fixes.changes import Change, as_edits, changes_for
from threatmodel.advice.fixes.cover import cheapest_cover
from threatmodel.advice.needs import Stop, gate_needed
from threatmodel.paths.analysis import Analysis
from threatmodel.paths.flow import members
from threatmodel.paths.gate_order import STRENGTH, Gate
from threatmodel.paths.routes import Routes, Steps
from threatmodel.workspace.departments.unbound import is_stand_in
from threatmodel.workspace.model import Workspace

MAX_ROUNDS = 40
MAX_PAIRS = 2_000
"""Past this many, only the worst are worked on."""
MAX_AGENT_ROUNDS = 5_000
"""A round's time grows with the number of agents, so a large company gets fewer rounds."""

Pair = tuple[str, str]
"""A source and a sink."""


@dataclass
class Cut:
    """One weak path: the changes that may cut it, and the pairs that it connects."""

    options: frozenset[Change]
    pairs: set[Pair] = field(default_factory=set)
    failed: set[Change] = field(default_factory=set)
    """The changes in spite of which it stayed open."""


@dataclass(frozen=True)
class Solution:
    changes: frozenset[Change]
    cuts: tuple[Cut, ...]
    fewest: bool
    """Whether the search finished, so that no smaller choice of such changes does as much."""


def solve(workspace: Workspace, scope: str | None, weak: Sequence[Pair]) -> Solution:
    """`weak` has the pairs that are below their tier, the worst first."""
    pairs = weak[:MAX_PAIRS]
    rounds = min(MAX_ROUNDS, 3 + MAX_AGENT_ROUNDS // len(workspace.inventory.agents))
    cuts: dict[Hashable, Cut] = {}
    chosen: frozenset[Change] = frozenset()
    fewest, trials = True, Trials(workspace, "fixes")
    for _ in range(rounds):
        learnt, changed = False, trials.edited(as_edits(workspace, chosen))
        for pair, steps, needed in _weak_paths(changed, scope, pairs):
            key = needed, *((s.kind, s.agent, s.under, s.tool, s.sink) for s in steps)
            if key not in cuts:
                cuts[key] = Cut(frozenset(filter(_is_real, changes_for(workspace, steps, needed))))
                learnt = True
            cuts[key].pairs.add(pair)
            if not cuts[key].options.isdisjoint(chosen):
                # It is open in spite of these: a narrower scope overrides them, for example.
                cuts[key].failed |= cuts[key].options & chosen
                cuts[key].options -= chosen
                learnt = True
        if not learnt:
            return Solution(chosen, tuple(cuts.values()), fewest and len(pairs) == len(weak))
        _share_options(cuts.values())
        chosen, fewest = _cheapest(cuts.values())
    return Solution(chosen, tuple(cuts.values()), fewest=False)


def _share_options(cuts: Collection[Cut]) -> None:
    """A rule that one path needs also cuts those for which a milder or narrower one would do."""
    alike: dict[Hashable, list[Change]] = defaultdict(list)
    changes = _all_options(cuts)
    for change in changes:
        alike[change.scope, change.tool].append(change)
    firmer = {c: {each for each in alike[c.scope, c.tool] if each.covers(c)} for c in changes}
    beaten = {change for change, others in firmer.items() if others - {change}}

    @cache
    def shared(options: frozenset[Change]) -> frozenset[Change]:
        return options.union(*map(firmer.__getitem__, options & beaten))

    for cut in cuts:
        cut.options = shared(cut.options) - cut.failed if cut.failed else shared(cut.options)


def _all_options(cuts: Collection[Cut]) -> set[Change]:
    return set().union(*{cut.options for cut in cuts})


def _is_real(change: Change) -> bool:
    """Nobody can change a stand-in."""
    return not (is_stand_in(change.tool) or is_stand_in(change.scope[1]))


def _cheapest(cuts: Collection[Cut]) -> tuple[frozenset[Change], bool]:
    changes = sorted(_all_options(cuts))
    number = {change: at for at, change in enumerate(changes)}
    sets = (
        frozenset(map(number.__getitem__, each)) for each in {cut.options for cut in cuts} if each
    )
    chosen, proved = cheapest_cover(sets, [change.cost for change in changes])
    return frozenset(changes[at] for at in chosen), proved


def _weak_paths(
    workspace: Workspace, scope: str | None, pairs: Collection[Pair]
) -> Iterator[tuple[Pair, Steps, Stop]]:
    """The weakest path of each pair that is below its tier, with the gate that it needs.

    Plugins are taken to stay on, because paths to a harness's configuration get closed too.
    """
    search = Analysis(workspace, scope).intact
    routes, graph = Routes(search), search.graph
    wanted: dict[str, int] = defaultdict(int)
    for name, sink in pairs:
        wanted[sink] |= 1 << graph.sources[name]
    weak: dict[tuple[int, Gate], dict[str, Stop]] = defaultdict(dict)
    for name in sorted(graph.harms):
        end = graph.inventory.sinks[name]
        if (needed := gate_needed(end)) and (name in wanted or end.harness_config):
            bits = search.reaching(name, STRENGTH[needed] - 1)
            # A path to a configuration matters from any source. One for each is enough in a round.
            for source in members(
                bits & (wanted[name] | (bits & -bits if end.harness_config else 0))
            ):
                weak[source, search.gate(source, name)][name] = needed
    for (source, gate), sinks in sorted(weak.items()):
        for sink, steps in routes.from_source(source, gate, sinks).items():
            yield (graph.nodes[source].name, sink), steps, sinks[sink]
