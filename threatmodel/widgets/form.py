"""The form that guides a lead through a department's questions, beside its growing picture."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets as ui

from threatmodel.core.errors import InputError, did_you_mean
from threatmodel.core.words import counted
from threatmodel.paths.picture.lettering import plain
from threatmodel.render.blocks import Callout, Heading, Text
from threatmodel.widgets.department_picture import DepartmentPicture
from threatmodel.widgets.editing import Editing
from threatmodel.widgets.fields import Field, fields_of, laid_out, name_field, show_problems
from threatmodel.widgets.heartbeat import Heartbeat
from threatmodel.widgets.mistakes import mistakes_table
from threatmodel.widgets.parts import (
    Controls,
    Frame,
    Panel,
    button,
    column,
    discard,
    row,
    shown_if,
    styled,
)
from threatmodel.widgets.steps import FOR_IT, NEXT, STEPS
from threatmodel.widgets.typing_guard import TypingGuard
from threatmodel.widgets.unsaved import with_unsaved_edits
from threatmodel.workspace.department_store import DepartmentStore, path_of
from threatmodel.workspace.departments.document import KeyPath
from threatmodel.workspace.departments.values import loosely
from threatmodel.workspace.load import load_workspace

_WRONG = "⚠ "
_AHEAD = "Next you say what its AI agents read and what they can change. Nothing else is needed."


class Form(Frame):
    """It only shows an `Editing`, which keeps each edit on disk until it is saved."""

    def __init__(self, root: Path, department: str | None = None, in_app: bool = False) -> None:
        """The app has a notice of its own for a lost connection."""
        self.root, self._store = root, DepartmentStore(root)
        self._open: dict[Path, Editing] = {}
        self._problems: list[tuple[KeyPath, str]] = []
        self._elsewhere: list[str] = []
        self.fields: dict[KeyPath, Field] = {}
        self._controls = controls = Controls()
        self.department = controls.watch(ui.Dropdown(description="Department"), self.switch_to)
        steps = {step.label: section for section, step in STEPS.items()}
        self.section = controls.watch(
            ui.ToggleButtons(options=steps, value="sources"), lambda _: self._show_step()
        )
        self.for_it = controls.watch(ui.ToggleButton(description="For IT"), self._unfold)
        self.entries = controls.watch(ui.ToggleButtons(), lambda _: self._show_fields())
        # A name counts as soon as its box is left or Enter is pressed, so Save cannot pass it by.
        self.new_department = controls.watch(_name_box("such as: legal"), lambda _: self.create())
        self.new_name = controls.watch(_name_box(""), lambda _: self.add())
        self.status, self.others, self._question = Panel(), Panel(), Panel()
        self.picture, self._grid = DepartmentPicture(), styled(column(), "tm-fields")
        self._save = button("Save", self.save, main=True)
        self._undo = button("Undo", self.undo, "Take back your last change")
        self._discard = button("Discard", self.discard, "Drop all that you have not saved")
        self._remove = styled(button("Remove", self.remove), "tm-quiet")
        self._next = button("Next", self._go_on, main=True)
        self._finish = button("Save and finish", self.save, main=True)
        adding = styled(row(self.new_name, button("Add", self.add)), "tm-adding")
        self._list = column(adding, styled(self.entries, "tm-entries"))
        self._steps = styled(row(self.section, styled(self.for_it, "tm-quiet")), "tm-steps")
        ending = styled(row(self._next, self._finish, self._remove), "tm-ending")
        asking = column(self._steps, self._question, self._list, self._grid, self.others, ending)
        self._body = styled(ui.Box([styled(asking, "tm-card"), self.picture]), "tm-beside")
        naming = row(self.new_department, button("Start", self.create, main=True))
        self._naming = styled(
            column(Panel(Heading("What is your department called?"), Text(_AHEAD, "muted")), naming)
        )
        new = styled(button("New department", self.start_new), "tm-quiet")
        self._top = row(self.department, self._save, self._undo, self._discard, new, self.status)
        guards = [TypingGuard()] if in_app else [TypingGuard(), Heartbeat(lambda: None)]
        super().__init__(*guards, styled(self._top, "tm-toolbar"), self._naming, self._body)
        styled(self, "tm-form")
        self.refresh(department)

    @property
    def editing(self) -> Editing:
        return self._open[self.department.value]

    def refresh(self, department: str | Path | None = None) -> None:
        """List the departments that are there now, and open this one, or else the current one."""
        workspace = load_workspace(self.root, lenient=True)
        self._open = {path: each for path, each in self._open.items() if each.edits}
        files = {path: path.stem for path in with_unsaved_edits(self.root)}
        files |= {path: each.name for path, each in self._open.items()}
        files |= {path_of(file): name for name, file in workspace.department_files.items()}
        files |= {each.file: each.name for each in workspace.broken}
        if isinstance(department, str):
            named = {name: path for path, name in files.items()}
            if department not in named:
                hint = did_you_mean(department, named)
                raise InputError(f"There is no department named '{department}'.{hint}")
            department = named[department]
        wanted = (department, self.department.value, *sorted(with_unsaved_edits(self.root)))
        chosen = next((path for path in wanted if path in files), min(files, default=None))
        broken = {each.file for each in workspace.broken}
        with self._controls.filling():
            self.department.options = [
                (plain(files[path]) + " (broken)" * (path in broken), path)
                for path in sorted(files)
            ]
            self.department.value = chosen
        self.switch_to(chosen)

    def start_new(self) -> None:
        self.department.value = None

    def switch_to(self, path: Path | None) -> None:
        shown_if(False, self._body)
        shown_if(not path, self._naming)
        self._save.disabled = self._undo.disabled = self._discard.disabled = True
        self.status.show(())
        if path is None:
            return
        try:
            editing = self._open[path] = self._open.get(path) or Editing(self.root, path)
            if editing.is_stale:
                editing.catch_up()
        except InputError as error:
            advice = f"Mend {path.name} itself and upload it: saving from here would lose a part."
            self.status.show([Callout(advice, "bad"), mistakes_table(error.problems)])
            return
        shown_if(True, self._body)
        self._change(lambda: None)

    def create(self) -> None:
        if not (name := self._taken_from(self.new_department)):
            return
        with self.status.reporting():
            known = [*(f.name for f in self._store.files()), *(e.name for e in self._open.values())]
            if loosely(name) in map(loosely, known):
                raise InputError(f"'{name}' is there already. Choose it in the list.")
            path = self._store.free_path(name, ".yaml")
            self._open[path] = self._open.get(path) or Editing(self.root, path)
            self._open[path].set(("department",), name)
            with self._controls.filling():
                self.section.value = "sources"
            self.refresh(path)

    def add(self) -> None:
        if name := self._taken_from(self.new_name):
            self._change(lambda: self.editing.add(self.section.value, name), name)

    def rename(self, new: str) -> None:
        old, new = self.entries.value, new.strip()
        if old and new != old:
            self._change(lambda: self.editing.rename(self.section.value, old, new), new)

    def remove(self) -> None:
        """Nothing is chosen afterwards, so that a double click removes one entry only."""
        if name := self.entries.value:
            self._change(lambda: self.editing.remove(self.section.value, name))
            self.entries.value = None
            self.status.say(f"Removed '{name}'. Undo brings it back.", "plain")

    def undo(self) -> None:
        if self.editing.edits[1:] or self.editing.path.exists():
            self._change(self.editing.undo)

    def save(self) -> None:
        with self.status.reporting():
            try:
                self.editing.save()
            except InputError:
                self._check()
                self._show_step()
                raise
            self.refresh()
            self.status.say(f"Saved the department {self.editing.name}.")

    def discard(self) -> None:
        if editing := self._open.pop(self.department.value, None):
            editing.discard()
            self.refresh()
            if not editing.path.exists():
                self.start_new()

    def _taken_from(self, box: ui.Text) -> str:
        with self._controls.filling():
            name, box.value = str(box.value).strip(), ""
        return name

    def _go_on(self) -> None:
        self.section.value = NEXT.get(self.section.value, self.section.value)

    def _unfold(self, unfolded: bool) -> None:
        self.section.value = FOR_IT[0] if unfolded else "sources"

    def _answer(self, at: KeyPath, value: Any) -> None:
        # Each sink that a tool writes has questions of its own.
        self._change(lambda: self.editing.set(at, value), same_fields=at[2:] != ("writes",))

    def _change(
        self, edit: Callable[[], None], entry: str | None = None, same_fields: bool = False
    ) -> None:
        with self.status.reporting():
            try:
                edit()
                self._check()
            finally:
                self._list_entries(entry)
                self._mark() if same_fields else self._show_step()

    def _check(self) -> None:
        editing = self.editing
        self._problems = editing.problems()
        self._save.disabled = False
        self._undo.disabled = self._discard.disabled = not editing.edits
        words = "Unsaved answers from earlier are back." * editing.recovered or "Not saved yet."
        if editing.dropped:
            words += f" {counted(editing.dropped, 'change')} no longer fitted the file."
        self.status.show([Text(words, "warn")] if editing.edits or editing.dropped else ())
        workspace = editing.workspace()
        own = f"{editing.name}."
        self._elsewhere = [name for name in workspace.inventory.sources if not name.startswith(own)]
        self.picture.draw(workspace, editing.name)

    def _list_entries(self, entry: str | None = None) -> None:
        section = self.section.value
        names = list(self.editing.data.get(section, ()))
        wrong = {place[:2] for place, _ in self._problems}
        wanted = (entry, self.entries.value, *names)
        options = tuple((_WRONG * ((section, n) in wrong) + plain(n), n) for n in names)
        with self._controls.filling():
            self.entries.options = options
            self.entries.value = next((name for name in wanted if name in names), None)

    def _show_step(self) -> None:
        section = self.section.value
        step = STEPS[section]
        with self._controls.filling():
            self.for_it.value = section in FOR_IT
        (self._steps.add_class if section in FOR_IT else self._steps.remove_class)("tm-unfolded")
        self._question.show([Heading(step.question), Text(step.guidance, "muted")])
        self.new_name.placeholder = f"A short name, such as: {step.example}"
        shown_if(bool(section), self._list)
        shown_if(section in NEXT, self._next)
        shown_if(section not in NEXT, self._finish)
        self._list_entries()
        self._show_fields()

    def _show_fields(self) -> None:
        section, entry = self.section.value, self.entries.value
        at = (section, entry) if section else ()
        self.fields = {}
        if None not in at:
            self.fields = {at: name_field(entry, self.rename)} if at else {}
            self.fields |= fields_of(self.editing, at, self._answer, self._elsewhere)
        shown_if(bool(entry), self._remove)
        old, self._grid.children = self._grid.children, laid_out(self.fields)
        discard(*old)
        self._mark()

    def _mark(self) -> None:
        self.others.show(
            Callout(each, "bad") for each in show_problems(self.fields, self._problems)
        )


def _name_box(example: str) -> ui.Text:
    return ui.Text(placeholder=example, continuous_update=False)
