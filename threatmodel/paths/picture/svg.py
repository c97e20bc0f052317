"""A page of the picture as SVG: bare for the script to bring to life, or whole for slides."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec

from threatmodel.paths.model import Paths
from threatmodel.paths.picture import lettering
from threatmodel.paths.picture.focus import Menu, Page, title_of
from threatmodel.paths.picture.scene import WIDTH, Line, Scene
from threatmodel.paths.picture.style import COLOURS, FONT, GATE_STYLES, gate_label
from threatmodel.render.blocks import Figure
from threatmodel.render.html import templates

_STILL_ROWS, _LEADING = 10, 21


def picture_svg(paths: Paths, outcome: str | None = None, department: str | None = None) -> str:
    """The worst paths, with a title above them and the first one told below."""
    menu = Menu(paths, _STILL_ROWS)
    focus = menu.find(outcome, department)
    page = menu.view(focus).page(0)
    title = title_of(paths) + ("" if focus.kind == "all" else f": {menu.titles[focus]}")
    header = list(_lines(title, 17, "ink", bold=True))
    told = [line for story in page.stories[:1] for line in _lines(story.sentence, 14, "ink")]
    footer = [*told, *_lines(page.note, 14, "muted")]
    top = len(header) * _LEADING + 10
    height = top + page.scene.height + (len(footer) + 1) * _LEADING + 10
    still = {"title": title, "header": header, "footer": footer, "top": top}
    return _render(page.scene, height, still)


def still_picture(
    paths: Paths, outcome: str | None = None, department: str | None = None
) -> Figure:
    """The SVG as a block, for a page that runs no script."""
    return Figure(partial(picture_svg, paths, outcome, department))


def for_script(page: Page) -> dict[str, Any]:
    """What `Picture.show` in picture.js takes of a page."""
    svg = _render(page.scene, page.scene.height, None)
    return {"svg": svg, "note": page.note, "stories": msgspec.to_builtins(page.stories)}


def _lines(text: str, size: float, colour: str, bold: bool = False) -> Iterator[Line]:
    for line in lettering.wrap(text, WIDTH - 12, size, 6, bold):
        yield Line(line, size, colour, bold)


def _render(scene: Scene, height: float, still: dict[str, Any] | None) -> str:
    template = templates().get_template("paths/picture/picture.svg")
    return template.render(
        scene=scene,
        width=WIDTH,
        height=height,
        still=still,
        leading=_LEADING,
        colours=COLOURS,
        gates=GATE_STYLES,
        gate_label=gate_label,
        plain=lettering.plain,
        font=FONT,
    )
