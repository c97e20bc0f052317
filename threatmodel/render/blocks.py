"""The pieces that every view is made of.

All text in a block is plain. The renderers escape and mask it, and keep it on one line, so a view
never has to. Only `Code` has lines of its own.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from threatmodel.core.findings import Finding
from threatmodel.core.masking import printable, under

Tone = Literal["plain", "muted", "good", "warn", "bad"]

TONES: dict[str, Tone] = {
    "critical": "bad",
    "high": "bad",
    "medium": "warn",
    "low": "muted",
}
_MOST_MILD = 2
_OPENING = 5
"""An answer is among this many blocks from the top."""


@dataclass(frozen=True)
class Heading:
    text: str
    level: Literal[1, 2, 3] = 2


@dataclass(frozen=True)
class Text:
    """A paragraph, or a table cell that needs a tone."""

    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Callout:
    """A paragraph that must not be missed: an answer, or a warning about one."""

    text: str
    tone: Tone = "warn"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str | Text]


@dataclass(frozen=True)
class Code:
    """Its newlines are kept, so a name from a trace goes through `one_line` first."""

    text: str


Cell = str | int | float | Text | None


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    title: str | None = None
    limit: int | None = 25
    """Rows past this many are counted and not shown."""
    total: int | None = None
    """How many rows there are, if only the first are given."""

    @cached_property
    def shown(self) -> Sequence[Sequence[Cell]]:
        return [list(map(_under, self.columns, row)) for row in self.rows[: self.limit]]

    @property
    def footnote(self) -> str | None:
        total = self.total or len(self.rows)
        hidden = total - len(self.shown)
        return f"... and {hidden:,} more, of {total:,}" if hidden else None

    @cached_property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds a number."""
        columns = range(len(self.columns))
        return [any(isinstance(row[at], int | float) for row in self.shown) for at in columns]


@dataclass(frozen=True)
class Figure:
    """A chart or picture, drawn only on a page. `html` gives markup that is already safe."""

    html: Callable[[], str]
    title: str | None = None
    still: Callable[[], str] | None = None
    """The same as SVG, if `html` needs a script."""


@dataclass(frozen=True)
class Details:
    """Blocks that a page keeps folded under one line. A terminal and Markdown show them all."""

    summary: str
    blocks: Sequence["Block"]
    tone: Tone = "muted"


Block = Heading | Text | Callout | Bullets | Code | Table | Figure | Details


def unfolded(
    blocks: Iterable[Block],
) -> Iterator[Heading | Text | Callout | Bullets | Code | Table | Figure]:
    for block in blocks:
        if isinstance(block, Details):
            yield Text(block.summary, block.tone)
            yield from unfolded(block.blocks)
        else:
            yield block


def _under(column: str, cell: Cell) -> Cell:
    return under(column, cell) if isinstance(cell, str) else cell


def as_text(cell: Cell) -> Text:
    """A cell as every renderer writes it."""
    match cell:
        case Text():
            return cell
        case None:
            return Text("-", "muted")
        case bool():
            return Text("yes" if cell else "no")
        case int():
            return Text(f"{cell:,}")
        case float():
            return Text(f"{cell:,.1f}")
        case _:
            return Text(cell if isinstance(cell, str) else str(cell))


def warning_callouts(warnings: Iterable[Finding]) -> list[Block]:
    return [
        Callout(str(each), "bad" if TONES[each.severity] == "bad" else "warn") for each in warnings
    ]


def brief_warnings(warnings: Iterable[Finding]) -> list[Block]:
    """Each warning's first sentence, with the rest folded under it. Many mild ones fold as one."""
    grave: list[Block] = []
    mild: list[Block] = []
    for each in warnings:
        first, stop, rest = printable(each.message).partition(". ")
        place = f"In {each.location}." if each.location else None
        more = " ".join(filter(None, (rest, each.remedy, place)))
        tone: Tone = "bad" if TONES[each.severity] == "bad" else "warn"
        note = Details(first + stop.strip(), [Text(more)], tone) if more else Text(first, tone)
        (grave if tone == "bad" else mild).append(note)
    if len(mild) > _MOST_MILD:
        mild = [Details(f"{len(mild):,} things limit this answer.", mild, "warn")]
    return [*grave, *mild]


def below_answer(blocks: Sequence[Block], notes: Sequence[Block]) -> list[Block]:
    """`notes` go under the callout that opens a view, or else under its first blocks."""
    opening = (n for n, block in enumerate(blocks[:_OPENING]) if isinstance(block, Callout))
    at = next(opening, min(len(blocks), _OPENING) - 1) + 1
    at -= at > 1 and isinstance(blocks[at - 1], Heading)
    return [*blocks[:at], *notes, *blocks[at:]]


def findings_table(findings: Iterable[Finding], title: str | None = None) -> Table:
    rows = [(Text(each.severity, TONES[each.severity]), each.check, str(each)) for each in findings]
    return Table(("Severity", "Check", "Finding"), rows, title, limit=100)
