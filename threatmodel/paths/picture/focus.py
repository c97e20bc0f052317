"""The choices in the picture's menu, and how the paths of each are dealt onto pages."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from threatmodel.core.errors import InputError, did_you_mean
from threatmodel.core.words import counted, listed
from threatmodel.paths.answer import NO_PATH
from threatmodel.paths.assumptions import ASSUMPTIONS
from threatmodel.paths.gate_order import STRENGTH, is_open
from threatmodel.paths.model import Path, Paths
from threatmodel.paths.picture.changes import Changes, changes_between, summary
from threatmodel.paths.picture.lettering import plain
from threatmodel.paths.picture.routes import route_of
from threatmodel.paths.picture.scene import Scene, compose
from threatmodel.paths.picture.stories import Story, story_of

ROWS = 7
_CHANGED_ROWS = 12
# Past this many outcomes, each gets one path on the first pages and not two.
_MANY_OUTCOMES = 60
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
    pairs: Sequence[Path]
    rows: int
    changes: Changes = field(default_factory=dict)
    lead: str = ""
    """What the note begins with."""
    in_order: bool = False
    """Whether `pairs` are paged as they come, and not outcome by outcome."""

    @cached_property
    def _outcomes(self) -> dict[str, list[Path]]:
        return by_sink(self.pairs)

    @cached_property
    def _all_outcomes(self) -> dict[str, list[Path]]:
        return by_sink(path for path in self.result if path.sink in self._outcomes)

    @cached_property
    def _open(self) -> int:
        return _count_open(self.pairs)

    @cached_property
    def pages(self) -> list[list[Path]]:
        """Every outcome's weakest paths come first, so that none crowds out the others."""
        if self.in_order:
            return _deal(([path] for path in self.pairs), self.rows) or [[]]
        groups = [sorted(group, key=_danger) for group in self._outcomes.values()]
        if len(groups) == 1 or len(self.pairs) <= self.rows:
            return _deal(([path] for group in groups for path in group), self.rows) or [[]]
        first, further = [], []
        for group in groups:
            # A second path that is guarded well enough must not push an open outcome back.
            both = group[1:] and not group[1].meets_tier and len(groups) <= _MANY_OUTCOMES
            first.append(group[: 2 if both else 1])
            further += [[path] for path in group[len(first[-1]) :]]
        return _deal(first, self.rows) + _deal(further, self.rows)

    def page(self, number: int) -> Page:
        drawn = self.pages[number]
        remarks = {sink: self._other_ways(sink, here) for sink, here in by_sink(drawn).items()}
        changes = [self.changes.get((path.source, path.sink)) for path in drawn]
        walked = list(map(self.result.walked, drawn))
        routes = list(map(route_of, drawn, changes, [remarks[p.sink] for p in drawn], walked))
        stories = list(map(story_of, drawn, changes, walked))
        flows = _NOT_WALKED if self.result.find_walked() is None else _WALKED * any(walked)
        note = f"{self.lead} {self._note(drawn)}{flows}".strip()
        return Page(drawn, compose(routes), stories, note)

    def _other_ways(self, sink: str, drawn: list[Path]) -> str:
        """Counts those outside the focus too: one closed path does not make an outcome safe."""
        sources = {path.source for path in drawn}
        others = [path for path in self._all_outcomes.get(sink, ()) if path.source not in sources]
        return f"+ {_more(len(others), _count_open(others))}" if others else ""

    def _note(self, drawn: list[Path]) -> str:
        result = self.result
        if not drawn:
            return NO_PATH + _caveat(result)
        assumed = f", if {listed(map(ASSUMPTIONS.__getitem__, result.assumed))}" * bool(
            result.assumed
        )
        switched = f"the rules switched on for {result.scope or 'everyone'}"
        rules = switched if result.controls else "these rules"
        enforced = plain(f"with {rules}{assumed}")
        sinks = list(self._outcomes)
        first, last = (sinks.index(path.sink) + 1 for path in (drawn[0], drawn[-1]))
        span = f"Outcome {last:,}" if first == last else f"Outcomes {first:,} to {last:,}"
        which = "Gates are" if self.in_order else f"{span} of {len(sinks):,}, worst first,"
        if not self.in_order and drawn[0] is not min(self._outcomes[drawn[0].sink], key=_danger):
            which = f"Further paths to {which.lower()}"
        rest = ""
        if hidden := len(self.pairs) - len(drawn):
            rest = f" Not on this page: {_more(hidden, self._open - _count_open(drawn))}."
        return f"{which} {enforced}.{rest}{_caveat(result)}"


class Menu:
    """Every focus of a result. With `before`, the changes since then come first."""

    def __init__(self, paths: Paths, rows: int = ROWS, before: Paths | None = None) -> None:
        self.paths, self._rows = paths, rows
        self._before = None if before is paths else before
        self._changes = {} if self._before is None else changes_between(self._before, paths)
        self._outcomes = by_sink(paths.pairs)
        self.titles: dict[Focus, str] = {}
        if self._changes:
            self.titles[Focus("changes")] = "What changed"
        if any(change.before for change in self._changes.values()):
            self.titles[Focus("before")] = "What changed, as it was before"
        self.titles[Focus("all")] = "All departments"
        ends = (end.department for path in paths for end in (path.end, path.start))
        self.titles |= {Focus("department", name): plain(name) for name in dict.fromkeys(ends)}
        for sink, (path, *_) in self._outcomes.items():
            self.titles[Focus("outcome", sink)] = f"{plain(path.outcome, 90)} ({plain(sink, 90)})"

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
        paths, changes = self.paths, self._changes
        lead = "" if self._before is None else summary(changes)
        rows = max(self._rows, _CHANGED_ROWS)
        match focus.kind:
            case "changes":
                shown = [change.shown for change in changes.values()]
                return View(paths, shown, rows, changes, lead, in_order=True)
            case "before":
                old = [change.before for change in changes.values() if change.before]
                lead = "BEFORE the change: these are no longer the gates."
                return View(self._before or paths, old, rows, lead=lead, in_order=True)
            case "department":
                pairs: Sequence[Path] = paths.touching(focus.name).pairs
            case "outcome":
                pairs = self._outcomes[focus.name]
            case "all":
                pairs = paths.pairs
        return View(paths, pairs, self._rows, changes, lead)


def title_of(paths: Paths) -> str:
    return f"What a stranger's text can cause{', ' if paths.candidates else ''}{made_with(paths)}"


def made_with(paths: Paths) -> str:
    names = [f"'{plain(name)}'" for name in paths.candidates]
    noun = "candidates" if names[1:] else "candidate"
    return f"with the {noun} {listed(names, len(names))}" if names else ""


def by_sink(pairs: Iterable[Path]) -> dict[str, list[Path]]:
    groups: dict[str, list[Path]] = {}
    for path in pairs:
        groups.setdefault(path.sink, []).append(path)
    return groups


def _deal(groups: Iterable[list[Path]], rows: int) -> list[list[Path]]:
    pages: list[list[Path]] = []
    for group in groups:
        if not pages or len(pages[-1]) + len(group) > rows:
            pages.append([])
        pages[-1] += group
    return pages


def _danger(path: Path) -> tuple[int, tuple[int, ...], int]:
    """The weakest first, and among equals the most used, and then the shortest."""
    return STRENGTH[path.gate], path.seen.rank(), len(path.steps)


def _count_open(pairs: Iterable[Path]) -> int:
    return sum(is_open(path.gate) for path in pairs)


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
