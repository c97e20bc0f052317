"""Blocks in a terminal."""

import re
import sys
from collections.abc import Iterable
from typing import IO

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text as Styled

from threatmodel.core.masking import one_line, printable
from threatmodel.render.blocks import (
    Block,
    Bullets,
    Callout,
    Cell,
    Code,
    Figure,
    Heading,
    Table,
    Text,
    Tone,
    as_text,
    unfolded,
)

_STYLES: dict[Tone, str] = {
    "plain": "",
    "muted": "dim",
    "good": "green",
    "warn": "yellow",
    "bad": "red",
}
_PIPED_WIDTH = 140
# GitHub Actions obeys a line of a job's log that starts with two colons.
_CI_COMMAND = re.compile(r"^ *(?=::)", re.MULTILINE)


def print_blocks(blocks: Iterable[Block], stream: IO[str] | None = None) -> None:
    stream = stream or sys.stdout
    console = Console(
        file=stream, force_jupyter=False, width=None if stream.isatty() else _PIPED_WIDTH
    )
    drawn = [block for block in unfolded(blocks) if not isinstance(block, Figure)]
    for position, block in enumerate(drawn):
        if position and not isinstance(drawn[position - 1], Heading):
            console.print()
        if stream.isatty():
            console.print(_draw(block))
            continue
        with console.capture() as piped:
            # Piped prose stays on one line, so that it can be searched.
            console.print(_draw(block), soft_wrap=not isinstance(block, Table))
        stream.write(_CI_COMMAND.sub(r"\g<0>\\", piped.get()))
        stream.flush()


def _draw(block: Heading | Text | Callout | Bullets | Code | Table) -> RenderableType:
    match block:
        case Heading(text, level):
            return Styled(one_line(text), "bold underline" if level < 3 else "bold")
        case Text():
            return _styled(block)
        case Callout(text, tone):
            return Styled(one_line(text), f"bold {_STYLES[tone]}")
        case Bullets(items):
            return Styled("\n").join(Styled("- ") + _styled(item) for item in items)
        case Code(text):
            lines = printable(text, "\n").splitlines()
            return Styled("\n".join(f"    {line}" for line in lines))
        case Table():
            return Padding(_grid(block), 0, expand=False)


def _styled(cell: Cell) -> Styled:
    text = as_text(cell)
    return Styled(one_line(text.text), _STYLES[text.tone])


def _grid(table: Table) -> Grid:
    grid = Grid(
        title=table.title and Styled(one_line(table.title), "bold"),
        caption=table.footnote,
        title_justify="left",
        caption_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        min_width=max(len(table.title or ""), len(table.footnote or "")),
    )
    for position, name in enumerate(table.columns):
        numeric = table.numeric[position]
        grid.add_column(_styled(name), justify="right" if numeric else "left", overflow="fold")
    for row in table.shown:
        grid.add_row(*map(_styled, row))
    return grid
