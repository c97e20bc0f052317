"""Where each department stands, and the order in which to switch them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from threatmodel.core.findings import Finding
from threatmodel.verdict.case import Case
from threatmodel.verdict.interrupted_share import Load
from threatmodel.verdict.verdicts import VERDICTS, Verdict, verdict_of
from threatmodel.verdict.weak_spots import WeakSpot

MOST_ALONE = 12
"""A check of a department alone searches every path again. Past this many, that takes too long."""


@dataclass(frozen=True)
class Standing:
    name: str
    alone: bool
    """Whether it is switched by itself, or together with the other departments."""
    reasons: Sequence[Finding]
    closed: int
    loads: Sequence[Load]
    """One for each kind of budget."""
    waits_for: tuple[str, ...] = ()
    """The other departments that make the last call of a weak path, and are not enforced."""

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.reasons)


def in_switching_order(standings: Iterable[Standing]) -> tuple[Standing, ...]:
    """The ready first, then those that wait for no other and close the most paths."""
    return tuple(
        sorted(standings, key=lambda s: (VERDICTS.index(s.verdict), len(s.waits_for), -s.closed))
    )


def switched_alone(
    case: Case, reasons: Sequence[Finding], spots: Mapping[str, WeakSpot]
) -> Standing:
    """A department's standing, from the check of it alone."""
    weak = (spots[each.id].path for each in reasons if each.id in spots)
    agents = filter(None, map(case.unenforced_on, weak))
    others = sorted({agent.department for agent in agents if agent.name not in case.agents})
    loads = [each.load for each in case.budgets_of(case.within[0])]
    return Standing(case.name, True, reasons, len(case.closed.sink), loads, tuple(others))


def switched_together(
    case: Case, all_reasons: Sequence[Finding], spots: Mapping[str, WeakSpot]
) -> Iterator[Standing]:
    """Each department's part of the whole check. A reason about none of them counts for all."""
    by_sink: dict[str, list[tuple[int, int]]] = defaultdict(list)
    by_scope: dict[str | None, list[int]] = defaultdict(list)
    inner = {layer.name for layer in case.within[1:]}
    for at, each in enumerate(all_reasons):
        if spot := spots.get(each.id):
            by_sink[spot.path.sink].append((at, spot.sources))
        else:
            by_scope[each.scope if each.scope in inner else None].append(at)
    inventory, below = case.workspace.inventory, defaultdict(list)
    for name in inventory.departments:
        for wider in inventory.lineage(name):
            below[wider].append(name)
    closed = case.closed.as_sets(case.analysis.graph.sources) if case.paths else {}
    for layer in case.inner_departments:
        own = {None, *case.agents_of(layer), *below[layer.name], *inventory.lineage(layer.name)}
        through = case.sources_through(layer).items()
        places = [at for scope in own for at in by_scope[scope]]
        places += [at for sink, bits in through for at, weak in by_sink[sink] if weak & bits]
        yield Standing(
            layer.name,
            False,
            [all_reasons[at] for at in sorted(places)],
            sum((bits & closed.get(sink, 0)).bit_count() for sink, bits in through),
            [each.load for each in case.budgets_of(layer)],
        )
