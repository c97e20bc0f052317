"""What a stranger's text could cause: one `Path` for each source and each sink that it reaches."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from threatmodel.core.findings import Finding
from threatmodel.core.terms import SEVERITIES, Severity, Tier
from threatmodel.core.words import listed
from threatmodel.paths.assumptions import Assumption
from threatmodel.paths.columns import Columns, Listed, Mask
from threatmodel.paths.gate_order import GATES, STRENGTH, Gate, is_open, meets
from threatmodel.paths.seen import NO_TRACES, RecordedUse, Seen
from threatmodel.paths.steps import Step
from threatmodel.policy.languages.native import Confinement
from threatmodel.render.result import Result
from threatmodel.workspace.departments.model import Sink, Source
from threatmodel.workspace.departments.unbound import is_stand_in, spoken
from threatmodel.workspace.settings import Control, Sandbox

if TYPE_CHECKING:
    import pandas as pd


Oddity = Literal["answer", "stand-in", "fault", "commands"]


class _Deferring:
    """Lets a path leave fields unset. Few of a large company's paths are ever looked at closely."""

    __slots__ = ("_details",)
    _details: Any

    def may_have(self, oddity: Oddity) -> bool:
        """False if no path of the workspace has it, which saves working out this one's steps."""
        details = getattr(self, "_details", None)
        return details is None or oddity in details.oddities

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in _DEFERRED:
                raise AttributeError(f"A path has no '{name}'.", name=name, obj=self)
            return getattr(self._details, name)(self)


_DEFERRED = frozenset(
    (
        "steps",
        "weaker_if",
        "named_destinations",
        "can_leave",
        "named_commands",
        "awaits_arguments",
        "gate_now",
    )
)


@dataclass(frozen=True, slots=True)
class Path(_Deferring):
    """A source and a sink, which are as weak as the weakest way from one to the other."""

    start: Source
    end: Sink
    gate: Gate
    """With the scopes in question enforced."""
    gate_now: Gate
    """In today's modes."""
    steps: tuple[Step, ...]
    """The weakest way, and the shortest among those."""
    weaker_if: tuple[tuple[Assumption, Gate], ...] = ()
    """For an ask or a deny: each assumption that weakens it, with what is then left."""
    named_destinations: tuple[str, ...] = ()
    """`gate` holds only while none of these is the stranger's."""
    can_leave: tuple[str, ...] = ()
    """The sensitive sources that can leave through this sink, if it sends data out."""
    named_commands: tuple[str, ...] = ()
    """`gate` holds only while none of these runs anything of the stranger's."""
    awaits_arguments: bool = False
    """Whether it is below its tier only until the engine is known to get the arguments."""
    seen: Seen = field(default=Seen(), compare=False)

    @classmethod
    def deferring(cls, start: Source, end: Sink, gate: Gate, seen: Seen, details: object) -> Self:
        """Each other field is worked out when it is read, by that method of `details`."""
        path, put = object.__new__(cls), object.__setattr__
        put(path, "start", start)
        put(path, "end", end)
        put(path, "gate", gate)
        put(path, "seen", seen)
        put(path, "_details", details)
        return path

    def by_way_of(self, steps: tuple[Step, ...], gate: Gate, seen: Seen) -> Self:
        """The same pair, with another of its ways. Only for a path that is `deferring`."""
        path = self.deferring(self.start, self.end, gate, seen, self._details)
        object.__setattr__(path, "steps", steps)
        return path

    @property
    def source(self) -> str:
        return self.start.name

    @property
    def sink(self) -> str:
        return self.end.name

    @property
    def outcome(self) -> str:
        return self.end.outcome

    @property
    def severity(self) -> Severity:
        return self.end.severity

    @property
    def tier(self) -> Tier:
        return self.end.tier

    @property
    def meets_tier(self) -> bool:
        return meets(self.gate, self.tier)

    @property
    def would_not_survive(self) -> tuple[Assumption, ...]:
        return tuple(name for name, _ in self.weaker_if)

    @property
    def tier_fails_if(self) -> tuple[Assumption, ...]:
        """The assumptions that leave a weaker gate than the tier requires."""
        return tuple(name for name, gate in self.weaker_if if not meets(gate, self.tier))

    @property
    def calls(self) -> tuple[Step, ...]:
        return tuple(step for step in self.steps if step.tool)

    @property
    def has_no_call(self) -> bool:
        return self.may_have("answer") and not self.calls

    @property
    def has_stand_in(self) -> bool:
        """Whether one of its calls is of a tool that nobody has named yet."""
        return self.may_have("stand-in") and any(is_stand_in(each.tool) for each in self.calls)

    @property
    def agents(self) -> tuple[str, ...]:
        return tuple({step.agent: None for step in self.steps if step.agent})

    @property
    def deciding_step(self) -> Step | None:
        """The call that gives the path its gate: the first to stop it, or else the last."""
        calls = self.calls
        if self.gate in ("deny", "unknown"):
            return next(step for step in calls if step.gate == self.gate)
        return calls[-1] if calls else None

    @property
    def fails_closed(self) -> bool:
        """Whether the path shown is blocked by a fault in the policy, and not by a rule."""
        step = self.deciding_step if self.gate == "deny" and self.may_have("fault") else None
        return bool(step and step.ruling and step.ruling.fail_closed)

    @property
    def id(self) -> str:
        """Stays the same for as long as the source and the sink keep their names."""
        ends = f"{self.source!a} {self.sink!a}"
        return f"pair:{hashlib.sha256(ends.encode()).hexdigest()[:12]}"

    @property
    def sentence(self) -> str:
        """Who writes where, what comes of it, and what stands in the way."""
        verb = "can" if is_open(self.gate) else "could"
        return (
            f"{self.outcome.rstrip('. ')}: a {self.start.written_by}'s text in {self.source} "
            f"{verb} cause this through {listed(map(spoken, self.agents), 4)}, {_obstacle(self)}."
        )

    def rank(self) -> tuple[bool, bool, int, int, tuple[int, ...], str, str]:
        """Sorts the worst first: below its tier, then open, then by the harm, and then by use."""
        return *urgency(self.end, self.gate), self.seen.rank(), self.sink, self.source

    def to_json(self, *fields: str) -> dict[str, Any]:
        """The one JSON form of a pair: these of its fields, or else all of them and its steps."""
        values = ((name, getattr(self, name)) for name in fields or PAIR_FIELDS)
        data = {name: list(value) if name in _LISTS else value for name, value in values}
        return data if fields else data | {"steps": [step.to_json() for step in self.steps]}


def urgency(sink: Sink, gate: Gate) -> tuple[bool, bool, int, int]:
    """The part of a path's rank that its source has no bearing on."""
    met = meets(gate, sink.tier)
    return met, met or not is_open(gate), -SEVERITIES.index(sink.severity), STRENGTH[gate]


def _obstacle(path: Path) -> str:
    if path.gate == "open":
        rulings = [step.ruling for step in path.steps if step.ruling]
        if rewritten := [each.after_rewriting for each in rulings if each.after_rewriting]:
            return f"once an agent is made to switch its rules off in {rewritten[0]}"
        if any(each.gate == "ask" for each in rulings):
            return "and the only ask is on a step that looks honest"
        return "and nobody is asked"
    if path.gate == "unknown":
        return "and nothing is known to stop it"
    if path.gate == "ask":
        asked = f"but {path.end.approver or 'someone'} is asked first"
        return asked if path.meets_tier else f"{asked}, though it should never be possible"
    return "but it is blocked" + (", though only by a fault in the policy" * path.fails_closed)


_COLUMNS = (
    *("source", "sink", "outcome", "severity", "tier"),
    *("gate", "gate_now", "meets_tier", "sentence"),
)
_LISTS = ("would_not_survive", "named_destinations", "named_commands", "can_leave")
PAIR_FIELDS = ("id", *_COLUMNS, *_LISTS)
"""All of a pair's JSON form but its steps."""


@dataclass(frozen=True)
class Controlled:
    """Agents that are behind the same kind of control, in the same kind of sandbox."""

    agents: tuple[str, ...]
    control: Control
    sandbox: Sandbox | None
    sees_arguments: bool | None
    """None where nothing confirms it."""


@dataclass(frozen=True)
class Harnessed:
    """Agents that are under one harness's own rules, in the same mode and sandbox."""

    agents: tuple[str, ...]
    harness: str
    mode: str | None
    """None is the mode that its settings give."""
    sandbox: Confinement | None
    unchosen_mode: str | None = None
    """A looser mode that sessions may start in, as the settings name none."""


@dataclass(frozen=True, repr=False)
class Paths(Result):
    pairs: Sequence[Path]
    """The worst first."""
    crossing: Callable[[str, Columns], Mask] = field(compare=False)
    """For a scope and some pairs, whether any way from each source to its sink touches it."""
    scope: str | None = None
    """The one scope that `gate` takes as switched to enforce. None means all."""
    assumed: tuple[Assumption, ...] = ()
    """What was assumed to go wrong."""
    assumptions: tuple[str, ...] = ()
    """All that the result takes for granted, in sentences."""
    controls: tuple[Controlled, ...] = ()
    """Where the engine's rules are applied. Empty if every agent has only its harness's own."""
    find_ladder: Callable[[], tuple[Finding, ...]] = field(default=tuple, compare=False)
    warnings: tuple[Finding, ...] = ()
    candidates: tuple[str, ...] = ()
    """The candidates that were applied to the workspace."""
    harnesses: tuple[Harnessed, ...] = ()
    use: RecordedUse = field(default=NO_TRACES, compare=False)
    """What the order of equally severe paths rests on."""
    find_walked: Callable[[], Mapping[tuple[str, str], int] | None] = field(
        default=dict, compare=False
    )
    """For a picture: the recorded flows from each source to each sink, or None if not counted."""

    def __iter__(self) -> Iterator[Path]:
        return iter(self.pairs)

    def __len__(self) -> int:
        return len(self.pairs)

    @property
    def ladder(self) -> tuple[Finding, ...]:
        """The confirm and never sinks that the rules guard less than their tier requires."""
        return self.find_ladder()

    def pair(self, source: str, sink: str) -> Path | None:
        """The path between two qualified names, if there is one."""
        columns = self.columns
        ends = columns.source_numbers.get(source, -1), columns.sink_numbers.get(sink, -1)
        return None if (row := columns.rows_of(*ends)) < 0 else self.pairs[row]

    def walked(self, path: Path) -> int:
        return (self.find_walked() or {}).get((path.source, path.sink), 0)

    @cached_property
    def columns(self) -> Columns:
        return self.pairs.columns if isinstance(self.pairs, Listed) else Columns.of(self.pairs)

    @cached_property
    def below_tier(self) -> Sequence[Path]:
        return self.only(~self.columns.meets_tier).pairs

    @cached_property
    def kinds(self) -> list[Path]:
        """The first pair of each sink and gate, for a question on which no source bears."""
        return [self.pairs[rows[0]] for rows in self.columns.kinds()]

    def with_only_critical_warnings(self) -> Self:
        """For a picture beside the warnings, which need repeat only what voids it."""
        return replace(self, warnings=tuple(w for w in self.warnings if w.severity == "critical"))

    def touching(self, scope: str) -> Self:
        """The pairs with any path, not only the weakest, that starts, passes or ends in `scope`."""
        return self.only(self.touches(scope))

    def touches(self, scope: str) -> Mask:
        return self.crossing(scope, self.columns)

    def only(self, wanted: Mask) -> Self:
        """`wanted` has an entry for each pair."""
        rows, pairs = np.flatnonzero(wanted), self.pairs
        if isinstance(pairs, Listed):
            return replace(self, pairs=pairs.only(rows))
        return replace(self, pairs=Listed(self.columns.only(rows), lambda at: pairs[rows.data[at]]))

    def save(
        self, file: str | PathLike[str], focus: str | None = None, *, overwrite: bool = False
    ) -> None:
        """Write the picture: as a page that works offline (.html), or for slides (.svg).

        It opens on `focus`, a department or a sink, or else on the department that is the scope.
        """
        self._beside("picture.files").save_picture(self, file, focus, overwrite)

    def summary(self) -> dict[str, int]:
        columns = self.columns
        return {
            "pairs": len(self.pairs),
            **{gate: int((columns.gate == STRENGTH[gate]).sum()) for gate in GATES},
            "below_tier": int((~columns.meets_tier).sum()),
            "open_now": int(columns.is_open_now.sum()),
        }

    @cached_property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        rows = [[getattr(path, name) for name in _COLUMNS] for path in self.pairs]
        return pd.DataFrame(rows, columns=list(_COLUMNS))

    def to_json(self) -> list[dict[str, Any]]:
        return [path.to_json() for path in self.pairs]
