"""What a reader of the live picture is looking at. It knows nothing of widgets or browsers."""

from collections.abc import Sequence
from math import ceil
from typing import Any

from threatmodel.core.words import counted, listed
from threatmodel.paths.model import Path
from threatmodel.paths.picture.focus import Focus, Menu, made_with
from threatmodel.paths.picture.lettering import plain
from threatmodel.paths.picture.places import Place, Places
from threatmodel.paths.picture.svg import for_script
from threatmodel.workspace.departments.unbound import spoken

ACTIONS = ("open", "select", "select_row", "turn_table")
"""The methods that the script calls. It counts views, pages, boxes, paths and rows from 0."""
TABLE_ROWS = 10
_COLUMNS = ("Outcome", "Severity", "Source", "Through", "Switched on", "Today")


class Browsing:
    selected: Path | None
    place: Place | None
    """That of the box that was clicked. The table lists only the paths through it."""
    _box: int | None

    def __init__(self, menu: Menu, focus: Focus, places: Places | None = None) -> None:
        """With `places`, there is a table."""
        self.menu, self._places = menu, places
        self.focus, self.view = focus, menu.view(focus)
        self._turn(0)
        self._list(None)

    @property
    def listed(self) -> list[Path]:
        """The paths in the table, on all its pages."""
        return list(map(self._at, self._positions))

    def open(self, view: int, page: int) -> None:
        focus = list(self.menu.titles)[view]
        if focus != self.focus:
            self.focus, self.view = focus, self.menu.view(focus)
        self._turn(page)
        self._list(None)

    def select(self, box: int | None, path: int | None) -> None:
        """A box and a path of this page, either of which may be none."""
        place = None if box is None else self.page.scene.boxes[box].node.place
        self._box, self.selected = box, None if path is None else self.page.paths[path]
        if place != self.place:
            self._list(place)

    def select_row(self, row: int) -> None:
        """Turn to the page of a path in the table, which stays as it is."""
        position = self._positions[self._table_page * TABLE_ROWS + row]
        self._turn(self.view.pages.page_of(position))
        self.selected = self._at(position)

    def turn_table(self, page: int) -> None:
        self._table_page = page

    def screen(self) -> dict[str, Any]:
        """What `Picture.show` in picture.js takes."""
        return for_script(self.page) | {
            "made_with": made_with(self.view.result),
            "view": list(self.menu.titles).index(self.focus),
            "page": self._number,
            "pages": len(self.view.pages),
            "box": self._box,
            "path": self.selected and self.page.paths.index(self.selected),
            "table": self._table() if self._places else None,
        }

    def _turn(self, number: int) -> None:
        self.page = self.view.page(number)
        self._number, self.selected = number, None
        self._box = None

    def _list(self, place: Place | None) -> None:
        self.place, self._table_page = place, 0
        self._positions: Sequence[int] = range(self.view.pages.count)
        if place and self._places:
            through = self._places.through([place], self.view.result.columns)
            self._positions = through[self.view.rows].nonzero()[0].tolist()

    def _at(self, position: int) -> Path:
        return self.view.at(position)[0]

    def _table(self) -> dict[str, Any]:
        start, found = self._table_page * TABLE_ROWS, self._positions
        caption = f"{len(found):,} of {counted(len(self.menu.paths), 'path')}. "
        if self.place:
            caption += f"The weakest way of each runs through {plain(spoken(self.place.name))}."
        else:
            caption += "Click a row to see its path, or a box to list the paths through it."
        return {
            "caption": caption,
            "columns": _COLUMNS,
            "rows": [self._row(self._at(each)) for each in found[start : start + TABLE_ROWS]],
            "page": self._table_page,
            "pages": ceil(len(found) / TABLE_ROWS),
        }

    def _row(self, path: Path) -> dict[str, Any]:
        cells = (path.outcome, path.severity, path.source, listed(map(spoken, path.agents), 3))
        return {
            "cells": [plain(cell) for cell in cells],
            "gates": [path.gate, path.gate_now],
            "selected": path is self.selected,
        }
