"""How a result comes to display itself."""

import io
from abc import ABC, abstractmethod
from dataclasses import fields
from typing import Any, Self

from threatmodel.views.blocks import Block, warning_callouts


class Shown(ABC):
    """Mixed into a frozen result: `class Paths(Shown, paths.Paths)`, then `Paths.of(result)`."""

    @abstractmethod
    def _describe(self) -> list[Block]:
        """The result's view, without its warnings."""

    @classmethod
    def of(cls, result: Any) -> Self:
        return cls(
            **{each.name: getattr(result, each.name) for each in fields(result) if each.init}
        )

    def _blocks(self) -> list[Block]:
        return [*warning_callouts(getattr(self, "warnings", ())), *self._describe()]

    def _repr_html_(self) -> str:
        from threatmodel.views.html import to_html

        return str(to_html(self._blocks()))

    def __repr__(self) -> str:
        from threatmodel.views.terminal import print_blocks

        text = io.StringIO()
        print_blocks(self._blocks(), text)
        return text.getvalue()
