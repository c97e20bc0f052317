"""One department's answer in a sentence, above its picture."""

import ipywidgets as ui

from threatmodel.widgets.graph import Graph
from threatmodel.widgets.parts import Panel, shown_if, styled
from threatmodel.widgets.progress import paths_if_any, where_it_stands
from threatmodel.workspace.model import Workspace

_ROWS = 6


class DepartmentPicture(ui.VBox):  # type: ignore[misc]
    def __init__(self) -> None:
        self.answer, self.graph = Panel(), Graph()
        super().__init__([self.answer, self.graph])
        styled(self, "tm-column", "tm-own-picture")
        self.clear()

    def draw(self, workspace: Workspace, department: str) -> None:
        if department not in workspace.inventory.departments:
            self.clear()
            self.answer.say(f"{department} has no picture until its mistakes are mended.", "bad")
            return
        paths = paths_if_any(workspace)
        self.answer.show(where_it_stands(workspace, paths, department))
        has_paths = bool(paths and paths.touching(f"department:{department}").pairs)
        if paths and has_paths:
            self.graph.draw(paths, _ROWS, department=department)
        shown_if(has_paths, self.graph)

    def clear(self) -> None:
        self.answer.show(())
        shown_if(False, self.graph)
