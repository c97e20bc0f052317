"""The script and styles that the page and the widget share."""

import json
from dataclasses import asdict
from functools import cache
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path

from threatmodel.paths.picture.style import EMPHASIS, FONT, GATE_STYLES, PALETTES
from threatmodel.render.html import templates

# Read through the package's metadata, since importing pyvis would import IPython.
_VIS_NETWORK = "pyvis/lib/vis-9.1.2/vis-network.min.js"


@cache
def script() -> str:
    """Defines `Picture` and its `STYLE`, and no global name, as a module or as a plain script."""
    library = Path(str(distribution("pyvis").locate_file(_VIS_NETWORK))).read_text("utf-8")
    own = files("threatmodel.paths.picture").joinpath("picture.js").read_text(encoding="utf-8")
    gates = {gate: asdict(style) for gate, style in GATE_STYLES.items()}
    style = json.dumps({"font": FONT, "emphasis": EMPHASIS, "gates": gates})
    return (
        "const vis = {};\n"
        f"(function (exports, module, define) {{\n{library}\n}}).call(globalThis, vis, {{}});\n"
        f"const STYLE = {style};\n{own}"
    )


@cache
def css() -> str:
    template = templates().get_template("paths/picture/picture.css")
    return template.render(palettes=PALETTES, gates=GATE_STYLES, font=FONT)
