"""A scope's verdict, and its report as a download."""

from base64 import b64encode
from collections.abc import Callable

import ipywidgets as ui
from markupsafe import Markup

from threatmodel.render.blocks import Figure
from threatmodel.traces.table import Traces
from threatmodel.verdict import view as verdict
from threatmodel.verdict.check import check
from threatmodel.verdict.report.page import report_html
from threatmodel.widgets.parts import Frame, Panel, button, row
from threatmodel.workspace.model import Workspace

_LINK = Markup(
    '<a download="{name}.html" href="data:text/html;base64,{page}" '
    'style="font-weight: bold; text-decoration: underline">Download the report</a>'
)


class Reporter(Frame):
    """It writes nothing into the workspace: the report goes to the browser."""

    def __init__(self, workspace: Workspace, traces: Callable[[], Traces]) -> None:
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
            traces = self._traces() if self._workspace.has_traces else None
            result = check(self._workspace, traces, self.scope.value)
            page = b64encode(report_html(result).encode()).decode()
            link = _LINK.format(name=f"report-{result.case.name}", page=page)
            self.result.show([Figure(lambda: link), *verdict.describe(result)])
