"""The script and styles that the page and the widget share."""

import json
from functools import cache
from importlib.resources import files

from threatmodel.paths.picture.style import COLOURS, FONT, GATE_STYLES, gate_label
from threatmodel.render.html import templates
from threatmodel.render.terms import BY_WORD, TERM


@cache
def script() -> str:
    """Defines `Picture`, as a module or as a plain script."""
    own = files("threatmodel.paths.picture").joinpath("picture.js").read_text(encoding="utf-8")
    gates = {
        gate: {"label": gate_label(gate), "meaning": style.meaning}
        for gate, style in GATE_STYLES.items()
    }
    known = {"GATES": gates, "MEANINGS": BY_WORD, "TERM": TERM.pattern}
    return "".join(f"const {name} = {json.dumps(each)};\n" for name, each in known.items()) + own


@cache
def css() -> str:
    template = templates().get_template("paths/picture/picture.css")
    return template.render(colours=COLOURS, gates=GATE_STYLES, font=FONT)
