"""Small SVG charts. Each is drawn only when a page shows it, so the terminal never waits."""

import io
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from math import ceil
from typing import TYPE_CHECKING

from threatmodel.core.masking import printable
from threatmodel.core.words import shortened
from threatmodel.views.blocks import Figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Series = Mapping[str, Sequence[float]]

# Mid tones, which show on light and dark pages alike. A hatch tells them apart in print.
_FILLS = (("#d9982b", ""), ("#d1493f", "///"), ("#5b8fd6", "..."), ("#8b939e", "xx"))
# matplotlib cannot write `currentColor`, so it draws in this and the page's own ink replaces it.
_INK = "#010203"
_MOST_TICKS = 8
_MOST_TOTALS = 20
_SETTINGS = {
    "svg.fonttype": "none",
    "svg.hashsalt": "threatmodel",
    "text.parse_math": False,
    "font.size": 11,
    "text.color": _INK,
    "axes.edgecolor": _INK,
    "xtick.color": _INK,
    "ytick.color": _INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def columns_chart(
    title: str, labels: Sequence[str], series: Series, size: tuple[int, int] = (520, 150)
) -> Figure:
    """Stacked columns from left to right, for counts over time. `size` is in points."""
    return Figure(partial(_draw, labels, series, size, upright=True), title)


def bars_chart(title: str, labels: Sequence[str], series: Series) -> Figure:
    """Stacked bars from the top down, for counts by name."""
    size = (520, 36 + 19 * len(labels))
    return Figure(partial(_draw, labels, series, size, upright=False), title)


def _draw(labels: Sequence[str], series: Series, size: tuple[int, int], upright: bool) -> str:
    import matplotlib.style
    from matplotlib.figure import Figure as Canvas

    names = [shortened(printable(label), 36) for label in labels]
    drawing = io.StringIO()
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        # The browser sets the text, with fonts that matplotlib does not know.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        canvas = Canvas((size[0] / 72, size[1] / 72), layout="constrained")
        axes = canvas.subplots()
        _stack(axes, len(names), series, upright)
        (_label_columns if upright else _label_bars)(axes, names, size[0])
        if len(series) > 1:
            canvas.legend(loc="outside upper left", ncols=len(series), borderpad=0)
        undated = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        canvas.savefig(drawing, format="svg", transparent=True, metadata=undated)
    svg = drawing.getvalue()
    return svg[svg.index("<svg") :].replace(_INK, "currentColor")


def _stack(axes: "Axes", count: int, series: Series, upright: bool) -> None:
    draw = axes.bar if upright else axes.barh
    totals = [0.0] * count
    for position, (name, values) in enumerate(series.items()):
        colour, hatch = _FILLS[position % len(_FILLS)]
        bars = draw(range(count), values, 0.7, totals, color=colour, hatch=hatch, linewidth=0)
        bars.set_label(printable(name))
        totals = [total + value for total, value in zip(totals, values, strict=True)]
    if series and (count <= _MOST_TOTALS or not upright):
        axes.bar_label(bars, [f"{round(total, 1):,.10g}" for total in totals], padding=3)
    (axes.set_ylim if upright else axes.set_xlim)(0, max([*totals, 1]) * 1.18)


def _label_columns(axes: "Axes", names: list[str], width: int) -> None:
    room = min(_MOST_TICKS, max(1, width // (7 * max(map(len, names), default=1) + 12)))
    step = ceil(len(names) / room) or 1
    axes.set_xticks(range(0, len(names), step), names[::step])
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.locator_params("y", integer=True, nbins=4)
    if len(names) <= _MOST_TOTALS:
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)


def _label_bars(axes: "Axes", names: list[str], _width: int) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.set_xticks([])
    axes.spines["bottom"].set_visible(False)
