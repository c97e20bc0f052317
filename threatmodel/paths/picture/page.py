"""The interactive picture, as a page of its own and as a block in a notebook or report."""

import base64
import hashlib
from collections.abc import Sequence
from functools import partial

import msgspec
from markupsafe import Markup

from threatmodel.paths.model import Paths
from threatmodel.paths.picture import assets
from threatmodel.paths.picture.focus import View, views_of
from threatmodel.render.blocks import Figure
from threatmodel.render.html import templates

_START = """
const views = JSON.parse(document.getElementById("views").textContent);
globalThis.picture = new Picture(document.body, STYLE);
picture.show(views);
"""
# The menu, the note and the panel that tells a path.
_AROUND_SCENE = 170


def picture_page(paths: Paths, outcome: str | None = None, department: str | None = None) -> str:
    """A whole HTML page that needs no network. It opens on `outcome` or `department`, if given."""
    return _page(views_of(paths, outcome, department), whole=True)


def picture(paths: Paths, outcome: str | None = None, department: str | None = None) -> Figure:
    """The same page in a sandboxed frame, laid out only when HTML is asked for."""
    return Figure(partial(_frame, paths, outcome, department))


def _frame(paths: Paths, outcome: str | None, department: str | None) -> str:
    views = views_of(paths, outcome, department)
    tallest = max(page.scene.height for view in views for page in view.pages)
    return Markup(
        '<iframe sandbox="allow-scripts" title="Paths from outside text to outcomes" '
        'style="width: 100%; height: {}px; border: 0" srcdoc="{}"></iframe>'
    ).format(round(tallest) + _AROUND_SCENE, _page(views, whole=False))


def _page(views: Sequence[View], whole: bool) -> str:
    script = assets.script() + _START
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    template = templates().get_template("paths/picture/picture.html")
    return template.render(
        views=msgspec.to_builtins(views),
        css=assets.css(),
        script=script,
        script_hash=Markup(f"sha256-{digest}"),
        whole=whole,
    )
