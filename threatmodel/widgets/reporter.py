"""A scope's verdict, and its report as a download."""

from collections.abc import Callable

import ipywidgets as ui

from threatmodel.traces.table import Traces
from threatmodel.verdict import view as verdict
from threatmodel.verdict.check import check
from threatmodel.verdict.report.page import report_html
from threatmodel.widgets.parts import Frame, Panel, button, download, row
from threatmodel.workspace.model import Workspace


class Reporter(Frame):
    """It writes nothing into the workspace: the report goes to the browser."""

    def __init__(self, workspace: Workspace, traces: Callable[[], Traces | None]) -> None:
        self._workspace, self._traces = workspace, traces
        departments = [(name, f"department:{name}") for name in workspace.inventory.departments]
        self.scope = ui.Dropdown(options=[("All departments", None), *departments], index=0)
        self.result = Panel()
        self.scope.observe(lambda _: self.result.show(()), "value")
        make = button("Make the report", self.make, main=True)
        super().__init__(row(self.scope, make), self.result)

    def make(self) -> None:
        with self.result.reporting():
            self.result.say("Working it out…", "plain")
            result = check(self._workspace, self._traces(), self.scope.value)
            name = f"report-{result.case.name}.html"
            link = download(name, report_html(result), "Download the report")
            self.result.show([link, *verdict.describe(result)])
