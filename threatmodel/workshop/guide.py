"""A workspace, one question at a time. Where it cannot answer yet, it says what is missing."""

from collections.abc import Callable
from functools import wraps
from itertools import chain
from pathlib import Path
from typing import Any

import ipywidgets as ui

from threatmodel.api import File, InputError, Workspace, excerpt, load
from threatmodel.core.bundled import bundled
from threatmodel.core.findings import Finding
from threatmodel.paths.view import mishaps
from threatmodel.render.blocks import (
    TONES,
    Block,
    Bullets,
    Callout,
    Details,
    Figure,
    Table,
    Text,
    Tone,
)
from threatmodel.render.result import Excerpt, Shown, warnings_of
from threatmodel.verdict.check import Check
from threatmodel.widgets.bench.on_disk import stamps, workspace_stamps
from threatmodel.widgets.form import Form
from threatmodel.widgets.parts import Frame, Panel, button, download, problem_callouts, row
from threatmodel.widgets.upload import Uploader
from threatmodel.workshop.next_step import steps_left
from threatmodel.workshop.short_answers import in_short, interruptions, said
from threatmodel.workspace.department_store import DepartmentStore, path_of

REPORT = "report.html"


def _answer(question: Callable[["Guide", Workspace], Shown]) -> Callable[["Guide"], Shown]:
    """Asks it of the files as they are now. Nothing that is wrong with them stops the notebook."""

    @wraps(question)
    def ask(guide: "Guide") -> Shown:
        try:
            workspace = guide.workspace
            if not workspace.model.inventory.departments:
                return Excerpt((Text(guide.if_empty, "muted"),), workspace.warnings)
            answer = question(guide, workspace)
        except InputError as error:
            return said(problem_callouts(list(map(str, error.problems))))
        news = [each for each in warnings_of(answer) if guide.is_to_tell(each, question.__name__)]
        return Excerpt(tuple(answer.blocks()), tuple(news))

    return ask


class Guide:
    def __init__(
        self, folder: File = "..", if_empty: str = "This appears once there is a department."
    ) -> None:
        self.root, self.if_empty = Path(folder), if_empty
        self._loaded: tuple[object, Workspace] | None = None
        self._checked: tuple[Workspace, Check] | None = None
        self._told_by: dict[str, str] = {}

    @property
    def workspace(self) -> Workspace:
        """As its files are now. The traces are read again only if something has changed."""
        evidence = chain(self.root.glob("receipts/*"), self.root.glob("traces/**/*"))
        now = workspace_stamps(self.root) | stamps(evidence)
        if not self._loaded or self._loaded[0] != now:
            self._loaded = now, load(self.root, lenient=True)
        return self._loaded[1]

    def check(self) -> Check:
        workspace = self.workspace
        if not self._checked or self._checked[0] is not workspace:
            self._checked = workspace, workspace.check()
        return self._checked[1]

    def is_to_tell(self, warning: Finding, view: str) -> bool:
        """A mild warning belongs to the first view that had it. A grave one is told by all."""
        return (
            TONES[warning.severity] == "bad" or self._told_by.setdefault(warning.id, view) == view
        )

    def next_step(self) -> "NextStep":
        return NextStep(self)

    def departments(self) -> Frame:
        """The blank workbook, the upload and the form. Unsaved edits outlast Run All Cells."""
        blank, status = Panel(), Panel()
        workbook = bundled("department_templates") / "blank.xlsx"
        blank.show([download(workbook.name, workbook.read_bytes(), "Download the blank workbook")])
        editors = []
        with status.reporting():
            editors = [Uploader(self.root), Form(self.root)]
        return Frame(blank, status, *editors)

    @_answer
    def inventory(self, workspace: Workspace) -> Shown:
        inventory = workspace.inventory()
        names = list(workspace.model.inventory.departments)
        return excerpt(inventory, names[0]) if len(names) == 1 else in_short(inventory)

    @_answer
    def paths(self, workspace: Workspace) -> Shown:
        return in_short(workspace.paths(), Figure)

    @_answer
    def recorded_work(self, workspace: Workspace) -> Shown:
        if not workspace.has_traces:
            missing = "Nobody can tell yet, since no work is recorded. Ask IT for the agents' logs"
            return said([Callout(f"{missing}, and upload them as traces.")])
        return interruptions(workspace.replay())

    @_answer
    def rules(self, workspace: Workspace) -> Shown:
        lint = workspace.lint()
        mistakes = [Details("For IT: what to check in the rules as written", lint.blocks(), "warn")]
        mistakes *= bool(lint.findings)
        if not workspace.model.has_engine:
            return said([Text("To try changes to these rules, open the simulator."), *mistakes])
        fixes = workspace.fixes()
        short = in_short(fixes, Table if fixes.fixes else Callout)
        return Excerpt((*short.shown, *mistakes), short.warnings)

    def simulator(self) -> Frame:
        """A button that opens it, since it is large."""

        def start() -> None:
            with status.reporting():
                holder.children = [self.workspace.simulator()]

        status, holder = Panel(), ui.VBox([row(button("Try changes in the simulator", start))])
        return Frame(holder, status)

    @_answer
    def controls(self, workspace: Workspace) -> Shown:
        paths = workspace.paths()
        nothing = Callout("No rule is known to guard a path yet, so none has a control to lose.")
        return Excerpt(tuple(mishaps(paths)) or (nothing,), paths.warnings)

    @_answer
    def decision(self, _workspace: Workspace) -> Shown:
        return self.check()

    @_answer
    def report(self, _workspace: Workspace) -> Shown:
        return saved_report(self.check(), self.root / REPORT)


def saved_report(check: Check, file: Path) -> Shown:
    check.save(file, overwrite=True)
    where = f"The report was written to {file.resolve()}. It opens in any browser, offline too."
    return said(
        [Callout(where, "plain"), download(file.name, file.read_bytes(), "Download the report")]
    )


class NextStep(Frame):
    """The one thing to do now. If that is a draft, it can be made from here."""

    def __init__(self, guide: Guide) -> None:
        self._guide, self.advice, self.status = guide, Panel(), Panel()
        self.name = ui.Combobox(placeholder="a new or existing department")
        self._drafting: Any = row(self.name, button("Draft", self.draft, main=True))
        super().__init__(self.advice, self._drafting, self.status)
        self._show()

    def draft(self) -> None:
        name = self.name.value.strip()
        with self.status.reporting():
            if not name:
                raise InputError("Type or choose a department first.")
            workspace = self._guide.workspace
            known = workspace.model.department_files.get(name)
            store = DepartmentStore(self._guide.root)
            file = path_of(known) if known else store.free_path(name, ".yaml")
            draft = workspace.draft_from_files((), (), department=name, file=file)
            self._show()
            tone: Tone = "good" if draft.changed else "plain"
            done = f"Saved departments/{file.name}. Now choose Run > Run All Cells."
            self.status.show([Callout(done, tone), *draft.blocks()])

    def _show(self) -> None:
        self._drafting.layout.display = "none"
        with self.advice.reporting():
            model = self._guide.workspace.model
            check = self._guide.check() if model.inventory.departments else None
            first, *later = steps = list(steps_left(model, check))
            then: list[Block] = [
                Text("After that:", "muted"),
                Bullets([each.text for each in later]),
            ]
            self.advice.show([Callout(f"Next: {first.text}", "plain"), *then * bool(later)])
            self.name.options = list(model.inventory.departments)
            if any(step.by_draft for step in steps):
                self._drafting.layout.display = None
