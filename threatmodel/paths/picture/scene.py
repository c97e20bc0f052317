"""Routes as boxes, lettering and wires with coordinates. The canvas and the SVG only paint them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from threatmodel.paths.gate_order import STRENGTH
from threatmodel.paths.picture import lettering
from threatmodel.paths.picture.layout import place
from threatmodel.paths.picture.routes import COLUMNS, Node, Route
from threatmodel.paths.picture.style import GATE_STYLES
from threatmodel.render.blocks import TONES

# Left edge and width of each column.
_SPANS = ((4, 138), (170, 126), (326, 142), (522, 144), (696, 132), (846, 250))
WIDTH = 1100
_TOP, _ROW, _HEIGHT, _HOP_HEIGHT, _PADDING = 26, 64, 56, 34, 9
_NAME_SIZE, _CAPTION_SIZE, _ARROW = 15, 12, 8
_SEVERITY_COLOURS = {"bad": "open", "warn": "ask", "muted": "muted"}


@dataclass(frozen=True)
class Line:
    text: str
    x: float
    y: float
    size: float
    bold: bool
    colour: str
    room: float


@dataclass(frozen=True)
class Box:
    kind: str
    name: str
    hint: str
    x: float
    y: float
    width: float
    height: float
    radius: float
    fill: str
    stroke: str
    dash: tuple[float, ...]
    lines: tuple[Line, ...]


@dataclass(frozen=True)
class Wire:
    """A line and its arrowhead, as SVG path data, in the weakest gate that runs along it."""

    line: str
    head: str
    gate: str


@dataclass(frozen=True)
class Trail:
    """One route, by the positions of its boxes and wires in the scene."""

    gate: str
    boxes: tuple[int, ...]
    wires: tuple[int, ...]
    sentence: str
    facts: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Scene:
    width: float
    height: float
    headings: tuple[Line, ...]
    boxes: tuple[Box, ...]
    wires: tuple[Wire, ...]
    trails: tuple[Trail, ...]


def compose(routes: Sequence[Route]) -> Scene:
    rows = place(routes)
    boxes = {node: _box(node, row) for node, row in rows.items()}
    gates: dict[tuple[Node, Node], str] = {}
    for route in sorted(routes, key=lambda route: STRENGTH[route.gate]):
        for pair in pairwise(route.nodes):
            gates.setdefault(pair, route.gate)
    # The weakest wires come last, so that they are painted on top.
    pairs = list(reversed(gates))
    box_at = {node: position for position, node in enumerate(boxes)}
    trails = tuple(
        Trail(
            route.gate,
            tuple(box_at[node] for node in route.nodes),
            tuple(map(pairs.index, pairwise(route.nodes))),
            route.sentence,
            route.facts,
        )
        for route in routes
    )
    return Scene(
        WIDTH,
        round(_TOP + (max(rows.values(), default=-1) + 1) * _ROW),
        tuple(
            Line(name.upper(), left + 2, 15, _CAPTION_SIZE, True, "muted", width)
            for name, (left, width) in zip(COLUMNS, _SPANS, strict=True)
        ),
        tuple(boxes.values()),
        tuple(Wire(*_wire(boxes[start], boxes[end]), gates[start, end]) for start, end in pairs),
        trails,
    )


def _box(node: Node, row: float) -> Box:
    left, width = _SPANS[node.column]
    height = _HOP_HEIGHT if node.kind == "hop" else _HEIGHT
    top = round(_TOP + row * _ROW + (_HEIGHT - height) / 2)
    fill, stroke, ink, caption_ink = _colours(node)
    room = width - 2 * _PADDING
    size = {"hop": 12.5, "outcome": 14.5}.get(node.kind, _NAME_SIZE)
    bold = node.kind == "agent"
    loud = node.kind in ("gate", "outcome")
    texts: list[tuple[str, float, bool, str]] = [
        (text, _CAPTION_SIZE, loud, caption_ink)
        for text in lettering.wrap(node.caption, room + 4, _CAPTION_SIZE, 1, loud)
    ]
    most = 2 if node.caption or node.kind == "hop" else 3
    texts += [
        (text, size, bold, ink) for text in lettering.wrap(node.title, room, size, most, bold)
    ]
    baseline = top + (height - sum(text[1] + 1.5 for text in texts)) / 2 - 3
    lines = []
    for text, text_size, text_bold, colour in texts:
        baseline += text_size + 1.5
        lines.append(Line(text, left + _PADDING, baseline, text_size, text_bold, colour, room + 4))
    dash = GATE_STYLES[node.grade].dash if node.kind == "gate" else ()
    return Box(
        node.kind,
        node.name,
        node.hint,
        left,
        top,
        width,
        height,
        {"agent": 14, "hop": 14, "outcome": 3}.get(node.kind, 7),
        fill,
        stroke,
        (3, 3) if node.kind in ("hop", "prompt") else dash,
        tuple(lines),
    )


def _colours(node: Node) -> tuple[str, str, str, str]:
    """The palette's names for a box's fill, border, name and caption."""
    match node.kind:
        case "gate" if node.grade == "open":
            return "open", "open", "paper", "paper"
        case "gate":
            return f"{node.grade}-tint", node.grade, "ink", node.grade
        case "outcome":
            colour = _SEVERITY_COLOURS[TONES[node.grade]]
            return "card", "ink" if node.grade == "critical" else "line", "ink", colour
        case "agent":
            return "agent-tint", "agent", "ink", "muted"
        case "hop":
            return "paper", "agent", "agent", "muted"
        case "tool" | "prompt":
            return "paper", "line", "ink", "muted"
        case _:
            return "card", "line", "ink", "muted"


def _wire(start: Box, end: Box) -> tuple[str, str]:
    x, y = start.x + start.width, start.y + start.height / 2
    to_y = end.y + end.height / 2
    if end.x > start.x:
        to_x = end.x - _ARROW
        middle = (x + to_x) / 2
        return f"M{x} {y}C{middle} {y} {middle} {to_y} {to_x} {to_y}", _head(end.x, to_y, 1, 0)
    if abs(to_y - y) < 2 * _ROW - 1:  # No box fits between them.
        way = 1 if to_y > y else -1
        x, tip = start.x + start.width / 2, to_y - way * end.height / 2
        return f"M{x} {y + way * start.height / 2}V{tip - way * _ARROW}", _head(x, tip, 0, way)
    to_y += 10 if to_y < y else -10  # Clear of the wires that leave the box.
    return f"M{x} {y}C{x + 26} {y} {x + 30} {to_y} {x + _ARROW} {to_y}", _head(x, to_y, -1, 0)


def _head(x: float, y: float, across: int, down: int) -> str:
    back_x, back_y = x - across * _ARROW, y - down * _ARROW
    side_x, side_y = down * 5, across * 5
    return f"M{x} {y}L{back_x + side_x} {back_y + side_y}L{back_x - side_x} {back_y - side_y}Z"
