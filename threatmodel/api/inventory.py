"""The three inventories, as a result that displays itself."""

from threatmodel.inventory import three_lists as review
from threatmodel.inventory.view import describe
from threatmodel.render.blocks import Block
from threatmodel.render.result import Shown
from threatmodel.workspace.model import Workspace


class Inventories(Shown, review.Inventories):
    """`sources`, `marked_tools` and `sinks` are DataFrames. `findings` holds the gaps."""

    def _describe(self) -> list[Block]:
        return describe(self)


def inventory(workspace: Workspace) -> Inventories:
    """What each agent reads, which tools mark a session, and what each agent can change."""
    return Inventories.of(review.take_inventory(workspace))
