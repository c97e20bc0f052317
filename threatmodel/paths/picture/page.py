"""The interactive picture, as a page of its own and as a block in a notebook."""

import base64
import hashlib
from functools import partial
from itertools import islice
from math import ceil
from typing import Any

from markupsafe import Markup

from threatmodel.core.memory import collector_paused
from threatmodel.paths.model import Paths
from threatmodel.paths.picture import assets
from threatmodel.paths.picture.focus import ROWS, Focus, Menu, View, made_with, title_of
from threatmodel.paths.picture.svg import for_script, picture_svg
from threatmodel.render.blocks import Figure
from threatmodel.render.html import templates

_START = """
const saved = JSON.parse(document.getElementById("saved").textContent);
const open = (view, page) => {
  const pages = saved.views[view];
  picture.show({ ...pages[page], view, page, pages: pages.length, made_with: saved.made_with });
};
const picture = new Picture(document.body, (action, ...to) => action === "open" && open(...to));
picture.showMenu(saved.menu, saved.left_out);
open(0, 0);
"""
_FRAME = """<style>.tm-frame {{ color-scheme: light dark; }}
[data-jp-theme-light="true"] .tm-frame {{ color-scheme: light; }}
[data-jp-theme-light="false"] .tm-frame {{ color-scheme: dark; }}</style>
<iframe class="tm-frame" sandbox="allow-scripts" title="Paths from outside text to outcomes"
 style="width: 100%; height: {}px; border: 0; resize: vertical" srcdoc="{}"></iframe>"""
# A file cannot hold every page of a large company. These bound its rows and its menu.
_ROWS_IN_FILE, _ROWS_IN_FRAME, _MOST_FOCUSES = 1_200, 400, 40
# Each department in the menu takes a pass over all paths.
_MOST_PASSED = 400_000
_AROUND_SCENE, _LINE, _LINE_LENGTH = 170, 19, 85


def picture_page(paths: Paths, outcome: str | None = None, department: str | None = None) -> str:
    """A whole HTML page that needs no network. It opens on `outcome` or `department`, if given."""
    menu = Menu(paths)
    return _page(menu, menu.find(outcome, department), whole=True)


def picture(paths: Paths, outcome: str | None = None, department: str | None = None) -> Figure:
    """The same page in a sandboxed frame, laid out only when HTML is asked for."""
    chosen = paths, outcome, department
    return Figure(partial(_frame, *chosen), still=partial(picture_svg, *chosen))


def _frame(paths: Paths, outcome: str | None, department: str | None) -> str:
    """A sandboxed frame cannot size itself, so it gets room for the first page's longest story."""
    menu = Menu(paths)
    focus = menu.find(outcome, department)
    page = menu.view(focus).page(0)
    lines = (sum(ceil(len(step) / _LINE_LENGTH) for step in each.steps) for each in page.stories)
    height = round(page.scene.height) + _AROUND_SCENE + _LINE * max(lines, default=0)
    return Markup(_FRAME).format(height, _page(menu, focus, whole=False))


@collector_paused()
def _page(menu: Menu, first: Focus, whole: bool) -> str:
    focuses = [first]
    departments = min(_MOST_FOCUSES, _MOST_PASSED // (len(menu.paths) + 1))
    for kind, most in (("all", 1), ("department", departments), ("outcome", _MOST_FOCUSES)):
        alike = (focus for focus in menu.titles if focus.kind == kind and focus != first)
        focuses += islice(alike, most)
    views = list(map(menu.view, focuses))
    counts = _pages_that_fit(views, _ROWS_IN_FILE if whole else _ROWS_IN_FRAME)
    saved = {
        "menu": menu.choices(focuses),
        "left_out": len(menu.titles) - len(focuses),
        "views": list(map(_pages, views, counts)),
        "made_with": "" if whole else made_with(menu.paths),
    }
    script = assets.script() + _START
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    template = templates().get_template("paths/picture/picture.html")
    return template.render(
        title=title_of(menu.paths),
        saved=saved,
        css=assets.css(),
        script=script,
        script_hash=Markup(f"sha256-{digest}"),
        whole=whole,
    )


def _pages_that_fit(views: list[View], rows: int) -> list[int]:
    """How many pages each view keeps. The first has half the room, and then they take turns."""
    counts = [1] * len(views)
    counts[0] = min(len(views[0].pages), rows // 2 // ROWS)
    for view, count in zip(views, counts, strict=True):
        rows -= sum(map(view.pages.size, range(count)))
    while rows > 0 and (cut := [n for n, view in enumerate(views) if counts[n] < len(view.pages)]):
        for n in cut:
            if rows > 0:
                rows -= views[n].pages.size(counts[n])
                counts[n] += 1
    return counts


def _pages(view: View, count: int) -> list[dict[str, Any]]:
    pages = [for_script(view.page(number)) for number in range(count)]
    if len(pages) < len(view.pages):
        pages[-1]["note"] += " This copy ends here. The explorer has all."
    return pages
