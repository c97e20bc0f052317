"""The workbench: a draft with its history, what it does, and who to tell when that changes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from threatmodel.core.errors import InputError
from threatmodel.core.inputs import same_file
from threatmodel.core.memory import built_to_last
from threatmodel.paths.model import Paths
from threatmodel.policy.wishes import Restated, Wish
from threatmodel.replays.result import Replay
from threatmodel.traces.table import Traces
from threatmodel.widgets.bench import rule_edits
from threatmodel.widgets.bench.draft import Draft, Typed
from threatmodel.widgets.bench.history import History, Saved, Shelf, Step
from threatmodel.widgets.bench.on_disk import OnDisk, stamps
from threatmodel.widgets.bench.opening import starting, with_candidates
from threatmodel.widgets.bench.results import Results
from threatmodel.widgets.bench.trial import Trial
from threatmodel.workspace.candidates import Candidate, candidate_of
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.receipts import digest
from threatmodel.workspace.scopes import ScopeKey

Listener = Callable[[], object]


class Bench:
    """`results` is what the draft does, and `baseline` what it is compared with.

    An edit that raises `InputError` changes nothing. `workspace` may have `candidates` applied,
    which then become the start of the draft. `traces_of` is told whether to read them afresh.
    """

    trial: Trial
    results: Results
    problem: InputError | None
    """Why the draft cannot be tried on the files as they are now. `results` are then theirs."""

    def __init__(
        self,
        workspace: Workspace,
        traces_of: Callable[[Workspace, bool], Traces],
        candidates: Sequence[Candidate] = (),
        keeps_drafts: bool = True,
    ) -> None:
        self._traces_of, self._keeps_drafts = traces_of, keeps_drafts
        self._listeners: list[Listener] = []
        self._typing_listeners: list[Listener] = []
        self.home = workspace.root or Path()
        self.folder = self.home / "candidates"
        self.typing: Typed | None = None
        """What is being typed just now, with nothing masked."""
        self.said = self.unkept = self.unreadable = ""
        """What was last done; why the draft is not on disk; why the files could not be read."""
        self._compared: Candidate | None = None
        self.disk = OnDisk(workspace.before_candidates)
        if workspace.root:
            self.disk = self.disk.loaded_again()
        self._stamps, self._trace_stamps = self.disk.stamps(), self._stamps_of_traces()
        self._traces = cache(lambda: traces_of(self.disk.workspace, False))
        start = Trial(self.disk, starting(self.disk, workspace, candidates))
        self.history = History([Step("start", start.draft)])
        if (file := candidates[0].file if len(candidates) == 1 else None) and same_file(
            file, self.folder / file.name
        ):
            self.history.rename(file.name)
            alone = Trial(self.disk, with_candidates(Trial(self.disk, Draft()), candidates))
            self.history.saved[file.name] = Saved(digest(file), alone.text)
        self._started_with = start.text, ", ".join(each.name for each in candidates)
        first = self.history.now.draft
        files = [] if workspace.root else sorted(str(path.resolve()) for path in self._stamps)
        self.shelf = Shelf(self.home, "\n".join([*files, start.text]))
        for path in self.shelf.others() if keeps_drafts else ():
            with suppress(InputError):
                self.history = self.shelf.take(path)
                break
        self._set_baseline()
        self._try(self.history.now.draft)
        if self.history.now.draft != first:
            self.said = "Picked up where you left off. Open… starts again."

    @property
    def workspace(self) -> Workspace:
        return self.results.workspace

    @property
    def replay(self) -> Replay | None:
        return self.results.replay

    @property
    def paths(self) -> Paths | None:
        return self.results.paths

    @property
    def draft(self) -> Draft:
        return self.trial.draft

    @property
    def is_saved(self) -> bool:
        """Whether the draft's file holds just what is on show."""
        return self._is_saved(self.trial)

    @property
    def compared(self) -> str | None:
        """The candidate that `baseline` has. With None, it is the workspace's own."""
        return self._compared.name if self._compared else None

    def subscribe(self, listener: Listener) -> None:
        """It is called after each change to the results, the baseline or what is saved."""
        self._listeners.append(listener)

    def on_typing(self, listener: Listener) -> None:
        self._typing_listeners.append(listener)

    def add(self, scope: ScopeKey, rules: Iterable[Wish | Restated | str], label: str) -> None:
        """One step of Undo. `label` reads after "Undo:", as in `allow git status`."""
        draft, unsaid = rule_edits.added(self.trial, self.workspace, scope, list(rules))
        self.edit(label, draft, note=unsaid)

    def add_candidate(self, changes: Mapping[str, Any], label: str) -> None:
        """Lay a candidate's changes over the draft, as one step of Undo."""
        self.edit(label, with_candidates(self.trial, [candidate_of(changes)]))

    def preview(self, scope: ScopeKey, rules: Iterable[Wish | Restated | str]) -> Results:
        """What `add` would give. Nothing is changed."""
        draft, _ = rule_edits.added(self.trial, self.workspace, scope, list(rules))
        return Results(Trial(self.disk, draft).workspace("preview"), self._traces)

    def as_typed(self) -> Workspace:
        """The workspace with `typing` applied. Raises `InputError` if that cannot be read."""
        if self.typing is None:
            return self.workspace
        trial = Trial(self.disk, rule_edits.applied(self.trial, self.typing))
        return trial.workspace(self._name_of(trial))

    def type(self, typed: Typed) -> None:
        """Keep text without applying it."""
        self._keep_typed(typed)
        self._tell(self._typing_listeners)

    def apply_typed(self, typed: Typed) -> None:
        """The text is kept even if this raises."""
        self._keep_typed(typed)
        try:
            draft = rule_edits.applied(self.trial, typed)
            self.edit(f"edit {rule_edits.title(typed)}", draft, ends_typing_in=_box(typed))
        except InputError:
            self._tell(self._typing_listeners)
            raise

    def edit(
        self, label: str, draft: Draft, *, note: str = "", ends_typing_in: str | None = None
    ) -> None:
        self._try(draft, must_apply=self.problem is None)
        self.history.push(Step(label, self.draft), ends_typing_in)
        self.announce(f"Done: {label}. {note}".strip())

    def undo(self) -> None:
        if self.history.at:
            self._go(-1, f"Undone: {self.history.now.label}. Redo brings it back.")

    def redo(self) -> None:
        if later := self.history.steps[self.history.at + 1 :]:
            self._go(1, f"Redone: {later[0].label}.")

    def compare_with(self, candidate: Candidate | None) -> None:
        workspace = self.disk.workspace
        self.baseline = Results(
            workspace.with_candidate(candidate) if candidate else workspace, self._traces
        )
        self._compared = candidate
        self.announce(f"Figures and changes are now told from {self.compared or 'the workspace'}.")

    def follow_files(self, *, traces_too: bool = False) -> bool:
        """Load whatever has changed on disk and carry the edits over. False if nothing had."""
        files = self.disk.stamps()
        traces = self._stamps_of_traces() if traces_too else self._trace_stamps
        if (files, traces) == (self._stamps, self._trace_stamps):
            if changed := self._was_saved and not self._is_saved(self.trial):
                self.resume(self.history, f"{self.draft.name} was changed or removed on disk.")
            return changed
        new_traces, agents = traces != self._trace_stamps, self.disk.workspace.inventory.agents
        self._stamps, self._trace_stamps = files, traces
        try:
            self.disk, self.unreadable = self.disk.loaded_again(), ""
        except InputError as error:
            self.unreadable = str(error)
        else:
            if new_traces or agents != self.disk.workspace.inventory.agents:
                self._traces = cache(lambda: self._traces_of(self.disk.workspace, True))
            self._set_baseline()
            self._try(self.history.now.draft)
        kept = " Your edits were carried over." * bool(self.trial.text and not self.unreadable)
        self.announce(f"Files have changed on disk.{kept}")
        return True

    def resume(self, history: History, said: str) -> None:
        self.history = history
        self._try(history.now.draft)
        self.announce(said)

    def announce(self, said: str) -> None:
        self.said, self.typing = said, None
        self._keep()
        self._tell(self._listeners)

    def _keep_typed(self, typed: Typed) -> None:
        draft = rule_edits.with_typed(self.trial, typed)
        self.trial, self.typing = Trial(self.disk, draft), typed
        self.history.push(Step(f"type in {rule_edits.title(typed)}", draft, _box(typed)))
        self.said = ""
        self._keep()

    @built_to_last()
    def _tell(self, listeners: list[Listener]) -> None:
        for listener in listeners:
            listener()

    def _go(self, step: int, said: str) -> None:
        self.history.at += step
        self._try(self.history.now.draft)
        self.announce(said)

    def _try(self, draft: Draft, must_apply: bool = False) -> None:
        trial, problem = Trial(self.disk, draft).carried_over(), None
        try:
            workspace = trial.workspace(self._name_of(trial))
        except InputError as error:
            if must_apply:
                raise
            workspace, problem = self.disk.workspace, error
        self.trial, self.problem, self._was_saved = trial, problem, self._is_saved(trial)
        same = workspace is self.baseline.workspace
        self.results = self.baseline if same else Results(workspace, self._traces)

    def _name_of(self, trial: Trial) -> str:
        if name := trial.draft.name:
            return name if self._is_saved(trial) else f"{name} with unsaved changes"
        text, names = self._started_with
        return names if names and trial.text == text else "unsaved changes"

    def _is_saved(self, trial: Trial) -> bool:
        saved = self.history.saved.get(name := trial.draft.name or "")
        return saved is not None and saved == (digest(self.folder / name), trial.text)

    def _set_baseline(self) -> None:
        workspace = self.disk.workspace
        try:
            workspace = workspace.with_candidate(self._compared) if self._compared else workspace
        except InputError:
            self._compared = None
        self.baseline = Results(workspace, self._traces)

    def _keep(self) -> None:
        has_work = len(self.history.steps) > 1 or self.history.saved or self.shelf.in_use
        if has_work and self._keeps_drafts:
            try:
                self.shelf.keep(self.history)
                self.unkept = ""
            except InputError as error:
                self.unkept = str(error)

    def _stamps_of_traces(self) -> object:
        folder = self.disk.workspace.trace_folder
        return stamps(folder.rglob("*")) if folder else {}


def _box(typed: Typed) -> str:
    return f"{typed.place} {typed.at}"
