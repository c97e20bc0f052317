"""The path explorer: the picture and its table, with filters above them."""

from collections import defaultdict
from collections.abc import Callable

import ipywidgets as ui

from threatmodel.core.errors import InputError, did_you_mean
from threatmodel.core.memory import built_to_last
from threatmodel.paths.answer import answer
from threatmodel.paths.model import Path, Paths
from threatmodel.paths.picture.lettering import plain
from threatmodel.paths.picture.places import Place, Places, spellings
from threatmodel.render.blocks import Text, brief_warnings
from threatmodel.widgets.calls.closing import needs_closing
from threatmodel.widgets.graph import Graph
from threatmodel.widgets.parts import Controls, Frame, Panel, button, row, styled
from threatmodel.workspace.departments.unbound import is_stand_in

_ROWS = 6


class Explorer(Frame):
    @built_to_last()
    def __init__(self, paths: Paths, close: Callable[[Path], None] | None = None) -> None:
        """`close` shows the ways to close a path, where there is a simulator to try them in."""
        self.paths = self.drawn = paths
        self._spelt = defaultdict[str, set[Place]](set)
        self._places = Places(paths)
        for place in self._places:
            for name in () if is_stand_in(place.name) else spellings(*place):
                self._spelt[plain(name)].add(place)
        controls = Controls()
        self.search = ui.Combobox(
            description="Only through",
            placeholder="a name from the picture",
            options=sorted(self._spelt),
            continuous_update=False,
        )
        self.only_weak = ui.Checkbox(description="Only paths guarded too weakly", indent=False)
        for control in (self.search, self.only_weak):
            controls.watch(control, lambda _: self.narrow())
        self.graph, self.status, opening = Graph(self._places), Panel(), Panel()
        opening.show([answer(paths)[0], *brief_warnings(paths.warnings)])
        filters = row(styled(self.search, "tm-wide"), self.only_weak)
        if close:
            self.closing = button("Ways to close this path…", lambda: self._hand_to(close))
            filters.children += (self.closing,)
        super().__init__(opening, filters, self.status, self.graph)
        self.narrow()

    @property
    def listed(self) -> list[Path]:
        """The paths in the table, on all its pages."""
        return self.graph.browsing.listed if self.graph.browsing else []

    def narrow(self) -> None:
        """Draw the paths that the controls ask for."""
        with self.status.reporting():
            columns = self.paths.columns
            wanted = ~(columns.meets_tier & self.only_weak.value)
            if name := self.search.value.strip():
                wanted &= self._places.through(self._named(name), columns)
            if self.paths.pairs and not wanted.any():
                raise InputError(
                    "None of these paths is guarded too weakly. The last choice is shown."
                )
            self.drawn = self.paths.only(wanted).with_only_critical_warnings()
            self.graph.draw(self.drawn, _ROWS)
            if hidden := len(self.paths) - len(self.drawn):
                rule = f" A path is kept if its weakest way runs through {name}." if name else ""
                words = f"The filters leave out {hidden:,} of {len(self.paths):,} paths.{rule}"
                self.status.show([Text(words, "muted")])

    def _hand_to(self, close: Callable[[Path], None]) -> None:
        """Until the reader chooses a path, the picture tells of the first on its page."""
        with self.status.reporting():
            drawn = self.graph.browsing.page.paths if self.graph.browsing else []
            path = self.graph.selected or next(iter(drawn), None)
            if path and needs_closing(path):
                close(path)
            else:
                self.status.say("Choose an open path in the picture first.", "plain")

    def _named(self, name: str) -> set[Place]:
        alike = (each for known, each in self._spelt.items() if known.lower() == name.lower())
        if places := set[Place]().union(*alike):
            return places
        raise InputError(
            f"Each path is drawn by its weakest way, and none of those runs through '{name}'. "
            f"Another way may. The last choice is shown.{did_you_mean(name[:100], self._spelt)}"
        )
