"""All the widgets on one page, for people who want no code."""

from collections.abc import Callable
from pathlib import Path

import ipywidgets as ui

from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.traces.table import Traces
from threatmodel.widgets.explorer import Explorer
from threatmodel.widgets.form import Form
from threatmodel.widgets.parts import Frame, Panel, discard, styled
from threatmodel.widgets.reporter import Reporter
from threatmodel.widgets.simulator import Simulator
from threatmodel.widgets.upload import Uploader
from threatmodel.workspace.load import load_workspace
from threatmodel.workspace.model import Workspace

TABS = ("Paths", "Simulator", "Departments", "Upload", "Report")


class App(Frame):
    """A tab is built when it is opened, and again if the workspace's files have changed since."""

    def __init__(self, root: Path, traces_of: Callable[[Workspace], Traces]) -> None:
        self.root, self._traces_of = root, traces_of
        self.pages: dict[str, Frame] = {}
        self._built_on: dict[str, object] = {}
        self.tabs = styled(ui.ToggleButtons(options=TABS), "tm-tabs")
        self.tabs.observe(lambda change: self.switch_to(change.new), "value")
        self.status, self._page = Panel(), ui.VBox()
        super().__init__(self.tabs, self.status, self._page)
        self.switch_to(TABS[0])
        # With no department there are no paths yet, and the first thing to do is to bring one.
        if not any(root.glob("departments/[!.]*")):
            self.tabs.value = "Upload"

    def switch_to(self, tab: str) -> None:
        self._page.children = []
        with self.status.reporting():
            state = self._state_of_files()
            if self._built_on.get(tab) != state:
                self.status.say("Working it out…", "plain")
                old, self.pages[tab] = self.pages.get(tab), self._build(tab)
                if old and old is not self.pages[tab]:
                    discard(old)
                self._built_on[tab] = state
                self.status.show(())
            self._page.children = [self.pages[tab]]

    def _build(self, tab: str) -> Frame:
        old = self.pages.get(tab)
        if isinstance(old, Form):
            old.refresh()
            return old
        if tab == "Departments":
            return Form(self.root)
        if tab == "Upload":
            return old or Uploader(self.root)
        workspace = load_workspace(self.root, lenient=True)
        if tab == "Paths":
            return Explorer(find_paths(workspace))
        if tab == "Report":
            return Reporter(workspace, lambda: self._traces_of(workspace))
        simulator = Simulator(workspace, lambda: self._traces_of(workspace))
        if isinstance(old, Simulator) and old.candidate:
            simulator.resume(old.trial)
        return simulator

    def _state_of_files(self) -> object:
        """Changes whenever a file does, whether it was saved from this page or by someone else."""
        patterns = ("*.y*ml", "departments/*", "policies/**/*", "traces/**/*")
        found = (path for each in patterns for path in self.root.glob(each) if path.is_file())
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in found}
