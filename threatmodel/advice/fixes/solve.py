"""The search for the fewest changes.

Each round finds the weakest path of every pair that is still below its tier, and then chooses
afresh the cheapest changes that cut every path found so far. So no list of all paths is needed.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, permutations
from operator import attrgetter
from typing import Any, NamedTuple

from threatmodel.advice.candidate import Trials
from threatmodel.advice.fixes.changes import Change, Options, as_edits
from threatmodel.advice.fixes.cover import Cover, cheapest_cover
from threatmodel.advice.needs import Stop, gate_needed
from threatmodel.paths.analysis import Analysis
from threatmodel.paths.flow import members
from threatmodel.paths.gate_order import STRENGTH, Gate
from threatmodel.paths.routes import Routes, Steps
from threatmodel.workspace.model import Workspace

MAX_ROUNDS = 40
MAX_PAIRS = 2_000
"""Past this many, only the worst are worked on."""
MAX_AGENT_ROUNDS = 5_000
"""A round's time grows with the number of agents, so a large company gets fewer rounds."""

Pair = tuple[str, str]
"""A source and a sink."""


_what_it_does = attrgetter("kind", "agent", "under", "tool", "sink")


@dataclass(slots=True)
class _Way:
    """One weak path, and the pairs that it connects. Changes go by their numbers in `Options`."""

    options: frozenset[int]
    """The changes that may cut it."""
    pairs: set[Pair] = field(default_factory=set)
    failed: frozenset[int] = frozenset()
    """The changes in spite of which it stayed open."""


class Cut(NamedTuple):
    """One weak path: the chosen changes that cut it, and the pairs that it connects."""

    changes: frozenset[Change]
    pairs: set[Pair]


@dataclass(frozen=True)
class Solution:
    changes: frozenset[Change]
    cuts: tuple[Cut, ...]
    fewest: bool
    """Whether the search finished, so that no smaller choice of such changes does as much."""


def solve(workspace: Workspace, scope: str | None, weak: Sequence[Pair]) -> Solution:
    """`weak` has the pairs that are below their tier, the worst first, or more than enough."""
    pairs = weak[:MAX_PAIRS]
    rounds = min(MAX_ROUNDS, 3 + MAX_AGENT_ROUNDS // len(workspace.inventory.agents))
    ways: dict[Hashable, _Way] = {}
    options, trials = Options(workspace), Trials(workspace, "fixes")
    chosen: frozenset[int] = frozenset()
    solved: dict[Any, Cover] = {}
    fewest, named = True, options.named
    for _ in range(rounds):
        learnt, changed = False, trials.edited(as_edits(workspace, named(chosen)))
        for pair, steps, needed in _weak_paths(changed, scope, pairs):
            if (way := ways.get(key := (needed, *map(_what_it_does, steps)))) is None:
                way = ways[key] = _Way(options.for_path(steps, needed))
                learnt = True
            way.pairs.add(pair)
            if in_vain := way.options & chosen:
                # It is open in spite of these: a narrower scope overrides them, for example.
                way.options, way.failed = way.options - in_vain, way.failed | in_vain
                learnt = True
        if not learnt:
            break
        _share_options(ways.values(), options.changes)
        chosen, fewest = _cheapest(ways.values(), options.changes, solved)
    cuts = tuple(Cut(named(way.options & chosen), way.pairs) for way in ways.values())
    return Solution(named(chosen), cuts, fewest and not learnt and len(pairs) == len(weak))


def _share_options(ways: Collection[_Way], changes: Sequence[Change]) -> None:
    """A rule that one path needs also cuts those for which a milder or narrower one would do."""
    alike: dict[Hashable, list[int]] = defaultdict(list)
    for number in set().union(*(way.options for way in ways)):
        alike[changes[number].scope, changes[number].tool].append(number)
    firmer: dict[int, set[int]] = defaultdict(set)
    for one, other in chain.from_iterable(permutations(each, 2) for each in alike.values()):
        if changes[other].covers(changes[one]):
            firmer[one].add(other)
    beaten = frozenset(firmer)
    for way in ways:
        if own := way.options & beaten:
            way.options = way.options.union(*map(firmer.__getitem__, own)) - way.failed


def _cheapest(ways: Collection[_Way], changes: Sequence[Change], solved: dict[Any, Cover]) -> Cover:
    """Ties go by the order of the changes themselves, and not by when each was found."""
    order = sorted(range(len(changes)), key=changes.__getitem__)
    sets = filter(None, {way.options for way in ways})
    return cheapest_cover(sets, [change.cost for change in changes], order, solved)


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
