"""The picture's colours and strokes, shared by the canvas and the SVG."""

from dataclasses import dataclass
from typing import Literal

Theme = Literal["light", "dark"]

FONT = 'Arial, "Helvetica Neue", "Liberation Sans", sans-serif'

EMPHASIS = 2.4
"""How much thicker the path that is being told is drawn."""

_COLOURS = {
    "paper": ("#ffffff", "#111111"),
    "ink": ("#1c1f23", "#eceef1"),
    "muted": ("#575f6b", "#aab2bd"),
    "line": ("#b9c0ca", "#525a66"),
    "card": ("#f4f6f8", "#20242a"),
    "agent": ("#2456a6", "#8db7ff"),
    "agent-tint": ("#e7effc", "#192740"),
    "open": ("#c4261d", "#ff8f85"),
    "open-tint": ("#fdecea", "#3a1a18"),
    "unknown": ("#7a35b5", "#d0a4ff"),
    "unknown-tint": ("#f3eafc", "#2c1d3d"),
    "ask": ("#8f5c00", "#f2bd57"),
    "ask-tint": ("#fff4da", "#33280f"),
    "deny": ("#0d6e5e", "#63d3bc"),
    "deny-tint": ("#e2f5f0", "#112e29"),
}

PALETTES: dict[Theme, dict[str, str]] = {
    "light": {name: light for name, (light, _) in _COLOURS.items()},
    "dark": {name: dark for name, (_, dark) in _COLOURS.items()},
}


@dataclass(frozen=True)
class GateStyle:
    """How a gate is told from the others without its colour."""

    mark: str
    width: float
    dash: tuple[float, ...]
    meaning: str


GATE_STYLES = {
    "open": GateStyle("▲", 2.2, (), "nobody is asked"),
    "unknown": GateStyle("?", 2.2, (12, 4, 2, 4), "counts as open"),
    "ask": GateStyle("●", 2, (7, 5), "someone is asked"),
    "deny": GateStyle("■", 1.8, (2, 4), "stopped"),
}
