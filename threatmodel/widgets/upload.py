"""Takes a department's workbook, or a trace, into the workspace."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import ipywidgets as ui

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.files import create, replace_file
from threatmodel.core.locks import locked
from threatmodel.core.words import counted
from threatmodel.render.blocks import Block, Callout, Text, Tone, brief_warnings
from threatmodel.traces.read import read_traces
from threatmodel.widgets.bench.user_files import file_in
from threatmodel.widgets.department_picture import DepartmentPicture
from threatmodel.widgets.mistakes import mistakes_table
from threatmodel.widgets.parts import Frame, Panel, button, card, column, row, shown_if, styled
from threatmodel.workspace.department_store import (
    DepartmentStore,
    NeedsConsent,
    NeedsName,
    set_aside,
)
from threatmodel.workspace.departments.department_file import SUFFIXES
from threatmodel.workspace.load import load_workspace

_ABOUT_THE_FILE = ("ignored-sheet", "empty-sheet", "unanswered-questions")


class Upload(NamedTuple):
    """A file, and what its sender has answered about it."""

    file_name: str
    content: bytes
    department: str = ""
    may_replace: bool = False


Take = Callable[[Upload], list[Block]]


class Uploader(Frame):
    """A file is checked against the whole workspace first, so a bad one changes nothing."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._waiting: list[tuple[Take, Upload, InputError]] = []
        self._shown: str | None = None
        self.status, self.question, self.picture = Panel(), Panel(), DepartmentPicture()
        self.name = ui.Text(placeholder="such as: legal")
        # The box sends a message when Enter is pressed in it.
        self.name.on_msg(lambda *_: self._use_name())
        self._naming = row(self.name, button("Use this name", self._use_name, main=True))
        self._consenting = row(button("Replace it", self.answer, main=True))
        answers = row(self._naming, self._consenting, button("Cancel", self.cancel))
        self._asking = styled(column(self.question, answers), "tm-card", "tm-asking")
        ways = (
            card(
                "A department's workbook",
                "Every answer is checked first. If one is wrong, nothing changes, and you see "
                "which cells to mend.",
                chooser("Upload a workbook", partial(self.receive, self.take_department), True),
            ),
            card(
                "For IT: records of agents' work",
                "These traces show how often the rules would interrupt honest work. Copy a file "
                "over 250 MB into the traces folder yourself.",
                chooser("Upload traces", partial(self.receive, self.take_trace)),
            ),
        )
        super().__init__(styled(ui.Box(ways), "tm-cards"), self._asking, self.status, self.picture)
        styled(self, "tm-upload")
        self._ask()

    def receive(self, take: Take, files: Iterable[tuple[str, bytes]]) -> None:
        """One bad file does not hold back the others."""
        self._shown = None
        self._take(take, [Upload(*each) for each in files])

    def answer(self) -> None:
        """Go on with the file that was asked about. The answer holds for that file alone."""
        if self._waiting:
            take, upload, question = self._waiting.pop(0)
            if isinstance(question, NeedsName):
                upload = upload._replace(department=self.name.value)
            else:
                upload = upload._replace(may_replace=True)
            later, self._waiting = self._waiting, []
            self._take(take, [upload])
            self._waiting += later
            self._ask()

    def cancel(self) -> None:
        if self._waiting:
            self.status.say(f"{self._waiting.pop(0)[1].file_name} was not kept.", "plain")
            self._ask()

    def refresh(self) -> None:
        """Draw the last upload's department as it is now."""
        workspace = load_workspace(self.root, lenient=True)
        known = {*workspace.inventory.departments, *(each.name for each in workspace.broken)}
        if self._shown and self._shown in known:
            self.picture.draw(workspace, self._shown)
        else:
            self.picture.clear()

    def take_department(self, upload: Upload) -> list[Block]:
        self._shown = name = DepartmentStore(self.root).add(
            upload.file_name, upload.content, name=upload.department, may_replace=upload.may_replace
        )
        workspace = load_workspace(self.root, lenient=True)
        file = workspace.inventory.departments[name].location.file
        notes = (n for n in workspace.notes if n.location and n.location.file == file)
        kept = " The earlier version can be restored from the app's home." * upload.may_replace
        return [
            Callout(f"Saved the department {name}.{kept}", "good"),
            *brief_warnings(each for each in notes if each.check in _ABOUT_THE_FILE),
        ]

    def take_trace(self, upload: Upload) -> list[Block]:
        target = file_in(self.root / "traces", upload.file_name)
        with _as_file(upload.file_name, upload.content) as path:
            traces = read_traces(path)
        with locked(target):
            if target.exists():
                if not upload.may_replace:
                    raise NeedsConsent(f"A trace named {target.name} is here already.")
                set_aside(self.root, target)
            replace_file(target, upload.content)
        skipped = counted(len(traces.skipped), "unreadable line")
        tone: Tone = "warn" if traces.skipped else "plain"
        return [
            Callout(f"Saved traces/{target.name}.", "good"),
            Text(f"It has {counted(len(traces), 'call')}; {skipped} skipped.", tone),
        ]

    def _take(self, take: Take, uploads: list[Upload]) -> None:
        blocks: list[Block] = []
        with self.status.reporting():
            for upload in uploads:
                try:
                    blocks += take(upload)
                except (NeedsName, NeedsConsent) as question:
                    self._waiting.append((take, upload, question))
                except InputError as error:
                    number = counted(len(error.problems), "thing")
                    words = f"was not kept, and nothing has changed. It has {number} to mend."
                    blocks += [Callout(f"{upload.file_name} {words}", "bad")]
                    blocks += [mistakes_table(error.problems)]
            self.status.show(blocks)
            self.refresh()
        self._ask()

    def _use_name(self) -> None:
        if self.name.value.strip():
            self.answer()

    def _ask(self) -> None:
        shown_if(bool(self._waiting), self._asking)
        self.name.value = ""
        self.question.show(())
        if self._waiting:
            _, upload, question = self._waiting[0]
            naming = isinstance(question, NeedsName)
            replacing = f"Replace it with {upload.file_name}? A copy of the earlier one is kept."
            self.question.show(
                [Text(f"{question} {'What is it called?' if naming else replacing}")]
            )
            shown_if(naming, self._naming)
            shown_if(not naming, self._consenting)


def chooser(
    text: str, receive: Callable[[list[tuple[str, bytes]]], object], for_departments: bool = False
) -> ui.FileUpload:
    """A button that opens the browser's choice of files."""
    made = ui.FileUpload(description=text, tooltip=text, multiple=True, icon="")
    if for_departments:
        made.accept, made.button_style = ",".join(SUFFIXES), "primary"

    def chosen(_: object) -> None:
        if files := [(each.name, bytes(each.content)) for each in made.value]:
            # Emptied, so that choosing the same file again is a change too.
            made.value = ()
            receive(files)

    made.observe(chosen, "value")
    return made


@contextmanager
def _as_file(name: str, content: bytes) -> Iterator[Path]:
    """The upload as a file for the readers. Their errors name it as its owner knows it."""
    with TemporaryDirectory() as folder:
        create(path := Path(folder, name), content)
        try:
            yield path
        except InputError as error:
            texts = (str(each).replace(folder + os.sep, "") for each in error.problems)
            raise InputError(Problem(text, Location(name)) for text in texts) from None
