"""Takes a department's workbook, or a trace, into the workspace."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import ipywidgets as ui

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.files import create, replace_file
from threatmodel.core.locks import locked
from threatmodel.core.words import counted
from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.render.blocks import Block, Callout, Text, Tone, warning_callouts
from threatmodel.traces.read import read_traces
from threatmodel.widgets.bench.user_files import file_in, set_aside
from threatmodel.widgets.graph import Graph
from threatmodel.widgets.parts import Frame, Panel, problem_callouts, row
from threatmodel.workspace.departments.department_file import SUFFIXES, read_department_file
from threatmodel.workspace.load import load_workspace

_ROWS = 6
Take = Callable[[str, bytes], list[Block]]


class Uploader(Frame):
    """A file is read before it is kept, so one that cannot be read changes nothing."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.departments = self._chooser("Upload departments", self.take_department, *SUFFIXES)
        self.traces = self._chooser("Upload traces", self.take_trace)
        self.replace = ui.Checkbox(description="Replace what is there", indent=False)
        self.status, guidance = Panel(), Panel()
        self.graph = Graph(layout={"display": "none"})
        limit = "Copy a file over 250 MB into the workspace's folder yourself."
        guidance.show([Text(f"A department is a workbook or a YAML file. {limit}", "muted")])
        super().__init__(
            row(self.departments, self.traces, self.replace), guidance, self.status, self.graph
        )

    def receive(self, take: Take, files: Iterable[tuple[str, bytes]]) -> None:
        """One bad file does not hold back the others."""
        blocks: list[Block] = []
        self.graph.layout.display = "none"
        with self.status.reporting():
            for name, content in files:
                try:
                    blocks += take(name, content)
                except InputError as error:
                    blocks += [Callout(f"{name} was not kept.", "bad")]
                    blocks += problem_callouts(list(map(str, error.problems)))
            self.status.show(blocks)

    def take_department(self, name: str, content: bytes) -> list[Block]:
        target = file_in(self.root / "departments", name)
        file = read_department_file(Path(name), content)
        if file.problems:
            raise InputError(file.problems)
        with locked(target):
            before = load_workspace(self.root, lenient=True)
            earlier = [each.file for each in before.broken if each.name == file.name]
            if known := before.department_files.get(file.name):
                earlier.append(Path(known.document.file))
            if target.exists() and target not in earlier:
                message = "holds another department. Rename your file."
                raise InputError(message, Location(str(target)))
            blocks = self._keep(target, content, earlier)
        after = load_workspace(self.root, lenient=True)
        blocks += warning_callouts(
            each
            for each in after.warnings
            if each.scope == file.name or each not in before.warnings
        )
        if file.name in after.inventory.departments:
            self.graph.draw(find_paths(after), _ROWS, department=file.name)
            self.graph.layout.display = None
        return blocks

    def take_trace(self, name: str, content: bytes) -> list[Block]:
        target = file_in(self.root / "traces", name)
        with _as_file(name, content) as path:
            traces = read_traces(path)
        skipped = counted(len(traces.skipped), "unreadable line")
        tone: Tone = "warn" if traces.skipped else "plain"
        read = Text(f"It has {counted(len(traces), 'call')}; {skipped} skipped.", tone)
        with locked(target):
            return [*self._keep(target, content, [target] if target.exists() else []), read]

    def _keep(self, target: Path, content: bytes, earlier: list[Path]) -> list[Block]:
        if earlier and not self.replace.value:
            message = "is there already. Tick 'Replace what is there' and upload it again."
            raise InputError(message, Location(str(earlier[0])))
        said = f"Saved {target.parent.name}/{target.name}."
        for path in earlier:
            said += f" The earlier file is now {set_aside(self.root, path)}."
        replace_file(target, content)
        for path in earlier:
            if not path.samefile(target):
                path.unlink()
        return [Callout(said, "good")]

    def _chooser(self, text: str, take: Take, *suffixes: str) -> ui.FileUpload:
        chooser = ui.FileUpload(description=text, accept=",".join(suffixes), multiple=True, icon="")

        def chosen(_: object) -> None:
            if files := [(each.name, bytes(each.content)) for each in chooser.value]:
                # Emptied, so that choosing the same file again is a change too.
                chooser.value = ()
                self.receive(take, files)

        chooser.observe(chosen, "value")
        return chooser


@contextmanager
def _as_file(name: str, content: bytes) -> Iterator[Path]:
    """The upload as a file for the readers. Their errors name it as its owner knows it."""
    with TemporaryDirectory() as folder:
        create(path := Path(folder, name), content)
        try:
            yield path
        except InputError as error:
            texts = (str(each).replace(folder + os.sep, "") for each in error.problems)
            raise InputError(map(Problem, texts)) from None
