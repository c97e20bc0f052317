"""The current workspace against one candidate, or against each of several."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from threatmodel.core.findings import Finding
from threatmodel.paths.model import Paths
from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.render.result import Result
from threatmodel.rules.diff.loosenings import Loosening, loosenings
from threatmodel.rules.diff.paths import PathChange, compare_paths
from threatmodel.workspace.candidates import Candidate
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    import pandas as pd

    from threatmodel.rules.diff.calls import CallChanges
    from threatmodel.traces.table import Traces


@dataclass(frozen=True, eq=False, repr=False)
class Diff(Result):
    candidate: str
    loosenings: tuple[Loosening, ...]
    recorded: "CallChanges | None"
    """None without traces."""
    paths: tuple[PathChange, ...] | None
    """None without an inventory."""
    warnings: tuple[Finding, ...] = ()

    @property
    def opened(self) -> tuple[PathChange, ...]:
        return tuple(change for change in self.paths or () if change.opened)

    @property
    def closed(self) -> tuple[PathChange, ...]:
        return tuple(change for change in self.paths or () if change.closed)

    @property
    def may_loosen(self) -> bool:
        """False only if it is proved that the candidate is nowhere looser."""
        return bool(self.loosenings or self.opened or self.summary()["loosened"])

    def summary(self) -> dict[str, Any]:
        """`changed`, `loosened` and `tightened` count recorded calls, of `calls` in all."""
        recorded = self.recorded
        loosened = recorded.count("loosened") if recorded else 0
        tightened = recorded.count("tightened") if recorded else 0
        return {
            "candidate": self.candidate,
            "calls": recorded.calls if recorded else 0,
            "changed": loosened + tightened,
            "loosened": loosened,
            "tightened": tightened,
        }

    def to_json(self) -> dict[str, Any]:
        paths = {
            "opened": [change.to_json() for change in self.opened],
            "closed": [change.to_json() for change in self.closed],
        }
        return {
            **self.summary(),
            "may_loosen": self.may_loosen,
            "loosenings": [each.to_json() for each in self.loosenings],
            **(self.recorded.to_json() if self.recorded else {}),
            "paths": None if self.paths is None else paths,
        }

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The recorded calls that change, counted by the rule responsible."""
        import pandas as pd

        rows = [
            (g.direction, g.cause, g.before.effect, g.after.effect, g.calls, g.sessions)
            for g in (self.recorded.groups if self.recorded else ())
        ]
        columns = ["direction", "cause", "before", "after", "calls", "sessions"]
        return pd.DataFrame(rows, columns=columns)


@dataclass(frozen=True, eq=False, repr=False)
class Diffs(Result):
    """Several candidates, each against the current workspace alone."""

    diffs: tuple[Diff, ...]
    warnings: tuple[Finding, ...] = ()

    def __iter__(self) -> Iterator[Diff]:
        return iter(self.diffs)

    def to_json(self) -> list[dict[str, Any]]:
        return [each.to_json() for each in self.diffs]

    @cached_property
    def table(self) -> "pd.DataFrame":
        """One row a candidate."""
        import pandas as pd

        return pd.DataFrame({**each.summary(), "may_loosen": each.may_loosen} for each in self)


def compare(
    current: Workspace, candidates: Sequence[Candidate], traces: "Traces | None" = None
) -> Diffs:
    changed = [current.with_candidate(candidate) for candidate in candidates]
    paths = _once_in_place(current) if current.inventory.agents else None
    diffs = []
    for candidate, workspace in zip(candidates, changed, strict=True):
        recorded, warnings = (
            _replayed(current, workspace, traces) if traces is not None else (None, ())
        )
        diffs.append(
            Diff(
                str(candidate.file or candidate.name),
                loosenings(current, workspace),
                recorded,
                None if paths is None else compare_paths(paths, _once_in_place(workspace)),
                (*workspace.warnings, *current.warnings, *warnings),
            )
        )
    return Diffs(tuple(diffs), tuple(warning for each in diffs for warning in each.warnings))


def _once_in_place(workspace: Workspace) -> Paths:
    """A harness's own rules have no dry_run, so a candidate's are in force when it is applied."""
    return find_paths(replace(workspace, base=None))


def _replayed(
    current: Workspace, changed: Workspace, traces: "Traces"
) -> tuple["CallChanges", tuple[Finding, ...]]:
    from threatmodel.replays.result import replay
    from threatmodel.rules.diff.calls import compare_replays

    before, after = replay(traces, current), replay(traces, changed)
    return compare_replays(before, after), after.warnings


def diff(workspace: Workspace, candidate: Candidate, traces: "Traces | None" = None) -> Diff:
    """What a candidate loosens and tightens: possible calls, recorded calls and paths."""
    return compare(workspace, [candidate], traces).diffs[0]
