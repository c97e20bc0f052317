"""The simulator: change the rules, and see the asks, the chart and the paths change together."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets as ui

from threatmodel.core.errors import InputError
from threatmodel.core.files import save
from threatmodel.core.findings import distinct
from threatmodel.core.locks import locked
from threatmodel.core.memory import collector_paused
from threatmodel.core.terms import MODES, Mode
from threatmodel.paths.model import Paths
from threatmodel.paths.picture.lettering import plain
from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.render.blocks import TONES, Callout, warning_callouts
from threatmodel.replays.honest_sessions import HonestWork
from threatmodel.replays.result import Replay, replay
from threatmodel.traces.table import Traces
from threatmodel.widgets import readout
from threatmodel.widgets.edits import Edits, RawRule
from threatmodel.widgets.graph import Graph
from threatmodel.widgets.parts import Controls, Frame, Panel, button, column, file_in, row, styled
from threatmodel.widgets.rule_editor import RuleEditor
from threatmodel.workspace.candidates import candidate_text
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import ScopeKey

_ROWS = 4


class Simulator(Frame):
    """`replay` and `paths` are the results on show, and `candidate` is what was changed."""

    def __init__(self, workspace: Workspace, traces: Callable[[], Traces]) -> None:
        self.trial = Edits(workspace)
        self.replay: Replay | None = None
        self._history: list[Edits] = []
        self._before: list[readout.Tile] = []
        self._first_paths: Paths | None = None
        self._saved: dict[Path, bytes] = {}
        self._traces, self._no_traces = _read(traces)
        self._weeks = self._traces and readout.Weeks(self._traces)
        self._work = HonestWork(self._traces, workspace) if self._traces else None
        self.status, self.figures, self.chart = Panel(), Panel(), Panel()
        self.alarms, self.notes, self._save_status = Panel(), Panel(), Panel()
        self.graph = Graph()
        self.editor = RuleEditor(self._set_rules, self.status)
        self._controls = Controls()
        work = row(*self.editor.boxes, styled(column(self.chart), "tm-chart"))
        super().__init__(
            self._toolbar(workspace),
            self._save_status,
            styled(work, "tm-work"),
            self.status,
            self.alarms,
            self.figures,
            self.graph,
            self.notes,
        )
        self._try(self.trial)
        self.show_scope()

    @property
    def candidate(self) -> dict[str, Any]:
        return self.trial.candidate

    def show_scope(self) -> None:
        self.editor.show(self.trial.rules_of(self._key))
        self._show_settings()

    def resume(self, trial: Edits) -> None:
        """Take over the edits that were made before the workspace was loaded again."""
        with self.status.reporting():
            self._edit(trial.moved_to(self.trial.base))
            self.show_scope()

    def set_mode(self, mode: Mode) -> None:
        with self.status.reporting():
            self._edit(self.trial.with_mode(self._key, mode))

    def switch_mark(self) -> None:
        """Make the chosen tool a taint source in this scope, or no longer one."""
        with self.status.reporting():
            tool = self.tool.value
            self._edit(self.trial.with_mark(self._key, tool, not self._is_marked(tool)))

    def undo(self) -> None:
        with self.status.reporting():
            if self._history:
                self._try(self._history.pop())
                self.show_scope()

    def save(self) -> None:
        """Write the candidate. The only file that it replaces is one that it wrote itself."""
        with self._save_status.reporting():
            if not self.candidate:
                raise InputError("Nothing has been changed yet, so there is nothing to save.")
            base = self.trial.base
            name = self.file_name.value.strip().removesuffix(".yaml")
            path = file_in((base.root or Path()) / "candidates", f"{name}.yaml")
            with locked(path):
                if path.exists() and path.read_bytes() != self._saved.get(path):
                    raise InputError(f"candidates/{path.name} exists already. Choose another name.")
                after = "".join(f"# Apply {plain(each)} first.\n" for each in base.candidates)
                self._saved[path] = (after + candidate_text(self.candidate)).encode()
                save(path, self._saved[path], overwrite=True)
            self._save_status.say(f"Saved. Try it with --candidate candidates/{path.name}")

    @property
    def _key(self) -> ScopeKey:
        key: ScopeKey = self.scope.value
        return key

    def _toolbar(self, workspace: Workspace) -> ui.Widget:
        scopes = [(plain(layer.label), key) for key, layer in workspace.layers.items()]
        self.scope = ui.Dropdown(description="Scope", options=scopes)
        self.mode = ui.ToggleButtons(options=MODES)
        self.tool = ui.Dropdown(description="Tool")
        self.mark = button("", self.switch_mark, "A marked tool makes its session untrusted")
        self._controls.watch(self.scope, lambda _: self.show_scope())
        self._controls.watch(self.mode, self.set_mode)
        self._controls.watch(self.tool, lambda _: self._show_settings())
        self._tools = {tool.short_name for tool in workspace.inventory.tools.values()}
        if self._traces:
            self._tools.update(self._traces.calls["tool"].unique())
        self.file_name = ui.Text("my-changes", placeholder="the candidate's name")
        saving = row(self.file_name, button("Save as a candidate", self.save, main=True))
        undo = button("Undo", self.undo)
        return row(self.scope, self.mode, self.tool, self.mark, undo, styled(saving, "tm-saving"))

    def _is_marked(self, tool: str) -> bool:
        return tool.strip().lower() in self.trial.workspace.scope_at(self._key).taint_sources

    def _show_settings(self) -> None:
        scope = self.trial.workspace.scope_at(self._key)
        tools = sorted(self._tools or scope.taint_sources)
        chosen = self.tool.value if self.tool.value in tools else next(iter(tools), None)
        with self._controls.filling():
            self.mode.value = scope.mode
            self.tool.options = [
                (plain(tool) + " (marked)" * self._is_marked(tool), tool) for tool in tools
            ]
            self.tool.value = chosen
        self.mark.disabled = chosen is None
        self.mark.description = "Unmark" if chosen and self._is_marked(chosen) else "Mark"

    def _set_rules(self, rules: list[RawRule]) -> None:
        self._edit(self.trial.with_rules(self._key, rules))

    def _edit(self, trial: Edits) -> None:
        earlier = self.trial
        self._try(trial)
        self._history.append(earlier)
        self._show_settings()
        self._save_status.show(())

    @collector_paused()
    def _try(self, trial: Edits) -> None:
        """Work out everything before showing anything, so that the parts never disagree."""
        self.add_class("tm-busy")
        try:
            replayed = None if self._traces is None else replay(self._traces, trial.workspace)
            self.trial, self.replay, self.paths = trial, replayed, find_paths(trial.workspace)
            self._show_results()
        finally:
            self.remove_class("tm-busy")

    def _show_results(self) -> None:
        tiles = readout.path_tiles(self.paths)
        warnings = self.paths.warnings
        if self.replay and self._weeks and self._work:
            tiles = readout.load_tiles(self.replay, self._work) + tiles
            warnings += self.replay.warnings
            self.chart.show([self._weeks.chart(self.replay), readout.small_print(self.replay)])
        else:
            self.chart.show([Callout(f"The asks are unknown. {self._no_traces}")])
        self._before = self._before or tiles
        self.figures.show([readout.tiles_figure(tiles, self._before)])
        self._first_paths = self._first_paths or self.paths
        self.graph.draw(self.paths, _ROWS, before=self._first_paths)
        ordered = distinct(warnings)
        self.alarms.show(warning_callouts(w for w in ordered if TONES[w.severity] == "bad"))
        self.notes.show(warning_callouts(w for w in ordered if TONES[w.severity] != "bad"))


def _read(traces: Callable[[], Traces]) -> tuple[Traces | None, str]:
    """The traces, or why there are none. The paths can be tried without them."""
    try:
        found = traces()
    except InputError as error:
        return None, str(error)
    return (found, "") if len(found) else (None, "The traces hold no tool calls.")
