"""The app's first page: where things stand, each department's progress, and three ways in."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import ipywidgets as ui

from threatmodel.core.bundled import bundled
from threatmodel.paths.picture.lettering import plain
from threatmodel.render.blocks import Block, Figure, Heading, Text
from threatmodel.render.html import templates
from threatmodel.widgets.parts import (
    Frame,
    Panel,
    button,
    card,
    column,
    discard,
    download,
    row,
    shown_if,
    styled,
)
from threatmodel.widgets.progress import Progress, paths_if_any, progress_of, where_it_stands
from threatmodel.widgets.unsaved import with_unsaved_edits
from threatmodel.widgets.upload import chooser
from threatmodel.workspace.department_store import DepartmentStore, Earlier
from threatmodel.workspace.load import load_workspace

_WHY = (
    "An AI agent does what the text in front of it says, even when a stranger wrote that text. "
    "Describe your department to see what a stranger could cause, and what would stop it."
)
_MOST_EARLIER = 50


class Home(Frame):
    """`open_form` is given a department's file, or None for a new one."""

    def __init__(
        self,
        root: Path,
        open_form: Callable[[Path | None], object],
        upload: Callable[[list[tuple[str, bytes]]], object],
    ) -> None:
        self.root, self._store, self._open_form = root, DepartmentStore(root), open_form
        self.standing, self.status, self.link = Panel(), Panel(), Panel()
        self.progress: list[Progress] = []
        self._departments, self._earlier = column(), column()
        self._restoring = ui.Accordion([self._earlier], titles=["Replaced and deleted departments"])
        self.workbook = ui.Dropdown(options=_workbooks(root))
        self.workbook.observe(lambda _: self._offer(), "value")
        ways = (
            card(
                "Answer the questions here",
                "Three short steps, with no technical knowledge. The picture grows as you answer.",
                button("Describe a department", partial(open_form, None), main=True),
            ),
            card(
                "Download a workbook",
                "The same questions in Excel, to fill in later or to pass on.",
                row(self.link, self.workbook),
            ),
            card(
                "Upload a workbook",
                "Filled one in? It is checked first, and then you get its picture.",
                chooser("Choose a workbook", upload, for_departments=True),
            ),
        )
        super().__init__(
            self.standing,
            styled(ui.Box(ways), "tm-cards"),
            self.status,
            self._departments,
            self._restoring,
        )
        styled(self, "tm-home")
        self._offer()
        self.refresh()

    def refresh(self) -> None:
        workspace = load_workspace(self.root, lenient=True)
        paths = paths_if_any(workspace)
        heading: list[Block] = [Heading(workspace.name, 1), Text(_WHY, "muted")]
        self.standing.show([*heading, *where_it_stands(workspace, paths, None)])
        self.progress = list(progress_of(workspace, paths))
        unsaved = with_unsaved_edits(self.root)
        self.progress += [
            Progress(path.stem, path, None, {}, "Save it", Text("In no result yet", "muted"))
            for path in sorted(unsaved - {each.file for each in self.progress})
        ]
        old = (*self._departments.children, *self._earlier.children)
        lines = [self._line(each, each.file in unsaved) for each in self.progress]
        self._departments.children = [Panel(Heading("Departments")), *lines] if lines else []
        self._earlier.children = [
            row(
                button("Restore", partial(self.restore, each)),
                Panel(Text(f"{each.file_name}, as it was until {each.set_aside:%Y-%m-%d %H:%M}")),
            )
            for each in self._store.earlier()[:_MOST_EARLIER]
        ]
        shown_if(bool(self._earlier.children), self._restoring)
        discard(*old)

    def delete(self, department: Progress) -> None:
        with self.status.reporting():
            self._store.delete(department.file)
            self.refresh()
            self.status.say(f"Deleted {department.name}. A copy is kept.", "plain")

    def restore(self, earlier: Earlier) -> None:
        with self.status.reporting():
            name = self._store.restore(earlier)
            self.refresh()
            self.status.say(f"Restored {name}.")

    def _line(self, department: Progress, has_unsaved: bool) -> ui.Widget:
        """Deleting takes a second click in another place, so that a double click cannot."""
        page = templates().get_template("widgets/progress.html")
        drawn = Panel(Figure(lambda: page.render(department=department, has_unsaved=has_unsaved)))

        def ask(asking: bool) -> None:
            shown_if(asking, question)

        question = row(
            Panel(Text(f"Delete {department.name}? It drops out of every result. A copy is kept.")),
            button("Yes, delete", partial(self.delete, department)),
            button("Keep it", partial(ask, False)),
        )
        ask(False)
        opening = button("Open", partial(self._open_form, department.file))
        deleting = styled(button("Delete", partial(ask, True)), "tm-quiet")
        deleting.disabled = not department.file.exists()
        return styled(column(row(drawn, opening, deleting), question), "tm-department")

    def _offer(self) -> None:
        path = self.workbook.value
        self.link.show([download(path.name, path.read_bytes(), "Download")])


def _workbooks(root: Path) -> list[tuple[str, Path]]:
    """The blank one first. The workspace's own templates take the place of the shipped ones."""
    folders = (bundled("department_templates"), root / "templates")
    found = {path.stem: path for each in folders for path in sorted(each.glob("[!~.]*.xlsx"))}
    blank = found.pop("blank")
    return [("Blank", blank), *((f"Example: {plain(name)}", path) for name, path in found.items())]
