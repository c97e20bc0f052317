"""The simulator: change the rules, and see the asks, the chart and the paths change together."""

from difflib import unified_diff
from functools import partial
from typing import Any

import ipywidgets as ui

from threatmodel.core.findings import distinct
from threatmodel.core.memory import built_to_last
from threatmodel.core.terms import MODES, Mode
from threatmodel.paths.model import Paths
from threatmodel.paths.picture.lettering import plain
from threatmodel.render.blocks import TONES, Block, Callout, Code, Text, warning_callouts
from threatmodel.replays.result import Replay
from threatmodel.widgets import readout
from threatmodel.widgets.bench.draft import FILE, scope_of, words_for
from threatmodel.widgets.bench.results import Results
from threatmodel.widgets.bench.state import Bench
from threatmodel.widgets.calls.compared import KINDS
from threatmodel.widgets.calls.links import LinkPanel
from threatmodel.widgets.calls.listing import Filter
from threatmodel.widgets.calls.path_closer import PathCloser
from threatmodel.widgets.calls.table import CallTable
from threatmodel.widgets.document_bar import DocumentBar
from threatmodel.widgets.graph import Graph
from threatmodel.widgets.heartbeat import Heartbeat
from threatmodel.widgets.parts import Controls, Frame, Panel, button, column, row, shown_if, styled
from threatmodel.widgets.rule_editor import RuleEditor
from threatmodel.widgets.rule_menus.menus import RuleMenus
from threatmodel.widgets.rule_menus.notes import RuleNotes
from threatmodel.workspace.scopes import TOP, Scope, ScopeKey

_ROWS = 4


class Simulator(Frame):
    """`replay` and `paths` are the results on show, and `candidate` is what was changed."""

    @built_to_last()
    def __init__(self, bench: Bench, *, in_app: bool = False) -> None:
        self.bench, self._controls = bench, Controls()
        self._drawn: tuple[Results, Results] | None = None
        self._weeks: readout.Weeks | None = None
        self.status = Panel()
        self.figures, self.chart = LinkPanel(self.status), LinkPanel(self.status)
        self.alarms, self.notes, self.clashes, self._no_paths = Panel(), Panel(), Panel(), Panel()
        self.graph = Graph()
        self.bar, self.editor = DocumentBar(bench, self.status), RuleEditor(bench, self.status)
        self.under_editor = styled(ui.VBox(), "tm-under-editor")
        self._views: dict[str, ui.Widget] = {}
        self._view = ui.VBox()
        self.views = styled(self._controls.watch(ui.ToggleButtons(), self.show_view), "tm-tabs")
        self._choice = row(
            button("Keep mine", lambda: self.settle(keep_mine=True)),
            button("Take theirs", lambda: self.settle(keep_mine=False)),
        )
        work = row(*self.editor.boxes, styled(column(self.chart), "tm-chart"))
        super().__init__(
            *(() if in_app else [Heartbeat(self.beat)]),
            *(self.bar.box, self.bar.dialog, self._toolbar(), styled(work, "tm-work")),
            styled(ui.VBox([self.status]), "tm-status"),
            *(self.clashes, self._choice, self.under_editor, self.alarms, self.figures),
            *(self.views, self._view, self.notes),
        )
        self.calls, self.closer = CallTable(bench), PathCloser(bench, self.graph)
        self.menus = RuleMenus(bench, lambda: (self.scope_key, self.editor.place))
        self.lint = RuleNotes(bench, self.editor, self.status, self.show_calls)
        self.under_editor.children = [self.lint.panel]
        self.add_view("Paths", ui.VBox([self._no_paths, self.closer.box, self.graph]))
        self.add_view("Calls", self.calls.box)
        self.add_view("New rule", self.menus.box)
        bench.subscribe(self.refresh)
        bench.on_typing(self._typed)
        self.refresh()
        if bench.paths is None:
            self.show_view("Calls")

    @property
    def candidate(self) -> dict[str, Any]:
        return self.bench.trial.candidate

    @property
    def replay(self) -> Replay | None:
        return self.bench.replay

    @property
    def paths(self) -> Paths | None:
        return self.bench.paths

    @property
    def scope_key(self) -> ScopeKey:
        """The scope that is being edited, or the first that links the file that is."""
        if not (place := self.editor.place).startswith(FILE):
            return scope_of(place)
        owners = self.bench.workspace.own_documents
        return next((at.key for at, policy in owners if FILE + policy.name == place), TOP)

    def add_view(self, title: str, view: ui.Widget) -> None:
        """Another tab below the figures."""
        self._views[title], chosen = view, self.views.value or title
        with self._controls.filling():
            self.views.options = list(self._views)
        shown_if(len(self._views) > 1, self.views)
        self.show_view(chosen)

    def show_view(self, title: str) -> None:
        with self._controls.filling():
            self.views.value = title
        self._view.children = [self._views[title]]
        for part in (self.calls, self.menus):
            part.in_sight = part.box is self._views[title]
            part.draw()

    def show_calls(self, wanted: Filter) -> None:
        self.calls.browsing.show(wanted)
        self.show_view("Calls")
        self.calls.reveal()

    def beat(self) -> None:
        try:
            self.bench.follow_files()
        except Exception:
            # Not around the call, since reporting clears what was last said.
            with self.status.reporting():
                raise
        self.bar.show_files()
        self.bar.show_history()

    def set_mode(self, mode: Mode) -> None:
        with self.status.reporting():
            label = f"set {words_for(self.editor.place)} to {mode}"
            self.bench.edit(label, self.bench.trial.with_mode(self.scope_key, mode))

    def switch_mark(self) -> None:
        """Make the chosen tool a taint source in this scope, or no longer one."""
        with self.status.reporting():
            mark = not self._is_marked(tool := self.tool.value)
            draft = self.bench.trial.with_mark(self.scope_key, tool, mark)
            self.bench.edit(f"{'mark' if mark else 'unmark'} {tool}", draft)

    def settle(self, keep_mine: bool) -> None:
        with self.status.reporting():
            label = "keep your version" if keep_mine else "take the version on disk"
            self.bench.edit(label, self.bench.trial.with_clashes_settled(keep_mine))

    def refresh(self) -> None:
        bench = self.bench
        self.add_class("tm-busy")
        try:
            self.editor.show()
            self.bar.show()
            if self._drawn != (bench.results, bench.baseline):
                self._show_results()
            self._show_settings()
            self._show_alarms()
            self.lint.check()
            self.status.show([Text(bench.said, "muted")] if bench.said else ())
        finally:
            self.remove_class("tm-busy")

    def _typed(self) -> None:
        self.bar.show_history()
        self._show_alarms()

    def _toolbar(self) -> ui.Widget:
        self.scope = self._controls.watch(ui.Dropdown(description="Edit"), self._go_to)
        self.mode = self._controls.watch(ui.ToggleButtons(options=MODES), self.set_mode)
        self.tool = ui.Dropdown(description="Tool")
        self._controls.watch(self.tool, lambda _: self._show_settings())
        self.mark = button("", self.switch_mark, "A marked tool makes its session untrusted")
        return row(self.scope, self.mode, self.tool, self.mark)

    def _go_to(self, place: str) -> None:
        self.editor.show(place)
        self.menus.draw()
        self._show_settings()

    def _is_marked(self, tool: str) -> bool:
        return _marks(self.bench.workspace.scope_at(self.scope_key), tool)

    def _show_settings(self) -> None:
        bench = self.bench
        scope = bench.workspace.scope_at(self.scope_key)
        known = {tool.short_name for tool in bench.workspace.inventory.tools.values()}
        tools = sorted({*known, *self._recorded_tools} or scope.taint_sources)
        chosen = self.tool.value if self.tool.value in tools else next(iter(tools), None)
        touched = {*bench.draft.edited, *bench.draft.settings, *bench.draft.marks}
        touched.update(each.place for each in bench.draft.typed)
        with self._controls.filling():
            self.scope.options = [
                (plain(words_for(place), 60) + " (edited)" * (place in touched), place)
                for place in bench.trial.places
            ]
            self.scope.value, self.mode.value = self.editor.place, scope.mode
            self.tool.options = [
                (plain(tool) + " (marked)" * _marks(scope, tool), tool) for tool in tools
            ]
            self.tool.value = chosen
        self.mark.disabled = chosen is None
        self.mark.description = "Unmark" if chosen and self._is_marked(chosen) else "Mark"
        # A harness's own rules have no dry run and no marks.
        has_engine = scope.engine is not None and not self.editor.place.startswith(FILE)
        shown_if(has_engine, self.mode, self.tool, self.mark)

    def _show_results(self) -> None:
        """Work out everything before showing anything, so that the parts never disagree."""
        now, before = self.bench.results, self.bench.baseline
        tiles = readout.tiles_figure(readout.tiles_of(now), readout.tiles_of(before))
        links = {f"[data-calls={kind}]": [partial(self.show_calls, Filter(kind))] for kind in KINDS}
        links["[data-calls=paths]"] = [partial(self.show_view, "Paths")] * 2
        if replay := now.replay:
            if not self._weeks or self._weeks.traces is not replay.traces:
                self._weeks = readout.Weeks(replay.traces)
            bars = [partial(self.show_calls, Filter(week=each)) for each in self._weeks.mondays]
            chart = [self._weeks.chart(replay), readout.small_print(replay)]
            self.chart.show(chart, links | {".tm-mark": bars})
        else:
            self._weeks = None
            self.chart.show([Callout(f"The asks are unknown. {now.why_no_replay}")])
        other = self.bench.compared
        self.figures.show([tiles, *[Text(f"Compared with {other}.", "muted")] * bool(other)], links)
        shown_if(now.paths is not None, self.graph)
        if now.paths is None:
            self._no_paths.say(f"The paths are unknown. {now.why_no_paths}", "plain")
        else:
            self._no_paths.show(())
            self.graph.draw(now.paths, _ROWS, before=before.paths)
        self._drawn = now, before

    @property
    def _recorded_tools(self) -> list[str]:
        return self._weeks.tools if self._weeks else []

    def _show_alarms(self) -> None:
        bench, now = self.bench, self.bench.results
        answers = (each for each in (now.paths, now.replay) if each is not None)
        ordered = distinct([*now.workspace.warnings, *(w for a in answers for w in a.warnings)])
        bad = warning_callouts(w for w in ordered if TONES[w.severity] == "bad")
        self.alarms.show([*draft_alarms(bench), *readout.broken_rules(now), *bad])
        self.notes.show(warning_callouts(w for w in ordered if TONES[w.severity] != "bad"))
        blocks: list[Block] = []
        for place, clash in bench.trial.clashes.items():
            mine, theirs = ("".join(each).splitlines() for each in clash)
            lines = list(unified_diff(theirs, mine, lineterm="", n=1))[3:]
            words = f"Someone changed the same part of {words_for(place)} on disk as you did."
            blocks += [Callout(f"{words} Yours (+) is on show, and not theirs (-).", "warn")]
            blocks += [Code("\n".join(lines))]
        self.clashes.show(blocks)
        shown_if(bool(blocks), self._choice)


def _marks(scope: Scope, tool: str) -> bool:
    return tool.strip().lower() in scope.taint_sources


def draft_alarms(bench: Bench) -> list[Block]:
    """Each way in which the screen is not simply the draft laid over the files."""
    waiting = ", ".join(map(words_for, bench.trial.waiting))
    causes = {
        "Your edits are kept, but cannot be tried, and are not on show": bench.problem,
        "The files cannot be read now, so they are shown as they were": bench.unreadable,
        "Your edits are kept, but not tried, for what the workspace no longer has": waiting,
        "The draft is not on disk, so a reload would lose it": bench.unkept,
    }
    return [Callout(f"{words}: {cause}", "bad") for words, cause in causes.items() if cause]
