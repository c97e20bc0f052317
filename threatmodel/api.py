"""The Python interface, which the commands use too.

Each function imports its question only when it is called, so that small commands start quickly.
"""

import datetime
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from threatmodel.core.errors import InputError as InputError
from threatmodel.core.errors import did_you_mean
from threatmodel.core.findings import Finding
from threatmodel.core.terms import Mode, Origin, Provenance
from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.lookup import read_policy as read_policy
from threatmodel.render.blocks import Block
from threatmodel.render.result import Shown
from threatmodel.render.result import excerpt as excerpt
from threatmodel.workspace.candidates import (
    Candidate,
    NewPolicy,
    candidate_of,
    read_candidate,
    together,
)
from threatmodel.workspace.candidates import read_candidates as read_candidates
from threatmodel.workspace.folder import is_workspace as is_workspace
from threatmodel.workspace.folder import organization_file
from threatmodel.workspace.load import load_workspace, standalone
from threatmodel.workspace.model import Workspace as Model
from threatmodel.workspace.view import describe

if TYPE_CHECKING:
    from threatmodel.advice.fixes.fewest_changes import Fixes
    from threatmodel.advice.mechanisms.what_ifs import Mechanisms
    from threatmodel.advice.settings.suggestion import SuggestedSettings
    from threatmodel.advice.suggest.suggestion import Suggestion
    from threatmodel.canary.result import Canary
    from threatmodel.flows.result import Flows
    from threatmodel.inventory.draft.build import Draft
    from threatmodel.inventory.draft.inputs import ToolLists
    from threatmodel.inventory.draft.project.create import FromProject
    from threatmodel.inventory.three_lists import Inventories
    from threatmodel.paths.ladder_result import Ladder
    from threatmodel.paths.model import Paths
    from threatmodel.replays.cluster import Scheduler
    from threatmodel.replays.disagreements.comparison import Comparison
    from threatmodel.replays.egress.refused_hosts import Egress
    from threatmodel.replays.explain.call import Explanation
    from threatmodel.replays.explain.session import Timeline
    from threatmodel.replays.overview.result import Given, Traces
    from threatmodel.replays.result import Replay
    from threatmodel.replays.selection import When
    from threatmodel.rules.diff.compare import Diff, Diffs
    from threatmodel.rules.expectations.outcomes import TestRun
    from threatmodel.rules.export.engine import Export
    from threatmodel.rules.export.native import NativeExport
    from threatmodel.rules.lint.all_checks import Lint
    from threatmodel.runtimes.matrix import Runtimes
    from threatmodel.traces import table
    from threatmodel.traces.read import TraceSource
    from threatmodel.verdict.check import Check
    from threatmodel.widgets.app import App
    from threatmodel.widgets.bench.state import Bench
    from threatmodel.widgets.explorer import Explorer
    from threatmodel.widgets.form import Form
    from threatmodel.widgets.simulator import Simulator
    from threatmodel.widgets.upload import Uploader
    from threatmodel.workspace.departments.department_file import DepartmentFile
    from threatmodel.workspace.receipts import HarnessName

File = str | PathLike[str]
Change = File | Mapping[str, Any] | Policy | Candidate
"""A candidate's file, its content as a dict, or a policy document."""


@dataclass(frozen=True, eq=False, repr=False)
class Workspace(Shown):
    """A workspace as it was when loaded. Load it again to see what has been edited since.

    Wherever `traces` is left out, those in the workspace's traces/ folder are meant.
    """

    model: Model
    _own_traces: Callable[["Scheduler | None"], "table.Traces"]
    _uses_own_traces: bool = True
    _candidates: tuple[Candidate, ...] = ()

    @property
    def has_traces(self) -> bool:
        return self._uses_own_traces and self.model.has_traces

    @property
    def warnings(self) -> tuple[Finding, ...]:
        return self.model.warnings

    def with_candidate(
        self, change: Change, replaces: str | None = None, add: bool = False
    ) -> Self:
        """This workspace as it would be after a change. No file is touched."""
        return self.with_candidates([_candidate(change, replaces, add)])

    def with_candidates(self, changes: Iterable[Change]) -> Self:
        """This workspace after several changes, applied in order."""
        candidates = together(list(map(_candidate, changes)), standalone=self.model.root is None)
        model = reduce(Model.with_candidate, candidates, self.model)
        return replace(self, model=model, _candidates=(*self._candidates, *candidates))

    def without_traces(self) -> Self:
        """This workspace for questions that should leave out its traces/ folder."""
        return replace(self, _uses_own_traces=False)

    def with_mode(self, mode: Mode, scope: str | None = None) -> Self:
        """This workspace with every scope, or only the named one, in another mode."""
        return replace(self, model=self.model.with_mode(mode, scope))

    def with_permission_mode(self, mode: str) -> Self:
        """This workspace with a harness's own rules in this mode, whichever a trace recorded."""
        return replace(self, model=self.model.with_permission_mode(mode))

    def inventory(self) -> "Inventories":
        """What the agents read, which tools mark a session, and what the agents can change."""
        from threatmodel.inventory.three_lists import take_inventory

        return take_inventory(self.model)

    def traces(
        self,
        traces: "Given | None" = None,
        agent: str | None = None,
        since: "When | None" = None,
        until: "When | None" = None,
    ) -> "Traces":
        """What was read, narrowed to an agent or a period. Any question takes it as `traces`."""
        from threatmodel.replays.overview.result import Traces, as_traces

        given = self._own_traces(None) if traces is None else traces
        return Traces(as_traces(given, self.model, agent, since, until), self.model)

    def replay(self, traces: "Given | None" = None, **options: Any) -> "Replay":
        """Which recorded calls the rules ask about or deny. The options are `tm.replay`'s."""
        if traces is None:
            traces = self._own_traces(options.get("scheduler"))
        return replay(traces, self, **options)

    def disagreements(self, traces: "Given | None" = None) -> "Comparison":
        """The calls that the live system decided otherwise than these rules do."""
        from threatmodel.replays.disagreements.comparison import (
            has_recorded,
            why_nothing_to_compare,
        )

        replayed = self.replay(traces)
        if not has_recorded(replayed):
            raise InputError(why_nothing_to_compare(replayed))
        return replayed.against_recorded()

    def paths(self, scope: str | None = None, assume: Iterable[str] = ()) -> "Paths":
        """The worst that a stranger's text can cause with `scope`, or every scope, enforced."""
        from threatmodel.paths.worst_outcomes import find_paths

        @cache
        def walked() -> Mapping[tuple[str, str], int] | None:
            from threatmodel.flows.beside import walked_in_own

            return walked_in_own(lambda: self._traces(None), self.model)

        if not (self.has_traces and self.model.inventory.agents):
            return find_paths(self.model, scope, assume)
        from threatmodel.flows.recorded_use import use_in_own

        use = use_in_own(lambda: self._traces(None), self.model)
        return replace(find_paths(self.model, scope, assume, use), find_walked=walked)

    def flows(self, traces: "Given | None" = None) -> "Flows":
        """The recorded calls in which a value that steers an effect came from outside text."""
        from threatmodel.flows.result import find_flows

        return find_flows(self._traces(traces), self.model)

    def ladder(self, scope: str | None = None, assume: Iterable[str] = ()) -> "Ladder":
        """The sinks that the rules guard less than their tier requires, in any session."""
        from threatmodel.paths.ladder_result import Ladder

        paths = self.without_traces().paths(scope, assume)
        return Ladder(paths, paths.warnings)

    def check(
        self,
        traces: "Given | None" = None,
        *,
        scope: str | None = None,
        date: datetime.date | str | None = None,
        earlier: File | None = None,
        agent: str | None = None,
        since: "When | None" = None,
        until: "When | None" = None,
    ) -> "Check":
        """May `scope`, or else every scope, be enforced? `earlier` is a check saved as .json.

        `agent`, `since` and `until` narrow the traces, and the report says that they did.
        """
        return self._check(traces, scope, date, earlier, agent, since, until)

    def _check(
        self,
        traces: "Given | None",
        scope: str | None = None,
        date: datetime.date | str | None = None,
        earlier: File | None = None,
        agent: str | None = None,
        since: "When | None" = None,
        until: "When | None" = None,
        with_flows: bool = False,
    ) -> "Check":
        from threatmodel.verdict.check import check

        self.model.find_scope(scope)  # A mistyped name is refused before the traces are read.
        selection = {"agent": agent, "since": since, "until": until}
        calls = self._traces_if_any(traces, **selection)
        narrowed = {name: str(value) for name, value in selection.items() if value}
        return check(self.model, calls, scope, date, earlier, with_flows, **narrowed)

    def report(
        self, file: File, traces: "Given | None" = None, *, overwrite: bool = False, **options: Any
    ) -> "Check":
        """Save a check, with the same options, as .html, .md, .sarif, .xlsx or .otm.json."""
        from threatmodel.workspace.second_process import get_ready

        if is_page := Path(file).suffix.lower() == ".html":
            get_ready(self.model, "threatmodel.flows.view")
        from threatmodel.verdict.files import writer_for

        writer_for(Path(file))  # An unknown ending is refused before the work is done.
        result = self._check(traces, **options, with_flows=is_page)
        result.save(file, overwrite=overwrite)
        return result

    def fixes(
        self, traces: "Given | None" = None, scope: str | None = None, most: int | None = None
    ) -> "Fixes":
        """The fewest changes that bring every path up to its tier, priced in asks."""
        from threatmodel.advice.fixes.fewest_changes import MOST_CHANGES, find_fixes

        most = MOST_CHANGES if most is None else most
        return find_fixes(self.model, self._traces_if_any(traces), scope, most)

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

        return diff(self.model, _candidate(change, replaces, add), self._traces_if_any(traces))

    def compare(self, changes: Iterable[Change], traces: "Given | None" = None) -> "Diffs":
        """Several changes side by side."""
        from threatmodel.rules.diff.compare import compare

        return compare(self.model, list(map(_candidate, changes)), self._traces_if_any(traces))

    def may_loosen_together(self, changes: Iterable[Change]) -> bool:
        """Whether changes, applied in order, may be looser though each alone is not.

        Two of them may each remove a rule that the other leaves as a safety net.
        """
        from threatmodel.rules.diff.loosenings import loosenings

        candidates = list(map(_candidate, changes))
        try:
            changed = self.with_candidates(candidates)
        except InputError:
            return False  # They are alternatives, and no command would apply them all.
        return bool(loosenings(self.model, changed.model))

    def explain(
        self,
        tool: str,
        args: Mapping[str, Any] | None = None,
        *,
        agent: str | None = None,
        provenance: Provenance = "trusted",
        origin: Origin = "workstation",
        cwd: str | None = None,
        home: str | None = None,
    ) -> "Explanation":
        """Why the rules decide a call as they do. `cwd` and `home` are for a harness's own."""
        from threatmodel.replays.explain.call import explain

        return explain(
            self.model,
            tool,
            args,
            agent=agent,
            provenance=provenance,
            origin=origin,
            cwd=cwd,
            home=home,
        )

    def explain_session(
        self, session: str, call: int | None = None, traces: "Given | None" = None
    ) -> "Timeline | Explanation":
        """A recorded session's timeline, or its Nth call. Other sessions are not replayed."""
        from threatmodel.flows.beside import with_arrows
        from threatmodel.replays.selection import around_session

        calls = self._traces(traces)
        replayed = self.replay(around_session(calls, session))
        if call is not None:
            return replayed.explain(session, call)
        return with_arrows(replayed.timeline(session), calls, self.model)

    def explain_at(self, place: str, traces: "Given | None" = None) -> "Explanation":
        """Why the call recorded at `FILE:LINE` is decided as it is."""
        from threatmodel.replays.explain.session import call_at

        replayed = self.replay(traces)
        return replayed.explain(*call_at(replayed, place))

    def lint(self, traces: "Given | None" = None, *, strict: bool = False) -> "Lint":
        """Mistakes in the rules. Only if `traces` is given, also the rules never hit."""
        from threatmodel.rules.lint.all_checks import lint

        return lint(self.model, None if traces is None else self._traces(traces), strict=strict)

    def test(self, *files: File, mutate: bool = False) -> "TestRun":
        """Check the expected decisions and gates in these files, or else in tests/."""
        from threatmodel.rules.expectations.outcomes import run_tests

        return run_tests(self.model, *files, mutate=mutate)

    def suggest(
        self,
        traces: "Given | None" = None,
        budget: float | str | None = None,
        confirm: str | Iterable[str] = (),
        prompts: float | None = None,
    ) -> "Suggestion | SuggestedSettings":
        """Rules with exceptions learnt from your traces, or safer settings for a harness.

        `budget` is the share of honest sessions to interrupt, 0.1 unless given. Under a harness's
        own rules it is `prompts` per hundred calls. `confirm` has destinations known to be good.
        """
        from threatmodel.advice.suggesting import suggestion_for

        confirmed = [confirm] if isinstance(confirm, str) else list(confirm)
        return suggestion_for(self.model, self._traces(traces), budget, prompts, confirmed)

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

    def draft_from_files(self, files: Sequence[str], mcp: Sequence[str], **options: Any) -> "Draft":
        """A draft as the command makes it: `files` are traces and MCP tool lists in any mix.

        With no traces among them, the workspace's own are used. With `file`, the draft is saved.
        """
        from threatmodel.inventory.draft.inputs import draft_and_save, servers_and_traces

        servers, named = servers_and_traces(files, mcp)
        wanted = not options.get("confirm") and (not servers or self.has_traces)
        calls = self._traces(named or None) if named or wanted else None
        return draft_and_save(self.model, calls, servers, **options)

    def export(self, to: str = "engine", traces: "Given | None" = None) -> "Export | NativeExport":
        """The rules in the language `to`: engine, claude-code, opencode or codex.

        For a harness, the traces give the price in asks.
        """
        from threatmodel.policy.languages.lookup import language_named
        from threatmodel.policy.languages.native import NativeLanguage
        from threatmodel.rules.export.engine import export
        from threatmodel.rules.export.native import export_to

        if isinstance(language := language_named(to), NativeLanguage):
            return export_to(self.model, language, self._traces_if_any(traces))
        return export(self.model)

    def apply(self, *, write: bool = True) -> dict[Path, str]:
        """Make the candidates the workspace's own. Returns the lines that change in each file."""
        from threatmodel.widgets.bench.applying import Applying

        applying = Applying(self._bench(None, keeps_drafts=False))
        changes = applying.differences()
        if write:
            applying.write()
        return changes

    def explorer(self, scope: str | None = None) -> "Explorer":
        """A widget: the picture, over a table of the paths through whatever is clicked."""
        from threatmodel.widgets.explorer import Explorer

        return Explorer(self.paths(scope))

    def simulator(self, traces: "Given | None" = None) -> "Simulator":
        """A widget: edit rules, marks and modes, and see the asks and the paths change."""
        from threatmodel.widgets.simulator import Simulator

        return Simulator(self._bench(traces))

    def app(self, traces: "Given | None" = None) -> "App":
        """The widgets and the report as tabs, which all show the candidate that is being edited."""
        from threatmodel.widgets.app import App

        return App(self.model.root, lambda: self._bench(traces))

    def form(self, department: str | None = None) -> "Form":
        """A widget that edits and saves the departments' files."""
        from threatmodel.widgets.form import Form

        return Form(_folder_to_save_in(self.model.root), department)

    def uploader(self) -> "Uploader":
        """A widget that takes workbooks and traces into the workspace's folder."""
        from threatmodel.widgets.upload import Uploader

        return Uploader(_folder_to_save_in(self.model.root))

    def blocks(self) -> list[Block]:
        return describe(self.model)

    def _bench(self, traces: "Given | None", keeps_drafts: bool = True) -> "Bench":
        from threatmodel.widgets.bench.state import Bench

        # A mistake in named traces is an error. The widget itself reports on the workspace's own.
        named = None if traces is None else self._traces(traces)

        def traces_of(model: Model, afresh: bool) -> "table.Traces":
            return (_workspace(model) if afresh else replace(self, model=model))._traces(named)

        return Bench(self.model, traces_of, self._candidates, keeps_drafts)

    def _traces(self, given: "Given | None") -> "table.Traces":
        return self.traces(given).model

    def _traces_if_any(self, given: "Given | None", **selection: Any) -> "table.Traces | None":
        if given is None and not self.has_traces:
            return None
        return self.traces(given, **selection).model


def load(folder: File = ".", *, lenient: bool = False) -> Workspace:
    """Read a workspace. Its traces are read when they are first needed, and only once.

    With `lenient`, a broken department does not stop the others, and each result says that it is
    missing. That is for a room of people who are all editing at once.
    """
    return _workspace(load_workspace(folder, lenient=lenient))


def from_policies(
    *policies: Policy | File,
    taint_sources: Iterable[str] | None = None,
    language: str | None = None,
    lenient: bool = False,
) -> Workspace:
    """Loose policies in place of a workspace: one scope, no inventory and no traces.

    With `lenient`, a file from which no rule is read gives a warning and not an error.
    """
    return _workspace(standalone(policies, taint_sources, language=language, lenient=lenient))


def create_workspace(folder: File, *, empty: bool = False) -> Sequence[Path]:
    """Make the example workspace, or an empty one, and return its files."""
    from threatmodel.workspace.example import create_empty, create_example

    return (create_empty if empty else create_example)(Path(folder))


def create_coding_team(folder: File) -> Sequence[Path]:
    """Make the workspace of a synthetic team that uses Claude Code, and return its files."""
    from threatmodel.inventory.synthetic_team import create_team

    return create_team(Path(folder))


def create_from(folder: File, *projects: File, traces: Iterable[File] = ()) -> "FromProject":
    """Make a workspace from projects' settings, MCP servers and transcripts, or these `traces`."""
    from threatmodel.inventory.draft.project.create import create_from

    return create_from(Path(folder), list(map(Path, projects)), list(map(str, traces)))


def read_traces(*sources: "TraceSource | Iterable[TraceSource]") -> "Traces":
    """Read files, folders, globs and DataFrames, in any mix of the formats that we know."""
    from threatmodel.replays.overview.result import Traces
    from threatmodel.traces import read

    return Traces(read.read_traces(*sources), standalone())


def replay(
    traces: "Given",
    rules: Workspace | Model | Policy | File | Iterable[Policy | File] = (),
    *,
    mode: Mode | None = None,
    permission_mode: str | None = None,
    taint_sources: Iterable[str] | None = None,
    candidate: Change | None = None,
    agent: str | None = None,
    since: "When | None" = None,
    until: "When | None" = None,
    recorded_provenance: bool = False,
    scheduler: "Scheduler | None" = None,
) -> "Replay":
    """Decide each recorded call as the engine, or a harness under its own rules, would.

    `rules` is a workspace, a policy or several. `mode`, `permission_mode` and `taint_sources`
    replace those of every scope. Pass the same `traces` again to try other rules: what was worked
    out on them is kept. `scheduler` is a Dask client or address.
    """
    from threatmodel.replays import result
    from threatmodel.replays.overview.result import as_traces

    model = rules.model if isinstance(rules, Workspace) else rules
    if not isinstance(model, Model):
        policies = [model] if isinstance(model, Policy | str | PathLike) else model
        model = standalone(policies, taint_sources)
    elif taint_sources is not None:
        model = model.with_taint_sources(taint_sources)
    if candidate is not None:
        model = model.with_candidate(_candidate(candidate))
    if mode is not None:
        model = model.with_mode(mode)
    if permission_mode is not None:
        model = model.with_permission_mode(permission_mode)
    calls = as_traces(traces, model, agent, since, until, scheduler)
    return result.replay(calls, model, recorded_provenance, scheduler)


def run_canary(
    project: File,
    protect: str,
    workspace: Workspace | None = None,
    *,
    harness: "HarnessName" = "opencode",
    program: File | None = None,
    scope: str | None = None,
    include: Iterable[File] = (),
    environment: Mapping[str, str] | None = None,
    timeout: float = 120,
    tell: Callable[[str], None] = print,
) -> "Canary":
    """Ask the real harness to write into `protect` by each route, in a copy of the guard.

    `program` is the harness's path, if it is not the one on the PATH. This runs the project's
    plugins or hooks. The rules of `scope` answer one that asks the policy engine.
    `tell` is given a line at each stage.
    """
    from threatmodel.canary import experiment
    from threatmodel.canary.result import Canary

    rules = workspace.model if workspace else standalone()
    receipt = experiment.run_canary(
        Path(project),
        protect,
        rules.scope_at(rules.find_scope(scope)),
        harness=harness,
        program=Path(program) if program else None,
        include=map(Path, include),
        environment=environment or {},
        seconds=timeout,
        tell=tell,
    )
    return Canary(receipt)


def read_receipt(file: File) -> "Canary":
    """The result of an earlier canary."""
    from threatmodel.canary.result import Canary

    return Canary.read(Path(file))


def runtime_matrix(name: str | None = None) -> "Runtimes":
    """What each runtime's hook sees and how it fails, or all that is known of the named one."""
    from threatmodel.runtimes.matrix import Runtimes
    from threatmodel.runtimes.profile import RUNTIMES, profile
    from threatmodel.workspace.departments.runtime import profile_of

    if name is None:
        return Runtimes(tuple(map(profile, RUNTIMES)))
    if known := profile_of(name):
        return Runtimes((known,))
    raise InputError(f"There is no profile for '{name}'.{did_you_mean(name[:100], RUNTIMES)}")


def convert(source: File, target: File, *, overwrite: bool = False) -> "DepartmentFile":
    """Write a department's YAML file as a workbook, or the reverse. Returns it as it was read."""
    from threatmodel.workspace.departments import saving

    return saving.convert(Path(source), Path(target), overwrite=overwrite)


def json_schema(kind: Literal["department", "organization", "candidate"] = "department") -> Any:
    """The JSON Schema of a YAML file, with which editors complete and check it."""
    from threatmodel.workspace.departments.json_schema import json_schema

    return json_schema(kind)


def app(folder: File = ".") -> "App":
    """The four widgets and the report, as tabs. They follow changes to the workspace's files."""
    from threatmodel.widgets.app import App

    return App(_folder_to_save_in(Path(folder)), lambda: load(folder, lenient=True)._bench(None))


def _workspace(model: Model) -> Workspace:
    kept: list[table.Traces] = []

    def own_traces(scheduler: "Scheduler | None") -> "table.Traces":
        from threatmodel.replays.cluster import readers_of
        from threatmodel.traces.read import read_traces

        if kept:
            return kept[0]
        if model.trace_folder is None or not model.trace_folder.exists():
            raise InputError(
                "No traces: name a file or folder, or put some in the workspace's traces/."
            )
        kept.append(read_traces(model.trace_folder, workers=readers_of(scheduler)))
        return kept[0]

    return Workspace(model, own_traces)


def _candidate(change: Change, replaces: str | None = None, add: bool = False) -> Candidate:
    if isinstance(change, Policy):
        return NewPolicy(change, replaces, add)
    if isinstance(change, Mapping):
        return candidate_of(change)
    return change if isinstance(change, Candidate) else read_candidate(change, replaces, add)


def _folder_to_save_in(root: Path | None) -> Path:
    if root is None:
        raise InputError("This widget saves files, so it needs a workspace's folder.")
    organization_file(root)  # Raises unless the folder is a workspace.
    return root
