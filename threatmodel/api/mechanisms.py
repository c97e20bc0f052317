"""What-ifs that show themselves."""

from typing import TYPE_CHECKING

from threatmodel.advice.mechanisms import what_ifs as find
from threatmodel.advice.mechanisms.view import describe
from threatmodel.render.blocks import Block
from threatmodel.render.result import Shown
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    from threatmodel.traces.table import Traces


class Mechanisms(Shown, find.Mechanisms):
    def _describe(self) -> list[Block]:
        return describe(self)


def mechanisms(workspace: Workspace, traces: "Traces | None" = None) -> Mechanisms:
    """The paths that each of ten harness mechanisms would cut, and the calls that it would stop."""
    return Mechanisms.of(find.try_mechanisms(workspace, traces))
