"""Choke points that show themselves."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from threatmodel.advice.fixes import fewest_changes as find
from threatmodel.advice.fixes.view import describe
from threatmodel.core.errors import InputError
from threatmodel.core.files import save
from threatmodel.core.inputs import refuse_inputs
from threatmodel.render.blocks import Block
from threatmodel.render.result import Shown
from threatmodel.workspace.candidates import candidate_text
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    from threatmodel.traces.table import Traces


@dataclass(frozen=True, eq=False, repr=False)
class Fixes(Shown, find.Fixes):
    built_on: tuple[Path, ...] = ()
    """The workspace's files and candidates. The changes say only what to add to these."""

    def _describe(self) -> list[Block]:
        return describe(self)

    def save(self, file: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write all the changes as one candidate."""
        refuse_inputs(Path(file), also=self.built_on)
        lines = [f"# {' '.join(fix.change.sentence.split())}\n" for fix in self.fixes]
        save(Path(file), "".join(lines) + candidate_text(self.candidate), overwrite=overwrite)


def fixes(
    workspace: Workspace,
    traces: "Traces | None" = None,
    scope: str | None = None,
    most: int = find.MOST_CHANGES,
) -> Fixes:
    """The fewest changes that bring every path up to its tier. Traces put a price on each."""
    if most < 1:
        raise InputError(f"--most must be at least 1, not {most}.")
    found = Fixes.of(find.find_fixes(workspace, traces, scope, most))
    return replace(found, built_on=workspace.files)
