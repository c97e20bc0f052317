"""The example that the lessons run on, and beside it the participant's own departments."""

import atexit
import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import gettempdir, mkdtemp

import ipywidgets as ui
import psutil

from threatmodel.api import (
    File,
    InputError,
    Workspace,
    create_coding_team,
    create_workspace,
    excerpt,
    load,
    read_receipt,
)
from threatmodel.core.notebook_steps import EXAMPLE_PREFIX
from threatmodel.paths.assumptions import ASSUMPTIONS
from threatmodel.render.blocks import Callout, Figure, Table, as_text
from threatmodel.render.result import Shown
from threatmodel.widgets.answers import Question
from threatmodel.widgets.parts import Frame, Panel
from threatmodel.workshop import exercises
from threatmodel.workshop.guide import Guide, saved_report
from threatmodel.workshop.short_answers import in_short, interruptions, said, without_columns

OWN_FOLDER = "my-organization"
_NONE_YET = "You have not described your department yet. Do that at the end of notebook 2."


class Workshop:
    """`company` is a fresh copy of the example, whatever has been done to the files in `folder`.

    `mine` is a workspace of its own, so that a participant's hr never meets the example's.
    """

    in_short = staticmethod(in_short)
    interruptions = staticmethod(interruptions)

    def __init__(self, folder: File = "..") -> None:
        self._folder, self.example = Path(folder), _fresh_example()
        self.company = load(self.example)
        # It is there already, or else `mine` says what is wrong with it.
        with suppress(InputError):
            create_workspace(self._folder / OWN_FOLDER, empty=True)
        self.mine = Guide(self._folder / OWN_FOLDER, _NONE_YET)

    @cached_property
    def proposal(self) -> Workspace:
        """The company with the changes that guard every path that matters."""
        return self.company.with_candidate(self.example / "candidates" / "good.yaml")

    def incident(self, name: str, rules: str | None = None) -> Workspace:
        folder = self.example / "incidents" / name
        incident = load(folder)
        return (
            incident.with_candidate(folder / "candidates" / f"{rules}.yaml") if rules else incident
        )

    def picture(self, workspace: Workspace) -> Shown:
        return in_short(workspace.paths(), Figure)

    def by_rule(self, replay: Shown) -> Shown:
        return without_columns(excerpt(replay, "By rule"), "Written at")

    def rules_that_match(self, command: str) -> Shown:
        """What the rules make of a command that IT's agent runs."""
        explained = self.company.explain("bash", {"command": command}, agent="incident_responder")
        blocks = without_columns(explained, "Written at").blocks()
        table = next(b for b in blocks if isinstance(b, Table))
        rows = [row for row in table.rows if not as_text(row[-1]).text.startswith("needs")]
        answer = Callout(f"The rules would {explained.to_json()['effect']} this.", "plain")
        return said([answer, Table(table.columns, rows, "The rules that match, in order")])

    def simulator(self) -> Frame:
        """On a copy of its own, since it can change the rules' files."""
        return load(_fresh_example()).simulator()

    def loosenings(self) -> Shown:
        changed = self.company.diff(self.example / "candidates" / "good.yaml")
        ways = excerpt(changed, "The ways in which it is looser")
        return without_columns(ways, "In the rules", "A call that shows it")

    def canary(self) -> Shown:
        return in_short(read_receipt(self.example / "receipts" / "example.json"))

    def what_if(self) -> Frame:
        """The proposal's paths, with whichever mishap the reader chooses."""
        choices = {f"If {clause}": name for name, clause in ASSUMPTIONS.items()}
        chooser, result = ui.Dropdown(options=choices, layout={"width": "32em"}), Panel()

        def show(_: object = None) -> None:
            with result.reporting():
                paths = self.proposal.paths(assume=[chooser.value])
                result.show(in_short(paths, Figure).page_blocks())

        chooser.observe(show, "value")
        show()
        return Frame(chooser, result)

    def report(self) -> Shown:
        return saved_report(self.proposal.check(), self._folder / "workshop-report.html")

    def coding_team(self) -> Path:
        """The folder of a fresh workspace of the synthetic coding team."""
        return _fresh_example(create_coding_team)

    def exercise(self, lesson: int) -> Question:
        if lesson == 8:
            return exercises.widest_approval(load(self.coding_team()))
        make, workspace = {
            1: (exercises.harmful_tool, self.incident("gitlost")),
            2: (exercises.unmarked_tools, self.company),
            3: (exercises.other_department, self.company),
            4: (exercises.busiest_rule, self.company),
            5: (exercises.rule_order, self.company),
            6: (exercises.lasting_control, self.proposal),
            7: (exercises.who_goes_first, self.proposal),
        }[lesson]
        return make(workspace)


def _fresh_example(create: Callable[[Path], object] = create_workspace) -> Path:
    """A copy that is kept until Python ends. If that is killed, the next copy removes it."""
    for old in Path(gettempdir()).glob(f"{EXAMPLE_PREFIX}*"):
        maker = re.fullmatch(rf"{EXAMPLE_PREFIX}(\d{{1,9}})_copy_\w+", old.name)
        if maker and not psutil.pid_exists(int(maker[1])):
            shutil.rmtree(old, ignore_errors=True)
    folder = Path(mkdtemp(prefix=f"{EXAMPLE_PREFIX}{os.getpid()}_copy_"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    create(folder)
    return folder
