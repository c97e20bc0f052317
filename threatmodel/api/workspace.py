"""The object that a notebook starts from. Each question imports what it needs when it is asked."""

import datetime
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

from threatmodel.core.errors import InputError
from threatmodel.core.findings import Finding
from threatmodel.core.terms import Mode, Origin, Provenance
from threatmodel.policy.documents import Policy
from threatmodel.render.blocks import Block
from threatmodel.render.result import Shown
from threatmodel.workspace.candidates import Candidate, NewPolicy, candidate_of, read_candidate
from threatmodel.workspace.load import load_workspace
from threatmodel.workspace.model import Workspace as Model
from threatmodel.workspace.view import describe

if TYPE_CHECKING:
    from threatmodel.advice.fixes.fewest_changes import Fixes
    from threatmodel.advice.mechanisms.what_ifs import Mechanisms
    from threatmodel.advice.suggest.suggestion import Suggestion
    from threatmodel.inventory.draft.build import Draft
    from threatmodel.inventory.draft.inputs import ToolLists
    from threatmodel.inventory.three_lists import Inventories
    from threatmodel.paths.model import Paths
    from threatmodel.replays.egress.refused_hosts import Egress
    from threatmodel.replays.explain.call import Explanation
    from threatmodel.replays.overview.result import Given, Traces
    from threatmodel.replays.result import Replay
    from threatmodel.rules.diff.compare import Diff, Diffs
    from threatmodel.rules.expectations.outcomes import TestRun
    from threatmodel.rules.export.engine import Export
    from threatmodel.rules.lint.all_checks import Lint
    from threatmodel.traces import table
    from threatmodel.verdict.check import Check
    from threatmodel.widgets.explorer import Explorer
    from threatmodel.widgets.form import Form
    from threatmodel.widgets.simulator import Simulator
    from threatmodel.widgets.upload import Uploader

File = str | PathLike[str]
Change = File | Mapping[str, Any] | Policy | Candidate
"""A candidate's file, its content as a dict, or a policy document."""


@dataclass(frozen=True, eq=False, repr=False)
class Workspace(Shown):
    """A workspace as it was when loaded. Load it again to see what has been edited since.

    Wherever `traces` is left out, those in the workspace's traces/ folder are meant.
    """

    model: Model
    _own_traces: Callable[[], "table.Traces"]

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
        from threatmodel.inventory.three_lists import take_inventory

        return take_inventory(self.model)

    def traces(self, traces: "Given | None" = None) -> "Traces":
        """What was read. Its `select` narrows it to an agent or a period."""
        from threatmodel.replays.overview import result as api

        return api.traces(self._own_traces() if traces is None else traces, self.model)

    def replay(self, traces: "Given | None" = None, **options: Any) -> "Replay":
        """Which recorded calls the rules ask about or deny. The options are `tm.replay`'s."""
        from threatmodel.api.replay import replay

        return replay(self._own_traces() if traces is None else traces, self.model, **options)

    def paths(self, scope: str | None = None, assume: Iterable[str] = ()) -> "Paths":
        """The worst that a stranger's text can cause with `scope`, or every scope, enforced."""
        from threatmodel.paths.worst_outcomes import find_paths

        return find_paths(self.model, scope, assume)

    def check(
        self,
        traces: "Given | None" = None,
        *,
        scope: str | None = None,
        date: datetime.date | str | None = None,
        earlier: File | None = None,
    ) -> "Check":
        """May `scope`, or else every scope, be enforced? `earlier` is a check saved as .json."""
        from threatmodel.verdict.check import check

        return check(self.model, self._traces_if_any(traces), scope, date, earlier)

    def report(
        self, file: File, traces: "Given | None" = None, *, overwrite: bool = False, **options: Any
    ) -> "Check":
        """Save a check, with the same options, as .html, .md, .sarif, .xlsx or .otm.json."""
        result = self.check(traces, **options)
        result.save(file, overwrite=overwrite)
        return result

    def fixes(self, traces: "Given | None" = None, scope: str | None = None) -> "Fixes":
        """The fewest changes that bring every path up to its tier, priced in asks."""
        from threatmodel.advice.fixes.fewest_changes import find_fixes

        return find_fixes(self.model, self._traces_if_any(traces), scope)

    def mechanisms(self, traces: "Given | None" = None) -> "Mechanisms":
        """What each of ten harness mechanisms would cut, and what it would stop."""
        from threatmodel.advice.mechanisms.what_ifs import try_mechanisms

        return try_mechanisms(self.model, self._traces_if_any(traces))

    def egress(self, traces: "Given | None" = None, allow: Iterable[str] | None = None) -> "Egress":
        """The recorded hosts that `allow`, or else each agent's allowlist, would refuse."""
        from threatmodel.replays.egress.refused_hosts import egress

        return egress(self.model, self._traces(traces), allow)

    def diff(
        self,
        change: Change,
        traces: "Given | None" = None,
        replaces: str | None = None,
        add: bool = False,
    ) -> "Diff":
        """What a change loosens and tightens: possible calls, recorded calls and paths."""
        from threatmodel.rules.diff.compare import diff

        return diff(self.model, as_candidate(change, replaces, add), self._traces_if_any(traces))

    def compare(self, changes: Iterable[Change], traces: "Given | None" = None) -> "Diffs":
        """Several changes side by side."""
        from threatmodel.rules.diff.compare import compare

        return compare(self.model, list(map(as_candidate, changes)), self._traces_if_any(traces))

    def explain(
        self,
        tool: str,
        args: Mapping[str, Any] | None = None,
        *,
        agent: str | None = None,
        provenance: Provenance = "trusted",
        origin: Origin = "workstation",
    ) -> "Explanation":
        """Why the rules decide a call as they do."""
        from threatmodel.replays.explain.call import explain

        return explain(self.model, tool, args, agent=agent, provenance=provenance, origin=origin)

    def lint(self, traces: "Given | None" = None, *, strict: bool = False) -> "Lint":
        """Mistakes in the rules. Only if `traces` is given, also the rules never hit."""
        from threatmodel.rules.lint.all_checks import lint

        return lint(self.model, None if traces is None else self._traces(traces), strict=strict)

    def test(self, *files: File, mutate: bool = False) -> "TestRun":
        """Check the expected decisions and gates in these files, or else in tests/."""
        from threatmodel.rules.expectations.outcomes import run_tests

        return run_tests(self.model, *files, mutate=mutate)

    def suggest(self, traces: "Given | None" = None, budget: float = 0.1) -> "Suggestion":
        """A candidate that closes the paths and interrupts at most `budget` of honest sessions."""
        from threatmodel.advice.suggest.suggestion import suggest

        return suggest(self.model, self._traces(traces), budget)

    def draft(
        self,
        department: str | None = None,
        traces: "Given | None" = None,
        mcp: "ToolLists" = (),
        **options: Any,
    ) -> "Draft":
        """A department's entries for whatever the traces and the servers show and it lacks."""
        from threatmodel.inventory.draft.inputs import draft

        return draft(self.model, department, traces, mcp, **options)

    def export(self) -> "Export":
        """The documents and settings to give the engine."""
        from threatmodel.rules.export.engine import export

        return export(self.model)

    def explorer(self, scope: str | None = None) -> "Explorer":
        """A widget: the picture, over a table of the paths through whatever is clicked."""
        from threatmodel.api.widgets import explorer

        return explorer(self, scope)

    def simulator(self, traces: "Given | None" = None) -> "Simulator":
        """A widget: edit rules, marks and modes, and see the asks and the paths change."""
        from threatmodel.api.widgets import simulator

        return simulator(self, traces)

    def form(self, department: str | None = None) -> "Form":
        """A widget that edits and saves the departments' files."""
        from threatmodel.api.widgets import form

        return form(self, department)

    def uploader(self) -> "Uploader":
        """A widget that takes workbooks and traces into the workspace's folder."""
        from threatmodel.api.widgets import uploader

        return uploader(self)

    def _traces(self, given: "Given | None") -> "table.Traces":
        return self.traces(given).model

    def _traces_if_any(self, given: "Given | None") -> "table.Traces | None":
        return self._traces(given) if given is not None or self.model.has_traces else None

    def blocks(self) -> list[Block]:
        return describe(self.model)


def load(folder: File = ".", *, lenient: bool = False) -> Workspace:
    """Read a workspace. Its traces are read when they are first needed, and only once.

    With `lenient`, a broken department does not stop the others, and each result says that it is
    missing. That is for a room of people who are all editing at once.
    """
    model = load_workspace(folder, lenient=lenient)
    return Workspace(model, cache(lambda: own_traces(model)))


def own_traces(model: Model) -> "table.Traces":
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
