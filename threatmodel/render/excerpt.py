"""Parts of a long view."""

from threatmodel.core.errors import InputError, did_you_mean
from threatmodel.render.blocks import Block, Heading, Table


def opening(blocks: list[Block]) -> list[Block]:
    """All that comes before the first section or titled table, not counting the view's title."""
    starts = _titles(blocks)
    if blocks and isinstance(blocks[0], Heading):
        starts.pop(0, None)
    return blocks[: min(starts, default=None)]


def part(blocks: list[Block], name: str) -> list[Block]:
    """The section or table whose title starts with `name`."""
    starts = _titles(blocks)
    fitting = [place for place in starts if starts[place].casefold().startswith(name.casefold())]
    if not fitting:
        titles = list(dict.fromkeys(starts.values()))
        raise InputError(f"This result has no part '{name}'.{did_you_mean(name, titles)}")
    start = min(fitting, key=lambda place: len(starts[place]))
    # A section holds its tables, and a table ends at the next title of either kind.
    enders = Heading if isinstance(blocks[start], Heading) else (Heading, Table)
    ends = (place for place in starts if place > start and isinstance(blocks[place], enders))
    return blocks[start : next(ends, None)]


def _titles(blocks: list[Block]) -> dict[int, str]:
    return {place: title for place, block in enumerate(blocks) if (title := _title(block))}


def _title(block: Block) -> str | None:
    if isinstance(block, Heading) and block.level == 2:
        return block.text
    return block.title if isinstance(block, Table) else None
