"""The form that edits and saves a department, with each error beside its question."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets as ui

from threatmodel.core.errors import InputError, did_you_mean
from threatmodel.paths.picture.lettering import plain
from threatmodel.render.blocks import Callout
from threatmodel.widgets.bench.user_files import file_in
from threatmodel.widgets.editing import Editing
from threatmodel.widgets.fields import Field, fields_of, show_problems
from threatmodel.widgets.parts import (
    Controls,
    Frame,
    Panel,
    button,
    column,
    discard,
    problem_callouts,
    row,
    styled,
)
from threatmodel.workspace.departments.document import KeyPath
from threatmodel.workspace.load import load_workspace

_SECTIONS = {
    "The department": "",
    "What agents read": "sources",
    "What agents change": "sinks",
    "Tools": "tools",
    "Agents": "agents",
}
_WRONG = "⚠ "


class Form(Frame):
    """Unsaved edits are kept while another department is open."""

    def __init__(self, root: Path, department: str | None = None) -> None:
        self.root = root
        self._open: dict[Path, Editing] = {}
        self._problems: list[tuple[KeyPath, str]] = []
        self.fields: dict[KeyPath, Field] = {}
        self._controls = controls = Controls()
        self.department = controls.watch(ui.Dropdown(description="Department"), self.switch_to)
        self.section = controls.watch(
            ui.ToggleButtons(options=_SECTIONS, value="sources"), lambda _: self._show()
        )
        self.entries = controls.watch(ui.Select(rows=12), lambda _: self._show_fields())
        self.new_department = ui.Text(placeholder="name of a new department")
        self.new_name = ui.Text(placeholder="a name, to add or rename")
        self.status, self.others = Panel(), Panel()
        self._grid = styled(ui.Box(), "tm-fields")
        self._save = button("Save", self.save, main=True)
        actions = (("Add", self.add), ("Rename", self.rename), ("Remove", self.remove))
        self._list = column(self.entries, self.new_name, row(*(button(*each) for each in actions)))
        self._body = column(
            self.section, self.others, row(styled(self._list, "tm-entries"), self._grid)
        )
        discarding = button("Discard", self.discard, "Drop your edits, and read the file again")
        creating = (self.new_department, button("New", self.create))
        top = row(self.department, self._save, discarding, *creating)
        super().__init__(top, self.status, styled(self._body, "tm-form"))
        self.refresh(department)

    @property
    def editing(self) -> Editing:
        return self._open[self.department.value]

    def refresh(self, department: str | None = None) -> None:
        """List the departments that are there now, and open the named one or the current one."""
        workspace = load_workspace(self.root, lenient=True)
        files = {Path(f.document.file): name for name, f in workspace.department_files.items()}
        files |= {each.file: each.name for each in workspace.broken}
        self._open = {path: each for path, each in self._open.items() if each.unsaved}
        files = {path: path.stem for path in self._open} | files
        current = self.department.value
        chosen = current if current in files else min(files, default=None)
        if department is not None:
            chosen = next((path for path, name in files.items() if name == department), None)
            if chosen is None:
                hint = did_you_mean(department, files.values())
                raise InputError(f"There is no department named '{department}'.{hint}")
        broken = {each.file for each in workspace.broken}
        with self._controls.filling():
            self.department.options = [
                (plain(files[path]) + " (broken)" * (path in broken), path)
                for path in sorted(files)
            ]
            self.department.value = chosen
        self.switch_to(chosen)

    def switch_to(self, path: Path | None) -> None:
        self._body.layout.display, self._save.disabled = "none", True
        if path is None:
            self.status.say("There is no department yet. Type a name and press New.", "plain")
            return
        try:
            self._open[path] = self._open.get(path) or Editing(self.root, path)
        except InputError as error:
            advice = Callout("Mend this in the file itself: saving it from here would lose a part.")
            self.status.show([*problem_callouts(list(map(str, error.problems))), advice])
            return
        self._body.layout.display, self._save.disabled = None, False
        with self.status.reporting():
            self._show()

    def create(self) -> None:
        name = self.new_department.value.strip()
        with self.status.reporting():
            path = file_in(self.root / "departments", f"{name}.yaml" if name else "")
            if any(each.stem.casefold() == name.casefold() for _, each in self.department.options):
                raise InputError(f"'{name}' is there already.")
            self._open[path] = Editing(self.root, path)
            self.new_department.value = ""
            self.refresh(name)

    def add(self) -> None:
        self._with_name(lambda name: self.editing.add(self.section.value, name))

    def rename(self) -> None:
        if old := self.entries.value:
            self._with_name(lambda name: self.editing.rename(self.section.value, old, name))

    def remove(self) -> None:
        with self.status.reporting():
            if self.entries.value:
                self.editing.set((self.section.value, self.entries.value), None)
                self._show()

    def save(self) -> None:
        with self.status.reporting():
            self.editing.save()
            self.refresh()
            self.status.say(f"Saved departments/{self.editing.path.name}.")

    def discard(self) -> None:
        self._open.pop(self.department.value, None)
        with self.status.reporting():
            self.refresh()

    def _with_name(self, action: Callable[[str], None]) -> None:
        with self.status.reporting():
            name = self.new_name.value.strip()
            action(name)
            self.new_name.value = ""
            self._show(name)

    def _answer(self, at: KeyPath, value: Any) -> None:
        with self.status.reporting():
            if len(at) == 3 and at[0] == "tools" and at[2] == "writes":
                self.editing.set_writes(str(at[1]), value or [])
                self._show()
            else:
                self.editing.set(at, value)
                self._check()
                self._mark()

    def _show(self, name: str | None = None) -> None:
        self._check(name)
        self._list.layout.display = None if self.section.value else "none"
        self._show_fields()

    def _check(self, name: str | None = None) -> None:
        self._problems = self.editing.problems()
        self._save.description = "Save changes" if self.editing.unsaved else "Save"
        section, chosen = self.section.value, name or self.entries.value
        names = list(self.editing.data.get(section, ()))
        wrong = {place[:2] for place, _ in self._problems}
        with self._controls.filling():
            self.entries.options = [(_WRONG * ((section, n) in wrong) + plain(n), n) for n in names]
            self.entries.value = chosen if chosen in names else next(iter(names), None)

    def _show_fields(self) -> None:
        at = (self.section.value, self.entries.value) if self.section.value else ()
        self.fields = {} if None in at else fields_of(self.editing, at, self._answer)
        old, self._grid.children = self._grid.children, [f.box for f in self.fields.values()]
        discard(*old)
        self._mark()

    def _mark(self) -> None:
        self.others.show(problem_callouts(show_problems(self.fields, self._problems)))
