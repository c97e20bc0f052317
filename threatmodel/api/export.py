"""An export that displays itself."""

from threatmodel.render.blocks import Block
from threatmodel.render.result import Shown
from threatmodel.rules.export import engine
from threatmodel.rules.export.view import describe
from threatmodel.workspace.model import Workspace


class Export(Shown, engine.Export):
    def _describe(self) -> list[Block]:
        return describe(self)


def export(workspace: Workspace) -> Export:
    """The engine's documents and settings for every scope. `.save(folder)` writes them."""
    return Export.of(engine.export(workspace))
