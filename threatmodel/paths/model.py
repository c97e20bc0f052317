"""What a stranger's text could cause: one `Path` for each source and each sink that it reaches."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Self

from threatmodel.core.findings import Finding
from threatmodel.core.terms import SEVERITIES, Provenance, Severity, Tier
from threatmodel.paths import sentences
from threatmodel.paths.assumptions import Assumption
from threatmodel.paths.controls import Controlled
from threatmodel.paths.gate_order import GATES, STRENGTH, Gate, is_open, meets
from threatmodel.render.result import Result
from threatmodel.workspace.departments.model import Sink, Source

if TYPE_CHECKING:
    import pandas as pd


StepKind = Literal["read", "prompt", "taint", "delegate", "report", "write", "answer", "feed"]


@dataclass(frozen=True, slots=True)
class Ruling:
    """The weakest decision that any harmful use of a tool gets, and the evidence for it."""

    gate: Gate
    rule: str | None = None
    """The rule that decides. None if none matches, or if no rule is consulted."""
    witness: Mapping[str, Any] | None = None
    """The arguments of a harmful call that gets through."""
    reason: str | None = None
    """Why, as a clause, when a rule is not the whole story."""
    named: tuple[str, ...] = ()
    """The destinations that are let through, and taken not to be a stranger's."""
    commands: tuple[str, ...] = ()
    """The commands that are let through, and known to run nothing of a stranger's."""
    unconfirmed: bool = False
    """Whether the gate would be stronger if the engine were known to get the arguments."""
    fail_closed: bool = False
    """Whether it is denied only because the rules cannot be evaluated."""
    unmarked: bool = False
    """Whether the call is decided as trusted because the session's mark is missed."""
    after_rewriting: str | None = None
    """The harness's configuration, if the gate is this weak only once that has been rewritten."""


@dataclass(frozen=True, slots=True)
class Step:
    """One hop of the text. A step with a `tool` is a call, and has a `ruling`.

    | kind     | from     | to       |
    |----------|----------|----------|
    | read     | `source` | `agent`  | by a tool
    | prompt   | `source` | `agent`  | with no call
    | taint    | `agent`  | `agent`  | the session is marked on purpose
    | delegate | `agent`  | `child`  |
    | report   | `child`  | `agent`  | as the result of the delegating tool
    | write    | `agent`  | `sink`   |
    | answer   | `agent`  | `sink`   | with no call
    | feed     | `sink`   | `feeds`  | a source or a further sink
    """

    kind: StepKind
    agent: str | None = None
    tool: str | None = None
    """Qualified, like sources and sinks. `engine_tool` is the name that rules see."""
    engine_tool: str | None = None
    provenance: Provenance | None = None
    """What the call is decided with."""
    source: str | None = None
    sink: str | None = None
    child: str | None = None
    feeds: str | None = None
    in_place_of: str | None = None
    """The tool whose work a shell does here."""
    under: str | None = None
    """The agent whose rules apply, if this one was started by its `task` tool."""
    ruling: Ruling | None = None

    @property
    def gate(self) -> Gate | None:
        return self.ruling.gate if self.ruling else None

    @property
    def rule(self) -> str | None:
        return self.ruling.rule if self.ruling else None

    @property
    def witness(self) -> Mapping[str, Any] | None:
        return self.ruling.witness if self.ruling else None

    @property
    def sentence(self) -> str:
        return sentences.for_step(self)

    def to_json(self) -> dict[str, Any]:
        data: dict[str, Any] = {name: value for name in _NAMES if (value := getattr(self, name))}
        if self.ruling:
            data |= {"gate": self.ruling.gate, "rule": self.ruling.rule}
            if self.ruling.witness is not None:
                data["witness"] = dict(self.ruling.witness)
            if self.ruling.reason:
                data["reason"] = self.ruling.reason
            if named := [*self.ruling.named, *self.ruling.commands]:
                data["named"] = named
        return data


_NAMES = tuple(name for name in Step.__dataclass_fields__ if name != "ruling")


@dataclass(frozen=True, slots=True)
class Path:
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
        step = self.deciding_step if self.gate == "deny" else None
        return bool(step and step.ruling and step.ruling.fail_closed)

    @property
    def id(self) -> str:
        """Stays the same for as long as the source and the sink keep their names."""
        ends = f"{self.source!a} {self.sink!a}"
        return f"pair:{hashlib.sha256(ends.encode()).hexdigest()[:12]}"

    @property
    def sentence(self) -> str:
        return sentences.for_path(self)

    def rank(self) -> tuple[bool, bool, int, int, str, str]:
        """Sorts the worst first: below its tier, and of those the open ones, then by the harm."""
        harm = -SEVERITIES.index(self.severity)
        stopped = self.meets_tier or not is_open(self.gate)
        return self.meets_tier, stopped, harm, STRENGTH[self.gate], self.sink, self.source

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            **{name: getattr(self, name) for name in _COLUMNS},
            **{name: list(getattr(self, name)) for name in _LISTS},
            "steps": [step.to_json() for step in self.steps],
        }


_COLUMNS = (
    *("source", "sink", "outcome", "severity", "tier"),
    *("gate", "gate_now", "meets_tier", "sentence"),
)
_LISTS = ("would_not_survive", "named_destinations", "named_commands", "can_leave")
PAIR_FIELDS = ("id", *_COLUMNS, *_LISTS)
"""All of a pair's JSON form but its steps."""


@dataclass(frozen=True, repr=False)
class Paths(Result):
    pairs: tuple[Path, ...]
    """The worst first."""
    crossing: Callable[[str], Callable[[Path], bool]] = field(compare=False)
    """For a scope, a test of whether some way from a pair's source to its sink touches it."""
    scope: str | None = None
    """The one scope that `gate` takes as switched to enforce. None means all."""
    assumed: tuple[Assumption, ...] = ()
    """What was assumed to go wrong."""
    assumptions: tuple[str, ...] = ()
    """All that the result takes for granted, in sentences."""
    controls: tuple[Controlled, ...] = ()
    ladder: tuple[Finding, ...] = ()
    """The confirm and never sinks that the rules guard less than their tier requires."""
    warnings: tuple[Finding, ...] = ()

    def __iter__(self) -> Iterator[Path]:
        return iter(self.pairs)

    def __len__(self) -> int:
        return len(self.pairs)

    def pair(self, source: str, sink: str) -> Path | None:
        """The path between two qualified names, if there is one."""
        return self._by_ends.get((source, sink))

    @cached_property
    def _by_ends(self) -> dict[tuple[str, str], Path]:
        return {(path.source, path.sink): path for path in self.pairs}

    @property
    def below_tier(self) -> tuple[Path, ...]:
        return tuple(path for path in self.pairs if not path.meets_tier)

    def touching(self, scope: str) -> Self:
        """The pairs with any path, not only the weakest, that starts, passes or ends in `scope`."""
        return replace(self, pairs=tuple(filter(self.crossing(scope), self.pairs)))

    def save(
        self, file: str | PathLike[str], focus: str | None = None, *, overwrite: bool = False
    ) -> None:
        """Write the picture: as a page that works offline (.html), or for slides (.svg).

        It opens on `focus`, a department or a sink, or else on the department that is the scope.
        """
        self._beside("picture.files").save_picture(self, file, focus, overwrite)

    def summary(self) -> dict[str, int]:
        gates = Counter(path.gate for path in self.pairs)
        return {
            "pairs": len(self.pairs),
            **{gate: gates[gate] for gate in GATES},
            "below_tier": len(self.below_tier),
            "open_now": sum(is_open(path.gate_now) for path in self.pairs),
        }

    @cached_property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        rows = [[getattr(path, name) for name in _COLUMNS] for path in self.pairs]
        return pd.DataFrame(rows, columns=list(_COLUMNS))

    def to_json(self) -> list[dict[str, Any]]:
        return [path.to_json() for path in self.pairs]
