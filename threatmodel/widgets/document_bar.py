"""The candidate as a document: its name, open, undo, save, compare, apply and export."""

from collections.abc import Callable
from pathlib import Path

import ipywidgets as ui

from threatmodel.paths.picture.lettering import plain
from threatmodel.policy.languages.lookup import ENGINE, LANGUAGES
from threatmodel.policy.languages.whose_rules import native_of
from threatmodel.render.blocks import Block, Code, Text
from threatmodel.rules.diff.view import describe
from threatmodel.widgets.bench import documents
from threatmodel.widgets.bench.applying import Applying
from threatmodel.widgets.bench.state import Bench
from threatmodel.widgets.parts import Controls, Panel, button, download, row, shown_if, styled
from threatmodel.workspace.candidates import read_candidate

_OPEN, _WORKSPACE = "Open…", "the workspace as it is"


def candidate_words(bench: Bench) -> str:
    """What is on show, in the same words on every tab."""
    if bench.problem or not (names := bench.workspace.candidates or bench.draft.name):
        return "No candidate: the workspace as it is"
    return f"Candidate: {plain(names if isinstance(names, str) else names[-1], 60)}"


class DocumentBar:
    """`dialog` holds whichever of Save as, Compare, Apply and Export is open."""

    def __init__(self, bench: Bench, status: Panel) -> None:
        self._bench, self._status, self._controls = bench, status, Controls()
        self._applying: Applying | None = None
        self._refill: Callable[[], object] | None = None
        self.title = styled(ui.Label(), "tm-title")
        self.opener = styled(self._controls.watch(ui.Dropdown(), self.open), "tm-opener")
        self.undo = button("Undo", lambda: self._do(bench.undo))
        self.redo = button("Redo", lambda: self._do(bench.redo))
        self.name = ui.Text("my-changes", description="Name", placeholder="the candidate's name")
        self.other = self._controls.watch(ui.Dropdown(description="Compare with"), self.compare)
        first = bench.workspace.scope().rulesets[0]
        own = native_of(first) or ENGINE
        self.language = ui.Dropdown(
            description="Export for", options=list(LANGUAGES), value=own.name
        )
        self._controls.watch(self.language, lambda _: self.show_export())
        self.answer = styled(Panel(), "tm-answer")
        self._replace = button("Replace it", lambda: self.save_as(replacing=True))
        self._saving = (self.name, button("Save the file", self.save_as, main=True), self._replace)
        self._write = button("Change these files", self.apply, main=True)
        self._close, self._choices = button("Close", self.close), row()
        self.dialog = styled(ui.VBox([self._choices, self.answer]), "tm-dialog")
        buttons = row(
            *(self.opener, self.undo, self.redo),
            button("Save", self.save, main=True),
            button("Save as…", self.ask_for_name),
            button("Compare…", self.show_comparison, "With the workspace or another candidate"),
            button("Apply…", self.show_applying, "Write the changes into your own files"),
            button("Export…", self.show_export, "The files to give the engine or a harness"),
        )
        self.box = row(self.title, buttons)
        self.close()

    def show(self) -> None:
        """After a change. An open dialog is worked out again, or else closed."""
        self.show_history()
        self.show_files()
        if self._refill:
            self._refill()

    def show_history(self) -> None:
        history = self._bench.history
        later = history.steps[history.at + 1 :]
        self.undo.disabled, self.redo.disabled = not history.at, not later
        self.undo.tooltip = plain(f"Undo: {history.now.label}") if history.at else ""
        self.redo.tooltip = plain(f"Redo: {later[0].label}") if later else ""
        saved = self._bench.is_saved and not self._bench.draft.typed
        self.title.value = candidate_words(self._bench) + " (saved)" * saved

    def show_files(self) -> None:
        names = [(plain(name, 60), name) for name in documents.candidate_files(self._bench)]
        drafts = documents.other_drafts(self._bench).items()
        with self._controls.filling():
            for menu, options, value in (
                (self.opener, ((_OPEN, 0), (f"None: {_WORKSPACE}", ""), *names, *drafts), 0),
                (self.other, ((_WORKSPACE, ""), *names), self._bench.compared or ""),
            ):
                if options != menu.options:
                    menu.options = options
                menu.value = value if value in dict(options).values() else None

    def open(self, choice: str | Path) -> None:
        if isinstance(choice, Path):
            self._do(lambda: documents.open_draft(self._bench, choice))
        else:
            self._do(lambda: documents.open_candidate(self._bench, choice or None))
        self.show_files()

    def save(self) -> None:
        if not self._bench.draft.name:
            self.ask_for_name()
            return
        with self._status.reporting():
            try:
                documents.save(self._bench)
            except documents.TakenError as error:
                self.ask_for_name()
                self.answer.say(str(error), "bad")
                shown_if(True, self._replace)

    def ask_for_name(self) -> None:
        self.name.value = Path(self._bench.draft.name or "").stem or self.name.value
        shown_if(False, self._replace)
        self._open_dialog(lambda: self.answer.show(()), *self._saving)

    def save_as(self, replacing: bool = False) -> None:
        shown_if(False, self._replace)
        with self.answer.reporting():
            try:
                documents.save(self._bench, self.name.value, replacing=replacing)
            except documents.TakenError:
                shown_if(True, self._replace)
                raise
            self.close()

    def show_comparison(self) -> None:
        self._open_dialog(
            lambda: self.answer.show(describe(documents.comparison(self._bench))[1:]), self.other
        )

    def compare(self, name: str) -> None:
        with self.answer.reporting():
            self._bench.compare_with(read_candidate(self._bench.folder / name) if name else None)
        self.show_files()

    def show_applying(self) -> None:
        def fill() -> None:
            self._applying, self._write.disabled = None, True
            self._applying = Applying(self._bench)
            blocks: list[Block] = []
            for path, lines in self._applying.differences().items():
                blocks += [Text(str(path), "muted"), Code(lines)]
            self.answer.show(blocks)
            self._write.disabled = False

        self._open_dialog(fill, self._write)

    def apply(self) -> None:
        if applying := self._applying:
            self.close()
            self._do(applying.write)

    def show_export(self) -> None:
        def fill() -> None:
            self.answer.say("Working it out…", "plain")
            blocks, files = documents.exported(self._bench, self.language.value)
            links = (download(name, text, f"Download {name}") for name, text in files.items())
            self.answer.show([*links, *blocks])

        self._open_dialog(fill, self.language)

    def close(self) -> None:
        self._refill = self._applying = None
        self.answer.show(())
        shown_if(False, self.dialog)

    def _open_dialog(self, fill: Callable[[], object], *controls: ui.Widget) -> None:
        def refill() -> None:
            with self.answer.reporting():
                fill()

        self._choices.children = [*controls, self._close]
        shown_if(True, self.dialog)
        self._refill = None
        refill()
        self._refill = refill

    def _do(self, action: Callable[[], object]) -> None:
        with self._status.reporting():
            action()
