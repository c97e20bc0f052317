"""Small SVG charts. Each is drawn only when a page shows it, so the terminal never waits."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import ceil
from typing import TYPE_CHECKING

from threatmodel.core.masking import printable
from threatmodel.core.words import shortened
from threatmodel.render.blocks import Figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Series = Mapping[str, Sequence[float]]
Point = tuple[str, float, float]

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
    "axes.labelcolor": _INK,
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
    return Figure(partial(_draw, size, partial(_columns, labels, series, size[0])), title)


def curve_chart(title: str, points: Sequence[Point], x_title: str, y_title: str) -> Figure:
    """Labelled points joined by a line, with a share from 0 to 1 on each axis."""
    return Figure(partial(_draw, (460, 250), partial(_curve, points, x_title, y_title)), title)


def _draw(size: tuple[int, int], plot: Callable[["Axes"], None]) -> str:
    import matplotlib.style
    from matplotlib.figure import Figure as Canvas

    drawing = io.StringIO()
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        # The browser sets the text, with fonts that matplotlib does not know.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        canvas = Canvas((size[0] / 72, size[1] / 72), layout="constrained")
        axes = canvas.subplots()
        plot(axes)
        if (series := len(axes.containers)) > 1:
            canvas.legend(loc="outside upper left", ncols=series, borderpad=0, borderaxespad=0.2)
        undated = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        canvas.savefig(drawing, format="svg", transparent=True, metadata=undated)
    svg = drawing.getvalue()
    return svg[svg.index("<svg") :].replace(_INK, "currentColor")


def _name(label: str) -> str:
    return shortened(printable(label), 36)


def _curve(points: Sequence[Point], x_title: str, y_title: str, axes: "Axes") -> None:
    labels: dict[tuple[float, float], list[str]] = {}
    for label, x, y in points:
        labels.setdefault((x, y), []).append(label)
    axes.plot([x for x, _ in labels], [y for _, y in labels], "o-", color=_FILLS[2][0])
    for (x, y), names in labels.items():
        side, offset = ("right", -5) if x > 0.7 else ("left", 5)
        text = _name(", ".join(filter(None, names)))
        axes.annotate(text, (x, y), (offset, 5), textcoords="offset points", ha=side)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.1), xlabel=x_title, ylabel=y_title)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:.0%}")


def _stack(axes: "Axes", count: int, series: Series) -> None:
    totals = [0.0] * count
    for position, (name, values) in enumerate(series.items()):
        colour, hatch = _FILLS[position % len(_FILLS)]
        bars = axes.bar(range(count), values, 0.7, totals, color=colour, hatch=hatch, linewidth=0)
        bars.set_label(printable(name))
        totals = [total + value for total, value in zip(totals, values, strict=True)]
    if series and count <= _MOST_TOTALS:
        axes.bar_label(bars, [f"{round(total, 1):,.10g}" for total in totals], padding=3)
    axes.set_ylim(0, max([*totals, 1]) * 1.25)


def _columns(labels: Sequence[str], series: Series, width: int, axes: "Axes") -> None:
    names = list(map(_name, labels))
    _stack(axes, len(names), series)
    room = min(_MOST_TICKS, max(1, width // (7 * max(map(len, names), default=1) + 12)))
    step = ceil(len(names) / room) or 1
    axes.set_xticks(range(0, len(names), step), names[::step])
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.locator_params("y", integer=True, nbins=4)
    if len(names) <= _MOST_TOTALS:
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
