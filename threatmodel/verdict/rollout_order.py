"""Where each department stands, and the order in which to switch them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from threatmodel.core.findings import Finding
from threatmodel.verdict.interrupted_share import Load
from threatmodel.verdict.verdicts import VERDICTS, Verdict, verdict_of

if TYPE_CHECKING:
    from threatmodel.verdict.check import Check

MOST_ALONE = 12
"""A check of a department alone searches every path again. Past this many, that takes too long."""


@dataclass(frozen=True)
class Standing:
    name: str
    alone: bool
    """Whether it is switched by itself, or together with the other departments."""
    reasons: Sequence[Finding]
    closed: int
    load: Load
    waits_for: tuple[str, ...] = ()
    """The other departments that make the last call of a weak path, and are not enforced."""

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.reasons)


def switching_order(check: "Check") -> tuple[Standing, ...]:
    """The ready first, then those that wait for no other and close the most paths."""
    few = len(check.case.inner_departments) <= MOST_ALONE
    standings: Iterable[Standing] = map(_alone, check.departments) if few else _together(check)
    return tuple(
        sorted(standings, key=lambda s: (VERDICTS.index(s.verdict), len(s.waits_for), -s.closed))
    )


def _alone(check: "Check") -> Standing:
    case = check.case
    weak = filter(None, (check.path_of.get(each.id) for each in check.reasons))
    agents = filter(None, map(case.unenforced_on, weak))
    others = sorted({agent.department for agent in agents if agent.name not in case.agents})
    return Standing(case.name, True, check.reasons, check.closed, check.load, tuple(others))


def _together(check: "Check") -> Iterator[Standing]:
    """Each department's part of the whole check. A reason that is no one's own is everyone's."""
    case = check.case
    reasons = [(each, check.path_of.get(each.id)) for each in check.reasons]
    inner = {layer.name for layer in case.within[1:]}
    for layer in case.inner_departments:
        agents, departments = case.agents_of(layer), case.workspace.inventory.departments
        below = (d for d in departments if layer.name in case.workspace.inventory.lineage(d))
        others = inner - {*agents, *below, *case.workspace.inventory.lineage(layer.name)}
        crosses = case.paths.crossing(f"department:{layer.name}") if case.paths else bool
        yield Standing(
            layer.name,
            False,
            [
                each
                for each, path in reasons
                if (crosses(path) if path else each.scope not in others)
            ],
            sum(map(crosses, case.closed)),
            case.load_of(layer),
        )
