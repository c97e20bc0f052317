"""A policy that displays itself."""

from os import PathLike

from threatmodel.api.shown import Shown
from threatmodel.policy import documents
from threatmodel.views.blocks import Block
from threatmodel.views.policy import describe


class Policy(Shown, documents.Policy):
    def _describe(self) -> list[Block]:
        return describe(self)


def read_policy(path: str | PathLike[str]) -> Policy:
    """Read a Markdown policy as the engine does, or a bare list of rules in .yaml or .json."""
    return Policy.of(documents.read_policy(path))
