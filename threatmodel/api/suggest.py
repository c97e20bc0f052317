"""A suggestion that displays itself."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from threatmodel.advice.suggest import suggestion as run
from threatmodel.advice.suggest.view import describe
from threatmodel.core.inputs import refuse_inputs
from threatmodel.render.blocks import Block
from threatmodel.render.result import Shown
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace


@dataclass(frozen=True, eq=False, repr=False)
class Suggestion(Shown, run.Suggestion):
    built_on: tuple[Path, ...] = ()
    """The workspace's files and candidates. The suggestion says only what to add to these."""

    def save(self, file: str | PathLike[str], *, overwrite: bool = False) -> None:
        refuse_inputs(Path(file), also=self.built_on)
        super().save(file, overwrite=overwrite)

    def _describe(self) -> list[Block]:
        return describe(self)


def suggest(workspace: Workspace, traces: Traces, budget: float = 0.1) -> Suggestion:
    """Marks and rules that close the paths and interrupt at most `budget` of honest sessions."""
    return replace(Suggestion.of(run.suggest(workspace, traces, budget)), built_on=workspace.files)
