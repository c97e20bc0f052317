"""The search for the fewest changes.

Each round finds the weakest path of every pair that is still below its tier, and then chooses
afresh the cheapest changes that cut every path found so far. So no list of all paths is needed.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from threatmodel.advice.fixes.changes import Change, applied, changes_for
from threatmodel.advice.fixes.cover import cheapest_cover
from threatmodel.advice.needs import Stop, gate_needed
from threatmodel.paths.analysis import Analysis
from threatmodel.paths.gate_order import STRENGTH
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

    options: set[Change]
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
    pairs = set(weak[:MAX_PAIRS])
    rounds = min(MAX_ROUNDS, 3 + MAX_AGENT_ROUNDS // len(workspace.inventory.agents))
    cuts: dict[Hashable, Cut] = {}
    chosen: frozenset[Change] = frozenset()
    fewest = True
    for _ in range(rounds):
        learnt = False
        for pair, steps, needed in _weak_paths(applied(workspace, chosen), scope, pairs):
            key = needed, *((s.kind, s.agent, s.under, s.tool, s.sink) for s in steps)
            if key not in cuts:
                cuts[key] = Cut(set(filter(_is_real, changes_for(workspace, steps, needed))))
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
    changes = {change for cut in cuts for change in cut.options}
    for change in changes:
        alike[change.scope, change.tool].append(change)
    firmer = {c: [each for each in alike[c.scope, c.tool] if each.covers(c)] for c in changes}
    for cut in cuts:
        cut.options |= {each for change in cut.options for each in firmer[change]} - cut.failed


def _is_real(change: Change) -> bool:
    """Nobody can change a stand-in."""
    return not (is_stand_in(change.tool) or is_stand_in(change.scope[1]))


def _cheapest(cuts: Collection[Cut]) -> tuple[frozenset[Change], bool]:
    changes = sorted({change for cut in cuts for change in cut.options})
    number = {change: at for at, change in enumerate(changes)}
    sets = (frozenset(number[change] for change in cut.options) for cut in cuts if cut.options)
    chosen, proved = cheapest_cover(sets, [change.cost for change in changes])
    return frozenset(changes[at] for at in chosen), proved


def _weak_paths(
    workspace: Workspace, scope: str | None, pairs: Collection[Pair]
) -> Iterator[tuple[Pair, Steps, Stop]]:
    """The weakest path of each pair that is below its tier, with the gate that it needs.

    Plugins are taken to stay on, because paths to a harness's configuration get closed too.
    """
    search = Analysis(workspace, scope).intact
    routes, sinks = Routes(search), workspace.inventory.sinks
    configurations = {name for name, sink in sinks.items() if sink.harness_config}
    for (source, gate), reached in sorted(search.by_source().items()):
        name = search.graph.nodes[source].name
        # A path to a configuration matters from any source. One for each is enough in a round.
        weak = {
            sink: needed
            for sink in sorted(reached)
            if ((name, sink) in pairs or sink in configurations)
            and (needed := gate_needed(sinks[sink]))
            and STRENGTH[gate] < STRENGTH[needed]
        }
        configurations -= weak.keys()
        for sink, steps in routes.from_source(source, gate, weak).items() if weak else ():
            yield (name, sink), steps, weak[sink]
