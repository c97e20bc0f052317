"""A file's mistakes, each at a place that its owner can find."""

from collections.abc import Sequence
from pathlib import PurePath

from threatmodel.core.errors import Problem
from threatmodel.render.blocks import Table

_MOST = 2000


def mistakes_table(problems: Sequence[Problem]) -> Table:
    return Table(("Where", "What to mend"), [(_where(p), p.message) for p in problems], limit=_MOST)


def _where(problem: Problem) -> str:
    if (place := problem.location) is None:
        return "Another file"
    if place.cell:
        sheet, _, cell = place.cell.rpartition("!")
        return f"Sheet '{sheet}', cell {cell}"
    return f"Line {place.line}" if place.line else PurePath(place.file).name
