"""Lint findings that display themselves."""

from typing import TYPE_CHECKING

from threatmodel.render.blocks import Block
from threatmodel.render.result import Shown
from threatmodel.rules.lint import all_checks as run
from threatmodel.rules.lint.view import describe
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    from threatmodel.traces.table import Traces


class Lint(Shown, run.Lint):
    def _describe(self) -> list[Block]:
        return describe(self)


def lint(workspace: Workspace, traces: "Traces | None" = None, *, strict: bool = False) -> Lint:
    """Mistakes in the rules. With `traces`, also the rules that no recorded call matches."""
    return Lint.of(run.lint(workspace, traces, strict))
