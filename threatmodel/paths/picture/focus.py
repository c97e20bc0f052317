"""The choices in the picture's menu, and the pages that each leads to."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from threatmodel.core.errors import InputError, did_you_mean
from threatmodel.core.words import counted, listed
from threatmodel.paths.answer import NO_PATH
from threatmodel.paths.assumptions import ASSUMPTIONS
from threatmodel.paths.columns import Numbers
from threatmodel.paths.gate_order import is_open
from threatmodel.paths.model import Path, Paths
from threatmodel.paths.picture.changes import Change, Changes
from threatmodel.paths.picture.lettering import plain
from threatmodel.paths.picture.paging import ByOutcome, InOrder, in_order_of_first
from threatmodel.paths.picture.routes import route_of
from threatmodel.paths.picture.scene import Scene, compose
from threatmodel.paths.picture.stories import Story, story_of
from threatmodel.workspace.departments.model import Sink, Source

ROWS = 7
_CHANGED_ROWS = 12
_GROUPS = {"department": "One department", "outcome": "One outcome"}
_WALKED = " A thick line was walked in recorded work."
_NOT_WALKED = " The recorded work is too large or unreadable, so walked paths are not marked."
_CAVEATS = {
    "broken-department": "Left out as broken",
    "broken-policy": "Denying every call because it is broken",
    "unbound-department": "The worst is assumed where IT has yet to name the tools",
}


class Focus(NamedTuple):
    kind: Literal["changes", "before", "all", "department", "outcome"]
    name: str = ""


@dataclass(frozen=True)
class Page:
    paths: Sequence[Path]
    scene: Scene
    stories: Sequence[Story]
    note: str


@dataclass
class View:
    """The paths of one focus. Each is on exactly one page, which is laid out when asked for."""

    result: Paths
    pages: InOrder
    at: Callable[[int], tuple[Path, Change | None]]
    """The path at a position, and how it has changed."""
    rows: Numbers
    """For each position, its row in `result`. The paths that are gone come last, and have none."""
    open: int
    """How many of them are open."""
    lead: str = ""
    """What the note begins with."""

    def page(self, number: int) -> Page:
        found = list(map(self.at, self.pages[number]))
        drawn, changes = [path for path, _ in found], [change for _, change in found]
        remarks = [self._other_ways(path.sink, drawn) for path in drawn]
        walked = list(map(self.result.walked, drawn))
        routes = list(map(route_of, drawn, changes, remarks, walked))
        stories = list(map(story_of, drawn, changes, walked))
        flows = _NOT_WALKED if self.result.find_walked() is None else _WALKED * any(walked)
        note = f"{self.lead} {self._note(number, drawn)}{flows}".strip()
        return Page(drawn, compose(routes), stories, note)

    def _other_ways(self, sink: str, drawn: list[Path]) -> str:
        """Counts those outside the focus too: one closed path does not make an outcome safe."""
        columns = self.result.columns
        rows = np.flatnonzero(columns.sink == columns.sink_numbers.get(sink, -1))
        shown = [columns.source_numbers.get(path.source, -1) for path in drawn if path.sink == sink]
        others = columns.is_open[rows[~np.isin(columns.source[rows], shown)]]
        return f"+ {_more(len(others), int(others.sum()))}" if len(others) else ""

    def _note(self, number: int, drawn: list[Path]) -> str:
        result = self.result
        if not drawn:
            return NO_PATH + _caveat(result)
        assumed = f", if {listed(map(ASSUMPTIONS.__getitem__, result.assumed))}" * bool(
            result.assumed
        )
        switched = f"the rules switched on for {result.scope or 'everyone'}"
        rules = switched if result.controls else "these rules"
        enforced = plain(f"with {rules}{assumed}")
        rest = ""
        if hidden := self.pages.count - len(drawn):
            opened = self.open - sum(is_open(path.gate) for path in drawn)
            rest = f" Not on this page: {_more(hidden, opened)}."
        return f"{self.pages.span(number)} {enforced}.{rest}{_caveat(result)}"


class Menu:
    """Every focus of a result. With `before`, the changes since then come first."""

    def __init__(self, paths: Paths, rows: int = ROWS, before: Paths | None = None) -> None:
        self.paths, self._rows = paths, rows
        self._before = None if before is paths else before
        self._changes = None if self._before is None else Changes(self._before, paths)
        self.titles: dict[Focus, str] = {}
        if self._changes:
            self.titles[Focus("changes")] = "What changed"
        if self._changes and len(self._changes.rows_before):
            self.titles[Focus("before")] = "What changed, as it was before"
        self.titles[Focus("all")] = "All departments"
        columns = paths.columns
        every: tuple[Sink | Source, ...] = (*columns.sinks, *columns.sources)
        in_turn = np.column_stack([columns.sink, columns.source + len(columns.sinks)]).ravel()
        ends = [every[number] for number in in_order_of_first(in_turn)]
        self.titles |= {Focus("department", end.department): plain(end.department) for end in ends}
        self._outcomes = {end.name: end.outcome for end in ends if isinstance(end, Sink)}
        for sink, outcome in self._outcomes.items():
            self.titles[Focus("outcome", sink)] = f"{plain(outcome, 90)} ({plain(sink, 90)})"

    def find(self, outcome: str | None = None, department: str | None = None) -> Focus:
        """The focus on an outcome or a department, or else the first in the menu."""
        if outcome is not None:
            if outcome not in self._outcomes:
                hint = did_you_mean(outcome, self._outcomes)
                raise InputError(f"No path reaches '{outcome}'.{hint}")
            return Focus("outcome", outcome)
        if department is not None:
            # A department that paths only pass through is not in the menu until it is asked for.
            self.titles.setdefault(Focus("department", department), plain(department))
            return Focus("department", department)
        return next(iter(self.titles))

    def choices(self, focuses: Iterable[Focus]) -> list[tuple[str, str]]:
        """The group and the title of each."""
        return [(_GROUPS.get(focus.kind, ""), self.titles[focus]) for focus in focuses]

    def view(self, focus: Focus) -> View:
        paths, before, changes = self.paths, self._before, self._changes
        lead = "" if changes is None else changes.summary
        per_page = max(self._rows, _CHANGED_ROWS)
        if changes and focus.kind == "changes":
            pages = InOrder(len(changes), per_page)
            return View(paths, pages, changes.at, changes.rows, changes.open, lead)
        if changes and before and focus.kind == "before":
            rows, lead = changes.rows_before, "BEFORE the change: these are no longer the gates."
            return _view(before, rows, InOrder(len(rows), per_page), None, lead)
        rows = np.arange(len(paths))
        if focus.kind == "department":
            rows = np.flatnonzero(paths.touches(focus.name))
        elif focus.kind == "outcome":
            rows = np.flatnonzero(paths.columns.sink == paths.columns.sink_numbers[focus.name])
        return _view(paths, rows, ByOutcome(paths, rows, self._rows), changes, lead)


def _view(paths: Paths, rows: Numbers, pages: InOrder, changes: Changes | None, lead: str) -> View:
    def at(position: int) -> tuple[Path, Change | None]:
        return paths.pairs[rows[position]], changes.of_row(rows[position]) if changes else None

    return View(paths, pages, at, rows, int(paths.columns.is_open[rows].sum()), lead)


def title_of(paths: Paths) -> str:
    return f"What a stranger's text can cause{', ' if paths.candidates else ''}{made_with(paths)}"


def made_with(paths: Paths) -> str:
    names = [f"'{plain(name)}'" for name in paths.candidates]
    noun = "candidates" if names[1:] else "candidate"
    return f"with the {noun} {listed(names, len(names))}" if names else ""


def _more(count: int, opened: int) -> str:
    return f"{counted(count, 'more path')}, {opened:,} open"


def _caveat(paths: Paths) -> str:
    """A saved picture travels without the result's warnings, so it names the gravest itself."""
    caveat = ""
    for check, words in _CAVEATS.items():
        if names := [
            each.scope or each.subject[0] for each in paths.warnings if each.check == check
        ]:
            caveat += f" {words}: {plain(listed(dict.fromkeys(names), 3))}."
    return caveat
