"""Routes as boxes, lettering and wires with coordinates.

Each path starts on a row of its own. Paths join only where all that follows is the same, gate
included, and never part again. So every line that the eye can follow is a path that exists.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from threatmodel.paths.gate_order import STRENGTH, Gate
from threatmodel.paths.picture import lettering
from threatmodel.paths.picture.routes import Node, Route
from threatmodel.paths.picture.style import GATE_STYLES
from threatmodel.render.blocks import TONES

WIDTH = 1180
_MARGIN, _TOP, _GAP, _ROW_GAP, _OUTCOME_GAP, _PADDING, _ARROW = 4, 24, 22, 5, 7, 7, 7
_LEAST_HEIGHT, _MOST_LINES, _SMALL = 44, 6, 11.5
# An outcome is a sentence, so its column is this many times as wide as the others.
_OUTCOME_WIDTH = 1.9
_SEVERITY_COLOURS = {"bad": "open", "warn": "ask", "muted": "muted"}


@dataclass(frozen=True)
class Line:
    text: str
    size: float
    colour: str
    bold: bool = False


@dataclass(eq=False)
class Box:
    node: Node
    gate: Gate
    column: int
    following: "Box | None"
    paths: list[int] = field(default_factory=list)
    """The positions of the routes that run through it."""
    earlier: "dict[tuple[Node, str], Box]" = field(default_factory=dict)
    walked: bool = False
    lines: Sequence[Line] = ()
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0

    @property
    def colours(self) -> tuple[str, str, str, str]:
        """The names of its fill, border, title and caption."""
        kind, grade = self.node.kind, self.node.grade
        match kind:
            case "gate" if grade == "open":
                return "open", "open", "paper", "paper"
            case "gate":
                return f"{grade}-tint", grade, "ink", grade
            case "outcome":
                border = "ink" if grade == "critical" else "line"
                return "card", border, "ink", _SEVERITY_COLOURS[TONES[grade]]
            case "agent":
                return "agent-tint", "agent", "ink", "muted"
            case "source" | "sink":
                return "card", "line", "ink", "muted"
            case _:
                return "paper", "line", "ink", "muted"

    @property
    def dash(self) -> str:
        if self.node.kind == "gate":
            return GATE_STYLES[self.node.grade].dash
        return "3 3" if self.node.kind in ("hop", "feed", "prompt") else "none"

    @property
    def text_height(self) -> float:
        return sum(line.size + 1.5 for line in self.lines)

    def baselines(self) -> Iterator[tuple[Line, float]]:
        y = self.y + (self.height - self.text_height) / 2 - 3
        for line in self.lines:
            y += line.size + 1.5
            yield line, round(y, 1)

    @property
    def wire(self) -> tuple[str, str] | None:
        """The line to the next box and its arrowhead, as SVG path data. A sink needs none."""
        end = self.following
        if end is None or end.node.kind == "outcome":
            return None
        y, to_y = self.y + self.height / 2, end.y + end.height / 2
        line = f"M{self.x + self.width} {y}H{end.x - _ARROW}"
        if end.y == self.y:
            return line, f"M{end.x} {y}l-{_ARROW} -4.5v9z"
        # The space under a box is empty, so the paths that join there come in from below,
        # each gate on a line of its own.
        x, bottom = end.x + 36 + 16 * STRENGTH[self.gate], to_y + end.height / 2
        line = f"M{self.x + self.width} {y}H{x - 12}q12 0 12 -12V{bottom + _ARROW}"
        return line, f"M{x} {bottom}l-4.5 {_ARROW}h9z"


@dataclass(frozen=True)
class Scene:
    height: float
    headings: tuple[tuple[str, float], ...]
    boxes: tuple[Box, ...]
    """Row by row, from left to right."""


def compose(routes: Sequence[Route]) -> Scene:
    if not routes:
        return Scene(0, (), ())
    columns = max(len(route.nodes) for route in routes)
    width = int((WIDTH - 2 * _MARGIN - _GAP * (columns - 2)) / (columns - 1 + _OUTCOME_WIDTH))
    lefts = list(accumulate([_MARGIN, *[width + _GAP] * (columns - 2), width + 3]))
    widths = [*[width] * (columns - 1), WIDTH - _MARGIN - lefts[-1]]
    boxes: list[Box] = []
    y = _TOP
    for outcome in _join(routes, columns):
        for row in _rows(outcome):
            for box in row:
                box.x, box.y, box.width = lefts[box.column], y, widths[box.column]
                box.lines = list(_letter(box))
            height = round(max(_LEAST_HEIGHT, *(box.text_height + 6 for box in row)))
            for box in row:
                box.height = height
            boxes += row
            y += height + _ROW_GAP
        y += _OUTCOME_GAP
    names = {
        0: "Outside text",
        1: "Read with",
        2: "Agents, then what the rules do",
        -2: "Changes",
        -1: "Outcome",
    }
    headings = tuple((name.upper(), lefts[column] + 2) for column, name in names.items())
    return Scene(y - _OUTCOME_GAP, headings, tuple(boxes))


def _join(routes: Sequence[Route], columns: int) -> list[Box]:
    """The outcomes, each with the tree of boxes that lead to it."""
    outcomes: dict[tuple[Node, str], Box] = {}
    for position, route in enumerate(routes):
        siblings, following = outcomes, None
        for at, node in reversed(list(enumerate(route.nodes))):
            key = node, "" if node.kind in ("sink", "outcome") else route.gate
            column = at if at < 2 else at + columns - len(route.nodes)
            following = siblings.setdefault(key, Box(node, route.gate, column, following))
            following.paths.append(position)
            following.walked |= route.walked > 0
            siblings = following.earlier
    return list(outcomes.values())


def _rows(box: Box) -> list[list[Box]]:
    """A box shares the row of the first path that reaches it."""
    rows = [row for earlier in box.earlier.values() for row in _rows(earlier)] or [[]]
    rows[0].append(box)
    return rows


def _letter(box: Box) -> Iterator[Line]:
    node, room = box.node, box.width - 2 * _PADDING
    _, _, ink, caption_ink = box.colours
    size = 14.5 if box.width > 135 else 13.5
    parts = [
        (node.caption, _SMALL, caption_ink, node.kind in ("gate", "outcome")),
        (node.title, size, ink, node.kind == "agent"),
        *((text, _SMALL, ink, node.kind == "gate") for text in node.remark.splitlines()),
    ]
    for text, size, colour, bold in parts:
        for line in lettering.wrap(lettering.plain(text), room, size, _MOST_LINES, bold):
            yield Line(line, size, colour, bold)
