"""The page to sign, and the whole report as a download."""

from collections.abc import Callable

import ipywidgets as ui

from threatmodel.paths.picture.lettering import plain
from threatmodel.render.blocks import Figure, Text
from threatmodel.traces.table import Traces
from threatmodel.verdict.check import check
from threatmodel.verdict.report.decision import decision_html
from threatmodel.verdict.report.page import report_html
from threatmodel.widgets.parts import Frame, Panel, button, download, row, styled
from threatmodel.widgets.progress import left_out
from threatmodel.workspace.department_store import file_stem
from threatmodel.workspace.model import Workspace

_WHAT = (
    "Choose a department and make its report. The first page is the one to sign, and is shown "
    "here. The download adds the evidence, and can be printed."
)


class Reporter(Frame):
    """It writes nothing into the workspace: the report goes to the browser."""

    def __init__(
        self, workspace: Callable[[], Workspace], traces: Callable[[], Traces | None]
    ) -> None:
        """`workspace` gives it as its files have it at that moment."""
        self._workspace, self._traces = workspace, traces
        self.scope = ui.Dropdown(description="Report on")
        self.link, self.status, self.page = Panel(), Panel(), styled(Panel(), "tm-sheet")
        self.scope.observe(lambda _: self._clear(), "value")
        make = button("Make the report", self.make, main=True)
        top = styled(row(self.scope, make, self.link), "tm-signing")
        super().__init__(top, self.status, self.page)
        self.refresh()

    def refresh(self) -> Workspace:
        """List the departments that are there now. A report of earlier files goes."""
        workspace, chosen = self._workspace(), self.scope.value
        scopes = {f"department:{name}": plain(name) for name in workspace.inventory.departments}
        self.scope.options = [("All departments", ""), *((n, s) for s, n in scopes.items())]
        self.scope.value = chosen if chosen in scopes else ""
        self._clear()
        self.status.show([Text(_WHAT, "muted"), *left_out(workspace)])
        return workspace

    def make(self) -> None:
        with self.status.reporting():
            self._clear()
            scope, workspace = self.scope.value, self.refresh()
            self.status.say("Working it out…", "plain")
            result = check(workspace, self._traces(), scope or None)
            name = f"report-{file_stem(plain(result.case.name))}.html"
            self.link.show([download(name, report_html(result), "Download the report")])
            self.page.show([Figure(lambda: decision_html(result))])
            self.status.show(left_out(workspace))

    def _clear(self) -> None:
        self.link.show(())
        self.page.show(())
