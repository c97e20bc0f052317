"""All the widgets on one page, for people who want no code."""

from collections.abc import Callable
from pathlib import Path

import ipywidgets as ui

from threatmodel.core.errors import InputError
from threatmodel.paths.model import Path as Way
from threatmodel.widgets.bench.on_disk import workspace_stamps
from threatmodel.widgets.bench.state import Bench
from threatmodel.widgets.document_bar import candidate_words
from threatmodel.widgets.explorer import Explorer
from threatmodel.widgets.form import Form
from threatmodel.widgets.heartbeat import Heartbeat
from threatmodel.widgets.home import Home
from threatmodel.widgets.parts import Frame, Panel, discard, row, styled
from threatmodel.widgets.progress import not_drawn, where_it_stands
from threatmodel.widgets.reporter import Reporter
from threatmodel.widgets.simulator import Simulator, draft_alarms
from threatmodel.widgets.upload import Uploader
from threatmodel.workspace.model import Workspace

TABS = ("Home", "Departments", "Upload", "Paths", "Simulator", "Report")
_OF_THE_CANDIDATE = ("Paths", "Report")


class App(Frame):
    """Paths, Simulator and Report show one bench. Loose policies get only the simulator."""

    def __init__(self, root: Path | None, open_bench: Callable[[], Bench]) -> None:
        self.root, self._open_bench = root, open_bench
        self._bench: Bench | None = None
        self.pages: dict[str, Frame] = {}
        self._built_on: dict[str, object] = {}
        self._tab = self._first_tab()
        self.tabs = ui.ToggleButtons(options=TABS if root else ["Simulator"], value=self._tab)
        self.tabs.observe(lambda change: self.switch_to(change.new), "value")
        self.title, self.status, self._page = ui.Label(), Panel(), ui.VBox()
        top = styled(row(self.tabs, styled(self.title, "tm-aside")), "tm-tabs")
        super().__init__(Heartbeat(self.beat), *[top] * bool(root), self.status, self._page)
        self.switch_to(self._tab)

    @property
    def bench(self) -> Bench:
        """Opened when first needed, since the form and the uploader work on a broken workspace."""
        self._bench = self._bench or self._open_bench()
        return self._bench

    def switch_to(self, tab: str) -> None:
        self._tab, self._page.children, self.title.value = tab, [], ""
        with self.status.reporting():
            self.status.say("Working it out…", "plain")
            state: object = self.root and workspace_stamps(self.root)
            if tab in (*_OF_THE_CANDIDATE, "Simulator"):
                self.bench.follow_files(traces_too=True)
                state = self.bench.results
            if tab not in self.pages or self._built_on[tab] != state or tab == "Home":
                old, self.pages[tab] = self.pages.get(tab), self._build(tab)
                if old and old is not self.pages[tab]:
                    discard(old)
                self._built_on[tab] = state
            self.status.show(draft_alarms(self.bench) if tab in _OF_THE_CANDIDATE else ())
            self.title.value = candidate_words(self.bench) if tab in _OF_THE_CANDIDATE else ""
            self._page.children = [self.pages[tab]]

    def beat(self) -> None:
        if isinstance(page := self.pages.get(self._tab), Simulator):
            page.beat()
        elif self._tab in _OF_THE_CANDIDATE and self._bench and self._bench.follow_files():
            self.switch_to(self._tab)
        elif isinstance(page, Home | Uploader):
            state = workspace_stamps(page.root)
            if state != self._built_on[self._tab]:
                self._built_on[self._tab] = state
                with self.status.reporting():
                    page.refresh()

    def _first_tab(self) -> str:
        """Whoever has brought traces and no department has come to work on rules."""
        if self.root and any(self.root.glob("departments/[!.]*")):
            return "Home"
        return "Home" if self.root and not any(self.root.glob("traces/[!.]*")) else "Simulator"

    def _open_form(self, department: Path | None) -> None:
        self.tabs.value = "Departments"
        if isinstance(form := self.pages.get("Departments"), Form):
            form.refresh(department) if department else form.start_new()

    def _upload(self, files: list[tuple[str, bytes]]) -> None:
        self.tabs.value = "Upload"
        if isinstance(uploader := self.pages.get("Upload"), Uploader):
            uploader.receive(uploader.take_department, files)

    def _close_path(self, path: Way) -> None:
        self.tabs.value = "Simulator"
        if isinstance(simulator := self.pages.get("Simulator"), Simulator):
            simulator.show_view("Paths")
            with simulator.closer.status.reporting():
                simulator.closer.offer(path)

    def _workspace_now(self) -> Workspace:
        self.bench.follow_files(traces_too=True)
        if self.bench.unreadable:
            raise InputError(self.bench.unreadable)
        return self.bench.results.workspace

    def _build(self, tab: str) -> Frame:
        old = self.pages.get(tab)
        if isinstance(old, Form | Home | Uploader | Reporter):
            old.refresh()
        if old and tab != "Paths":
            return old
        if self.root and tab == "Home":
            return Home(self.root, self._open_form, self._upload)
        if self.root and tab in ("Departments", "Upload"):
            return Form(self.root, in_app=True) if tab == "Departments" else Uploader(self.root)
        if tab == "Simulator":
            return Simulator(self.bench, in_app=True)
        if tab == "Report":
            return Reporter(self._workspace_now, lambda: self.bench.results.traces_if_any())
        results = self.bench.results
        if not results.workspace.inventory.agents:
            return Frame(Panel(*where_it_stands(results.workspace, None, None)))
        if results.paths is None:
            raise InputError(results.why_no_paths)
        explorer = Explorer(results.paths, self._close_path)
        explorer.children += (Panel(*not_drawn(results.workspace, results.paths)),)
        return explorer
