"""Small SVG charts. Positions are worked out here, in points, and `charts.html` writes them."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from math import ceil

from rich.cells import cell_len

from threatmodel.core.masking import printable
from threatmodel.core.words import shortened
from threatmodel.render.blocks import Figure

Series = Mapping[str, Sequence[float]]
Point = tuple[str, float, float]

_CHARACTER = 7
"""A generous guess at the width of one character. Only the browser knows the font."""
_LINE = 18
_MOST_LABELS = 8
_LEAST_LABEL_ROOM = 12 * _CHARACTER


def columns_chart(
    title: str, labels: Sequence[str], series: Series, size: tuple[int, int] = (520, 150)
) -> Figure:
    """Stacked columns from left to right, for counts over time. `size` is in points."""
    return Figure(partial(_columns, title, labels, series, *size), title)


def curve_chart(title: str, points: Sequence[Point], x_title: str, y_title: str) -> Figure:
    """Labelled points joined by a line, with a share from 0 to 1 on each axis."""
    return Figure(partial(_curve, title, points, x_title, y_title), title)


def _columns(title: str, labels: Sequence[str], series: Series, width: int, height: int) -> str:
    stacks = [[values[index] for values in series.values()] for index in range(len(labels))]
    totals = [sum(stack) for stack in stacks]
    highest = max([*totals, 1])
    # Each column shows its total if there is room for that. Otherwise there is a scale.
    crowded = len(labels) * max((_width(_number(each)) for each in totals), default=0) > width
    step = _round_step(highest / 3)
    ticks = range(0, int(highest) + 1, step) if crowded else ()
    left = _width(_number(ticks[-1])) + 6 if ticks else 0
    slot = (width - left) / max(len(labels), 1)
    top, bottom = _LINE * (2 if len(series) > 1 else 1), height - _LINE
    middles = [left + slot * (index + 0.5) for index in range(len(labels))]
    label_room = max(slot - _CHARACTER, _LEAST_LABEL_ROOM)
    return _svg(
        "columns",
        title=title,
        size=(width, height),
        plot=(left, top, bottom),
        slot=slot,
        scale=(bottom - top) / highest,
        ticks=ticks,
        legend=_legend(list(series), width),
        columns=zip(labels, middles, stacks, strict=True),
        labels=_spaced([_fitted(each, label_room) for each in labels], middles, width),
        names=list(series),
    )


def _curve(title: str, points: Sequence[Point], x_title: str, y_title: str) -> str:
    names: dict[tuple[float, float], list[str]] = {}
    for name, x, y in points:
        names.setdefault((x, y), []).extend([printable(name)] if name else [])
    dots = [
        (x, y, ", ".join(each), _fitted(", ".join(each), 190)) for (x, y), each in names.items()
    ]
    return _svg("curve", title=title, dots=dots, x_title=x_title, y_title=y_title)


def _svg(macro: str, **values: object) -> str:
    # Imported late, since the terminal draws no charts and should not wait for jinja2.
    from threatmodel.render.html import templates

    charts = templates().get_template("render/charts.html").make_module({"number": _number})
    return str(getattr(charts, macro)(**values))


def _legend(names: Sequence[str], width: int) -> list[tuple[float, str]]:
    """Where each series' key starts, and its name. A single series needs no key."""
    keys, x = [], 0.0
    for name in names if len(names) > 1 else ():
        text = _fitted(name, width / len(names) - 24)
        keys.append((x, text))
        x += _width(text) + 24
    return keys


def _spaced(texts: list[str], middles: list[float], width: int) -> list[tuple[float, float, str]]:
    """As many labels as fit, at even steps: each with its column's middle and its own."""
    # A label at either end is moved inwards, so that it is not cut off.
    placed = [
        (x, min(max(x, _width(text) / 2), width - _width(text) / 2), text)
        for x, text in zip(middles, texts, strict=True)
    ]
    for step in range(ceil(len(placed) / _MOST_LABELS) or 1, len(placed)):
        pairs = pairwise(placed[::step])
        if all(x2 - x1 > (_width(a) + _width(b)) / 2 + 2 for (_, x1, a), (_, x2, b) in pairs):
            return placed[::step]
    return placed[:1]


def _fitted(name: str, room: float) -> str:
    """`name`, masked and then shortened until it fits. The tooltip has all of it."""
    masked = printable(name)
    shorter = (shortened(masked, length) for length in range(int(room / _CHARACTER), 3, -1))
    return next((text for text in shorter if _width(text) <= room), "...")


def _width(text: str) -> int:
    return cell_len(text) * _CHARACTER


def _round_step(least: float) -> int:
    """The first of 1, 2, 5, 10, 20... that is at least `least`."""
    power: int = 10 ** (len(str(int(least))) - 1)
    return next(power * each for each in (1, 2, 5, 10) if power * each >= least)


def _number(value: float) -> str:
    return f"{round(value, 1):,.10g}"
