"""The picture's colours and strokes, shared by the page, the widget and the SVG file."""

from dataclasses import dataclass

FONT = 'Arial, "Helvetica Neue", "Liberation Sans", sans-serif'

# Light, and dark. The styles find a shape by its light colour, so no two may share one.
COLOURS = {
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


@dataclass(frozen=True)
class GateStyle:
    """How a gate is told from the others without its colour."""

    mark: str
    dash: str
    meaning: str


GATE_STYLES = {
    "open": GateStyle("▲", "none", "nobody is asked"),
    "unknown": GateStyle("?", "12 4 2 4", "counts as open"),
    "ask": GateStyle("●", "7 5", "someone is asked"),
    "deny": GateStyle("■", "2 4", "stopped"),
}


def gate_label(gate: str) -> str:
    return f"{GATE_STYLES[gate].mark} {gate.upper()}"
