"""The picture as a widget, whose clicks reach Python."""

from typing import Any

import anywidget
import msgspec
import traitlets

from threatmodel.core.memory import collector_paused
from threatmodel.paths.model import Paths
from threatmodel.paths.picture import assets
from threatmodel.paths.picture.focus import FOCUSES, changes_view, views_of

_MANY_PATHS, _FEW_FOCUSES = 5_000, 5
_RENDER = """
export default {
  render({ model, el }) {
    const picture = new Picture(element(el, "div"), STYLE, (selected) => {
      model.set("selected", selected);
      model.save_changes();
    });
    const show = () => model.get("views").length && picture.show(model.get("views"));
    model.on("change:views", show);
    show();
    return () => picture.close();
  },
};
"""


class Graph(anywidget.AnyWidget):
    _esm = assets.script() + _RENDER
    _css = assets.css()

    views = traitlets.List[dict[str, Any]]().tag(sync=True)
    selected = traitlets.Dict().tag(sync=True)
    """The `kind` and `name` of the box that was clicked, or empty."""

    @collector_paused()
    def draw(
        self, paths: Paths, rows: int, before: Paths | None = None, department: str | None = None
    ) -> None:
        """With `before`, the first view shows only the paths whose gate has changed since."""
        # Each view of the menu takes a pass over all paths, and a simulator draws after every edit.
        focuses = FOCUSES if before is None or len(paths) < _MANY_PATHS else _FEW_FOCUSES
        views = views_of(paths, department=department, rows=rows, focuses=focuses)
        if before and (changed := changes_view(paths, before, rows)):
            views.insert(0, changed)
        with self.hold_sync():
            self.views = msgspec.to_builtins(views)
            self.selected = {}
