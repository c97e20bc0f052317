"""The picture as a still SVG, for slides and print."""

from collections.abc import Iterator
from functools import partial

from threatmodel.paths.model import Paths
from threatmodel.paths.picture import lettering
from threatmodel.paths.picture.focus import Page, first_view
from threatmodel.paths.picture.scene import Line
from threatmodel.paths.picture.style import EMPHASIS, FONT, GATE_STYLES, PALETTES, Theme
from threatmodel.render.blocks import Figure
from threatmodel.render.html import templates

_MARGIN, _LEADING, _SIZE = 6, 21, 14


def picture_svg(
    paths: Paths, outcome: str | None = None, department: str | None = None, theme: Theme = "light"
) -> str:
    """The interactive picture's first page, with its worst path drawn thick and told below."""
    view = first_view(paths, outcome, department)
    page = view.pages[0]
    footer = list(_footer(page))
    template = templates().get_template("paths/picture/picture.svg")
    return template.render(
        title=view.title,
        scene=page.scene,
        footer=footer,
        height=footer[-1].y + 10,
        palette=PALETTES[theme],
        gates=GATE_STYLES,
        emphasis=EMPHASIS,
        font=FONT,
    )


def still_picture(
    paths: Paths, outcome: str | None = None, department: str | None = None
) -> Figure:
    """The SVG as a block, for a page that runs no script."""
    return Figure(partial(picture_svg, paths, outcome, department))


def _footer(page: Page) -> Iterator[Line]:
    room, y = page.scene.width - 2 * _MARGIN, page.scene.height
    told = [(trail.sentence, "ink") for trail in page.scene.trails[:1]]
    for text, colour in [*told, (page.note, "muted")]:
        for line in lettering.wrap(text, room, _SIZE, 4):
            y += _LEADING
            yield Line(line, _MARGIN, y, _SIZE, False, colour, room)
    for position, (gate, style) in enumerate(GATE_STYLES.items()):
        text = f"{style.mark} {gate.upper()}: {style.meaning}"
        yield Line(text, _MARGIN + position * 240, y + _LEADING, _SIZE, True, gate, room)
