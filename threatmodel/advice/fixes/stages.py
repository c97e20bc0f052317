"""The workspace after each change in turn, and what the changes cost in the recorded calls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from threatmodel.advice.candidate import Trials, as_candidate
from threatmodel.advice.fixes.changes import Change, as_edits
from threatmodel.advice.fixes.settings_changes import SettingsChange, documents_of
from threatmodel.core.findings import Finding
from threatmodel.core.memory import collector_paused
from threatmodel.workspace.candidates import candidate_of
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    from threatmodel.advice.price import Price
    from threatmodel.traces.table import Traces

Changes = Sequence[Change | SettingsChange]


def candidate_for(workspace: Workspace, changes: Changes) -> dict[str, Any]:
    documents = documents_of(workspace, [e for e in changes if isinstance(e, SettingsChange)])
    rules = as_candidate(as_edits(workspace, [e for e in changes if isinstance(e, Change)]))
    return rules | ({"documents": documents} if documents else {})


def applied(workspace: Workspace, changes: Changes) -> Workspace:
    candidate = candidate_for(workspace, changes)
    return workspace.with_candidate(candidate_of(candidate, "fixes")) if candidate else workspace


@dataclass(frozen=True)
class Stages:
    workspace: Workspace
    traces: "Traces | None"
    scope: str | None
    _made: dict[Changes, list[Workspace]] = field(default_factory=dict, init=False)

    def of(self, changes: Changes) -> list[Workspace]:
        """The workspace before the changes, and after each. Those to settings come first."""
        if (key := tuple(changes)) not in self._made:
            self._made[key] = list(self._in_turn(changes))
        return self._made[key]

    @collector_paused()
    def priced(self, changes: Changes) -> tuple[Sequence["Price | None"], tuple[Finding, ...]]:
        """What each adds to those before it. With no changes, the warnings about the traces."""
        if self.traces is None:
            return [None] * len(changes), ()
        # These load polars, which an answer without traces should not wait for.
        from threatmodel.advice.price import Pricing
        from threatmodel.replays.result import replay

        if not changes:
            return (), replay(self.traces, self.workspace).warnings
        pricing = Pricing(self.traces, self.workspace)
        totals = [pricing.price(e.with_mode("enforce", self.scope)) for e in self.of(changes)]
        return [after - before for before, after in pairwise(totals)], ()

    def _in_turn(self, changes: Changes) -> Iterator[Workspace]:
        settings = [each for each in changes if isinstance(each, SettingsChange)]
        rules = [each for each in changes if isinstance(each, Change)]
        for count in range(len(settings) + 1):
            yield (stage := applied(self.workspace, settings[:count]))
        trials = Trials(stage, "fixes")
        for count in range(1, len(rules) + 1):
            yield trials.edited(as_edits(self.workspace, rules[:count]))
