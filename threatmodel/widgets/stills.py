"""A still copy of a widget, which a saved notebook shows once the widget's kernel is gone."""

from collections.abc import Iterator

import ipywidgets as ui
from IPython.display import publish_display_data
from markupsafe import Markup

from threatmodel.core.notebook_steps import in_the_app
from threatmodel.paths.picture.svg import still_picture
from threatmodel.paths.view import paths_table
from threatmodel.render.blocks import Block, Callout, Figure, Table
from threatmodel.render.html import to_notebook
from threatmodel.widgets.graph import Graph

HOW_TO_REVIVE = "To use this again, choose Run > Run All Cells. Until then it is a saved copy."
# The copy is hidden while the live widget is on the page. Otherwise Jupyter's own error is.
_STILL = Markup("""<style>
body:has(.{live}) .{live}-copy, body:has(.{live}:not(.jupyter-widgets-disconnected)) .{live}-still,
.jp-OutputArea-child:not(:has(.tm-widget)):has(+ * .{live}-still) {{ display: none; }}
</style><div class="{live}-still">{note}<div class="{live}-copy">{copy}</div></div>""")


def display_with_still(widget: ui.Widget) -> None:
    if in_the_app():  # The app's page is never saved, and has no cells.
        publish_display_data(widget._repr_mimebundle_())  # type: ignore[no-untyped-call]
        return
    live = f"tm-live-{widget.model_id}"
    widget.add_class(live)
    note, copy = to_notebook([Callout(HOW_TO_REVIVE, "plain")]), to_notebook(_contents(widget))
    still = _STILL.format(live=live, note=note, copy=copy)
    for data in (
        widget._repr_mimebundle_() | {"text/plain": ""},
        {"text/html": str(still), "text/plain": HOW_TO_REVIVE},
    ):
        publish_display_data(data)  # type: ignore[no-untyped-call]


def _contents(widget: ui.Widget) -> Iterator[Block]:
    """Its answers, tables and pictures. A panel with none of these only explains a control."""
    if getattr(getattr(widget, "layout", None), "display", None) == "none":
        return
    if isinstance(widget, Graph) and widget.browsing:
        paths, focus = widget.browsing.menu.paths, widget.browsing.focus
        department = focus.name if focus.kind == "department" else None
        yield still_picture(paths, department=department)
        yield paths_table(paths.touching(department) if department else paths)
    blocks = getattr(widget, "blocks", ())
    if any(isinstance(block, Callout | Figure | Table) for block in blocks):
        yield from blocks
    for child in getattr(widget, "children", ()):
        yield from _contents(child)
