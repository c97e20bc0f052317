"""The picture as a widget. It only passes messages between the script and a `Browsing`."""

from typing import Any

import anywidget
import traitlets

from threatmodel.core.memory import collector_paused
from threatmodel.paths.model import Path, Paths
from threatmodel.paths.picture import assets
from threatmodel.paths.picture.browsing import ACTIONS, Browsing
from threatmodel.paths.picture.focus import Focus, Menu
from threatmodel.paths.picture.places import Places

_RENDER = """
export default {
  render({ model, el }) {
    const ask = (...action) => model.send({ action, edition: picture.screen.edition });
    const picture = new Picture(element(el, "div"), ask);
    const showMenu = () => picture.showMenu(model.get("menu"));
    const show = () => model.get("screen").svg && picture.show(model.get("screen"));
    model.on("change:menu", showMenu);
    model.on("change:screen", show);
    showMenu();
    show();
  },
};
"""


class Graph(anywidget.AnyWidget):
    _esm = assets.script() + _RENDER
    _css = assets.css()

    menu = traitlets.List[tuple[str, str]]().tag(sync=True)
    screen = traitlets.Dict().tag(sync=True)
    selected = traitlets.Instance(Path, allow_none=True)
    """The path that the reader chose, or None. `graph.observe(handler, "selected")` follows it."""

    def __init__(self, places: Places | None = None, **options: Any) -> None:
        """With the `places` of the paths that it is to draw, it has a table."""
        super().__init__(**options)
        self._places = places
        self.browsing: Browsing | None = None
        # Screens are numbered, since the script names things by their position on the one it has.
        self._edition = self._menu_edition = 0
        self.on_msg(lambda _widget, message, _buffers: self.receive(**message))

    @collector_paused()
    def draw(
        self, paths: Paths, rows: int, before: Paths | None = None, department: str | None = None
    ) -> None:
        """Opens on `department`, or on what differs from `before`, or where the reader was."""
        menu = Menu(paths, rows, before)
        focus = menu.find(department=department)
        if focus == Focus("all") and self.browsing and self.browsing.focus in menu.titles:
            focus = self.browsing.focus
        self.browsing = Browsing(menu, focus, self._places)
        self._edition = self._menu_edition = self._edition + 1
        with self.hold_sync():
            self.menu = menu.choices(menu.titles)
            self._show(self.browsing)

    @collector_paused()
    def receive(self, action: list[Any], edition: int) -> None:
        """Do one of `ACTIONS`, unless the reader asked on a screen that has been replaced since."""
        name, *values = action
        oldest = self._menu_edition if name == "open" else self._edition
        if self.browsing and name in ACTIONS and edition >= oldest:
            getattr(self.browsing, name)(*values)
            self._edition += name != "select"
            self._show(self.browsing)

    def _show(self, browsing: Browsing) -> None:
        self.screen = browsing.screen() | {"edition": self._edition}
        self.selected = browsing.selected
