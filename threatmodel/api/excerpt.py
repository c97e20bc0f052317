"""A screenful of a long result, for a projector."""

from dataclasses import dataclass

from threatmodel.api.shown import Shown
from threatmodel.core.errors import InputError, did_you_mean
from threatmodel.views.blocks import Block, Heading, Table, Text, warning_callouts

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
    starts = {place: title for place, block in enumerate(blocks) if (title := _title(block))}
    if part is None:
        shown = [*blocks[: min(starts)], _MORE] if starts else blocks
    else:
        shown = _part(blocks, starts, part)
    return Excerpt((*warning_callouts(getattr(result, "warnings", ())), *shown))


def _title(block: Block) -> str | None:
    if isinstance(block, Heading) and block.level == 2:
        return block.text
    return block.title if isinstance(block, Table) else None


def _part(blocks: list[Block], starts: dict[int, str], part: str) -> list[Block]:
    fitting = [place for place in starts if starts[place].casefold().startswith(part.casefold())]
    if not fitting:
        titles = list(dict.fromkeys(starts.values()))
        raise InputError(f"This result has no part '{part}'.{did_you_mean(part, titles)}")
    start = min(fitting, key=lambda place: len(starts[place]))
    # A section holds its tables, and a table ends at the next title of either kind.
    enders = Heading if isinstance(blocks[start], Heading) else (Heading, Table)
    ends = (place for place in starts if place > start and isinstance(blocks[place], enders))
    return blocks[start : next(ends, None)]
