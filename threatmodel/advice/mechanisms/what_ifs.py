"""Each mechanism as a what-if: the paths that it would cut, and the calls that it would stop."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from threatmodel.advice.mechanisms.cuts import cutting_mechanisms
from threatmodel.advice.mechanisms.study import CREDIT, FLOW_CHECK, LIMITS, MECHANISMS, Described
from threatmodel.core.findings import Finding
from threatmodel.core.memory import collector_paused
from threatmodel.core.terms import SEVERITIES
from threatmodel.paths.analysis import Analysis
from threatmodel.paths.caveats import blind_spots
from threatmodel.paths.flow import members
from threatmodel.paths.gate_order import STRENGTH, Gate, is_open
from threatmodel.paths.search import Search
from threatmodel.render.result import Result
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    import pandas as pd

    from threatmodel.advice.mechanisms.stops import Stopped
    from threatmodel.traces.table import Traces


class Moved(NamedTuple):
    source: str
    sink: str
    before: Gate
    after: Gate


@dataclass(frozen=True)
class WhatIf:
    key: str
    about: Described
    cuts: tuple[Moved, ...] = ()
    """The pairs that it makes stronger than enforcing alone does, the most severe first."""
    cuts_today: tuple[Moved, ...] = ()
    """The same in today's modes."""
    opens: tuple[Moved, ...] = ()
    stops: "Stopped | None" = None
    """None without traces, or if it is not known which calls it would stop."""

    def to_json(self) -> dict[str, Any]:
        moves = {"cuts": self.cuts, "cuts_today": self.cuts_today, "opens": self.opens}
        return {
            "key": self.key,
            "name": self.about.name,
            "modelled_as": self.about.modelled_as,
            **{name: [each._asdict() for each in moved] for name, moved in moves.items()},
            "stops": self.stops and vars(self.stops),
            "study": asdict(self.about.measured),
        }


@dataclass(frozen=True, repr=False)
class Mechanisms(Result):
    what_ifs: tuple[WhatIf, ...]
    pairs: int
    calls: int | None
    warnings: tuple[Finding, ...]

    def __getitem__(self, key: str) -> WhatIf:
        return {each.key: each for each in self.what_ifs}[key]

    @cached_property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(
            {
                "mechanism": each.key,
                "cuts": len(each.cuts),
                "cuts_today": len(each.cuts_today),
                "opens": len(each.opens),
                "calls": each.stops and each.stops.calls,
            }
            for each in self.what_ifs
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "pairs": self.pairs,
            "calls": self.calls,
            "mechanisms": [each.to_json() for each in self.what_ifs],
            "study": {"credit": CREDIT, "limits": list(LIMITS)},
        }


@collector_paused()
def try_mechanisms(workspace: Workspace, traces: "Traces | None" = None) -> Mechanisms:
    analysis = Analysis(workspace)
    cutting, cutting_today = map(cutting_mechanisms, (analysis.enforced, analysis.today))
    stops, warnings = _from_traces(workspace, traces)

    def what_if(key: str, about: Described) -> WhatIf:
        if key == "auto_approve":
            opened = _moved(analysis.enforced, analysis.weakened_by("asks-approved").search)
            return WhatIf(key, about, opens=opened, stops=stops.get(key))
        if key not in cutting:
            return WhatIf(key, about, stops=stops.get(key))
        cuts = _moved(analysis.enforced, analysis.with_mechanism(cutting[key]))
        today = _moved(analysis.today, analysis.with_mechanism(cutting_today[key], today=True))
        return WhatIf(key, about, cuts, today, stops=stops.get(key))

    return Mechanisms(
        tuple(what_if(*each) for each in (MECHANISMS | {"flow_check": FLOW_CHECK}).items()),
        sum(bits[STRENGTH["deny"]].bit_count() for bits in analysis.enforced.reached.values()),
        None if traces is None else len(traces),
        (*warnings, *blind_spots(workspace.inventory)),
    )


def _moved(before: Search, after: Search) -> tuple[Moved, ...]:
    """The pairs whose gate differs, the most severe first."""
    moved = []
    for sink, reached in before.reached.items():
        differing = 0
        for old, new in zip(reached, after.reached[sink], strict=True):
            differing |= old ^ new
        for source in members(differing):
            gates = before.gate(source, sink), after.gate(source, sink)
            if not all(map(is_open, gates)):
                moved.append(Moved(before.graph.nodes[source].name, sink, *gates))
    sinks = before.graph.inventory.sinks
    moved.sort(key=lambda m: (-SEVERITIES.index(sinks[m.sink].severity), m.sink, m.source))
    return tuple(moved)


def _from_traces(
    workspace: Workspace, traces: "Traces | None"
) -> tuple[dict[str, "Stopped"], tuple[Finding, ...]]:
    if traces is None:
        return {}, workspace.warnings
    # These load polars, which an answer without traces should not wait for.
    from threatmodel.advice.mechanisms.stops import stopped_calls
    from threatmodel.replays.result import replay

    replayed = replay(traces, workspace.with_mode("enforce"))
    return stopped_calls(replayed), replayed.warnings
