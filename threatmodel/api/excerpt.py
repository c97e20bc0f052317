"""A screenful of a long result, for a projector."""

from dataclasses import dataclass

from threatmodel.render import excerpt as cut
from threatmodel.render.blocks import Block, Text, warning_callouts
from threatmodel.render.result import Shown

_MORE = Text("The result goes on. To see all of it, leave out tm.excerpt( ).", "muted")


@dataclass(frozen=True, repr=False)
class Excerpt(Shown):
    blocks: tuple[Block, ...]

    def _describe(self) -> list[Block]:
        return list(self.blocks)


def excerpt(result: Shown, part: str | None = None) -> Excerpt:
    """A result's opening answer, or the section or table whose title starts with `part`.

    Its warnings are always kept.
    """
    blocks = result._describe()
    if part is None:
        first = cut.opening(blocks)
        shown = [*first, _MORE] if len(first) < len(blocks) else blocks
    else:
        shown = cut.part(blocks, part)
    return Excerpt((*warning_callouts(getattr(result, "warnings", ())), *shown))
