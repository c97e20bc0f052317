"""The path explorer: the picture, and the table of paths that a click on it filters."""

from collections.abc import Iterator
from dataclasses import replace

import ipywidgets as ui

from threatmodel.core.errors import InputError, did_you_mean
from threatmodel.core.words import counted, listed
from threatmodel.paths.model import Path, Paths
from threatmodel.paths.picture.lettering import plain
from threatmodel.paths.view import GATE_TONES
from threatmodel.render.blocks import TONES, Table, Text, warning_callouts
from threatmodel.widgets.graph import Graph
from threatmodel.widgets.parts import Controls, Frame, Panel, row, styled

_ROWS = 4
_COLUMNS = ("Outcome", "Severity", "Source", "Through", "Enforced", "Today")
_NAMED_BY = {"prompt": "agent", "hop": "agent", "gate": "sink", "outcome": "sink"}


class Explorer(Frame):
    def __init__(self, paths: Paths) -> None:
        self.paths = self.drawn = paths
        self.listed = paths.pairs
        """The paths in the table."""
        self._names = {plain(name) for path in paths for _, name in _places(path)}
        controls = Controls()
        self.search = ui.Combobox(
            description="Only through",
            placeholder="any source, tool, agent or sink",
            options=sorted(self._names),
            continuous_update=False,
        )
        self.only_weak = ui.Checkbox(description="Only paths below their tier", indent=False)
        for control in (self.search, self.only_weak):
            controls.watch(control, lambda _: self.narrow())
        self.graph, self.table, self.status, warnings = Graph(), Panel(), Panel(), Panel()
        self.graph.observe(lambda _: self.fill_table(), "selected")
        warnings.show(warning_callouts(paths.warnings))
        filters = row(styled(self.search, "tm-wide"), self.only_weak)
        # A long table scrolls in place, so that it does not push the next cell off the screen.
        self.table.layout.max_height, self.table.layout.overflow = "22em", "auto"
        super().__init__(warnings, filters, self.status, self.graph, self.table)
        self.narrow()

    def narrow(self) -> None:
        """Draw the paths that the controls ask for."""
        with self.status.reporting():
            pairs = self.paths.below_tier if self.only_weak.value else self.paths.pairs
            if name := self.search.value.strip():
                if name not in self._names:
                    hint = did_you_mean(name[:100], self._names)
                    raise InputError(f"No path runs through '{name}'.{hint}")
                pairs = tuple(path for path in pairs if self._passes(path, None, name))
            if self.paths.pairs and not pairs:
                raise InputError("None of these paths is below its tier. The last choice is shown.")
            self.drawn = replace(self.paths, pairs=pairs)
            self.graph.draw(self.drawn, _ROWS)
            self.fill_table()

    def fill_table(self) -> None:
        """List the paths through the box that was clicked, whether or not they are drawn."""
        self.listed = self.drawn.pairs
        title = "Click a box to list only the paths through it."
        if selected := self.graph.selected:
            kind, name = _NAMED_BY.get(selected["kind"], selected["kind"]), selected["name"]
            self.listed = tuple(path for path in self.listed if self._passes(path, kind, name))
            title = f"The weakest way of each runs through {name}."
        title = f"{len(self.listed):,} of {counted(len(self.paths), 'path')}. {title}"
        self.table.show([Table(_COLUMNS, list(map(_row, self.listed)), title, limit=50)])

    def _passes(self, path: Path, kind: str | None, name: str) -> bool:
        return any(
            kind in (None, its_kind) and plain(its_name) == name
            for its_kind, its_name in _places(path)
        )


def _places(path: Path) -> Iterator[tuple[str, str]]:
    yield "sink", path.sink
    for step in path.steps:
        for kind in ("source", "tool", "agent", "sink"):
            if name := getattr(step, kind):
                yield kind, name


def _row(path: Path) -> tuple[str | Text, ...]:
    return (
        path.outcome,
        Text(path.severity, TONES[path.severity]),
        path.source,
        listed(path.agents, 3),
        Text(path.gate, GATE_TONES[path.gate]),
        Text(path.gate_now, GATE_TONES[path.gate_now]),
    )
