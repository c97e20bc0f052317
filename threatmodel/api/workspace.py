"""The object that a notebook starts from. Each question imports what it needs when it is asked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

from threatmodel.api.shown import Shown
from threatmodel.core.errors import InputError
from threatmodel.core.findings import Finding
from threatmodel.core.terms import Mode
from threatmodel.policy.documents import Policy
from threatmodel.views.blocks import Block
from threatmodel.views.workspace import describe
from threatmodel.workspace.candidates import Candidate, NewPolicy, candidate_of, read_candidate
from threatmodel.workspace.load import load_workspace
from threatmodel.workspace.model import Workspace as Model

if TYPE_CHECKING:
    from threatmodel.api.inventory import Inventories
    from threatmodel.api.paths import Paths
    from threatmodel.api.replay import Replay
    from threatmodel.traces.table import Traces

File = str | PathLike[str]
Change = File | Mapping[str, Any] | Policy | Candidate
"""A candidate's file, its content as a dict, or a policy document."""


@dataclass(frozen=True, eq=False, repr=False)
class Workspace(Shown):
    """A workspace as it was when loaded. Load it again to see what has been edited since."""

    model: Model
    _own_traces: Callable[[], "Traces"]

    @property
    def warnings(self) -> tuple[Finding, ...]:
        return self.model.warnings

    def with_candidate(
        self, change: Change, replaces: str | None = None, add: bool = False
    ) -> Self:
        """This workspace as it would be after a change. No file is touched."""
        return replace(self, model=self.model.with_candidate(as_candidate(change, replaces, add)))

    def with_mode(self, mode: Mode, scope: str | None = None) -> Self:
        """This workspace with every scope, or only the named one, in another mode."""
        return replace(self, model=self.model.with_mode(mode, scope))

    def inventory(self) -> "Inventories":
        """What the agents read, which tools mark a session, and what the agents can change."""
        from threatmodel.api.inventory import inventory

        return inventory(self.model)

    def replay(
        self, traces: "Traces | File | None" = None, *, recorded_provenance: bool = False
    ) -> "Replay":
        """Which recorded calls the rules ask about or deny. By default, those in traces/."""
        from threatmodel.api.replay import replay

        return replay(self._traces(traces), self.model, recorded_provenance=recorded_provenance)

    def paths(self, scope: str | None = None) -> "Paths":
        """The worst that a stranger's text can cause with `scope`, or every scope, enforced."""
        from threatmodel.api.paths import paths

        return paths(self.model, scope)

    def _traces(self, given: "Traces | File | None") -> "Traces":
        from threatmodel.traces.read import read_traces
        from threatmodel.traces.table import Traces

        if given is None:
            return self._own_traces()
        return given if isinstance(given, Traces) else read_traces(given)

    def _describe(self) -> list[Block]:
        return describe(self.model)


def load(folder: File = ".") -> Workspace:
    """Read a workspace. Its traces are read when they are first needed, and only once."""
    model = load_workspace(folder)
    return Workspace(model, cache(lambda: own_traces(model)))


def own_traces(model: Model) -> "Traces":
    from threatmodel.traces.read import read_traces

    if model.trace_folder is None or not model.trace_folder.exists():
        raise InputError(
            "No traces: name a file or folder, or put some in the workspace's traces/."
        )
    return read_traces(model.trace_folder)


def as_candidate(change: Change, replaces: str | None = None, add: bool = False) -> Candidate:
    if isinstance(change, Policy):
        return NewPolicy(change, replaces, add)
    if isinstance(change, Mapping):
        return candidate_of(change)
    return change if isinstance(change, Candidate) else read_candidate(change, replaces, add)
