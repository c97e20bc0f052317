"""A policy that displays itself."""

from os import PathLike

from threatmodel.policy import documents
from threatmodel.policy.view import describe
from threatmodel.render.blocks import Block
from threatmodel.render.result import Shown


class Policy(Shown, documents.Policy):
    def _describe(self) -> list[Block]:
        return describe(self)


def read_policy(path: str | PathLike[str]) -> Policy:
    """Read a Markdown policy as the engine does, or a bare list of rules in .yaml or .json."""
    return Policy.of(documents.read_policy(path))
