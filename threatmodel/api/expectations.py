"""A test run that displays itself."""

from os import PathLike

from threatmodel.render.blocks import Block
from threatmodel.render.result import Shown
from threatmodel.rules.expectations import outcomes as run
from threatmodel.rules.expectations.view import describe
from threatmodel.workspace.model import Workspace


class TestRun(Shown, run.TestRun):
    def _describe(self) -> list[Block]:
        return describe(self)


def run_tests(workspace: Workspace, *files: str | PathLike[str], mutate: bool = False) -> TestRun:
    """Check expected decisions and gates: these files or folders, or else those in tests/."""
    return TestRun.of(run.run_tests(workspace, files, mutating=mutate))
