"""A suggestion that displays itself."""

from threatmodel.api.shown import Shown
from threatmodel.review.suggest import run
from threatmodel.traces.table import Traces
from threatmodel.views.blocks import Block
from threatmodel.views.suggest import describe
from threatmodel.workspace.model import Workspace


class Suggestion(Shown, run.Suggestion):
    def _describe(self) -> list[Block]:
        return describe(self)


def suggest(workspace: Workspace, traces: Traces, budget: float = 0.1) -> Suggestion:
    """Marks and rules that close the paths and interrupt at most `budget` of honest sessions."""
    return Suggestion.of(run.suggest(workspace, traces, budget))
