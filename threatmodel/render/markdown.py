"""Blocks as GitHub's Markdown, for a pull request or a job's summary."""

import re
from collections.abc import Iterable

from threatmodel.core.masking import printable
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
    as_text,
    unfolded,
)

_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|^[-+=#:]")
# Links, mentions and references to issues are found after escapes are undone. A word joiner,
# which takes no room, is what keeps them text.
_LINKED = re.compile(r"(?<=@)|(?<=#)(?=\d)|(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE)


def to_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_write, unfolded(blocks)))) + "\n"


def _write(block: Heading | Text | Callout | Bullets | Code | Table | Figure) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * (level + 1)} {_inline(text)}"
        case Text():
            return _inline(block)
        case Callout(text):
            return f"> **{_inline(text)}**"
        case Bullets(items):
            return "\n".join(f"- {_inline(item)}" for item in items)
        case Code(text):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return "\n".join((f"{fence}text", printable(text, "\n"), fence))
        case Table():
            return _table(block)
        case Figure():
            return ""


def _table(table: Table) -> str:
    rule = ["--:" if numeric else "---" for numeric in table.numeric]
    rows = [map(_inline, table.columns), rule, *(map(_inline, row) for row in table.shown)]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    title = table.title and f"**{_inline(table.title)}**"
    return "\n\n".join(filter(None, (title, grid, table.footnote)))


def _inline(cell: Cell) -> str:
    line = " ".join(printable(as_text(cell).text).split())
    return _LINKED.sub("&#8288;", _MARKUP.sub(r"\\\g<0>", line))
