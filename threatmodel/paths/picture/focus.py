"""Which paths share a screen: the worst, as many as stay readable, and a count of the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import nsmallest
from itertools import islice

from threatmodel.core.errors import InputError, did_you_mean
from threatmodel.core.words import counted, listed
from threatmodel.paths.gate_order import STRENGTH, is_open
from threatmodel.paths.model import Path, Paths
from threatmodel.paths.picture.layout import rows_needed
from threatmodel.paths.picture.lettering import plain
from threatmodel.paths.picture.routes import Route, route_of
from threatmodel.paths.picture.scene import Scene, compose

ROWS = 7
FOCUSES = 30
_MOST_PAGES, _MOST_OTHER_PAGES = 12, 2
# How many further paths a page tries to fit in, and how many it keeps.
_MOST_TRIED, _MOST_ROUTES = 24, 14
_CAVEATS = {
    "broken-department": "Left out as broken",
    "broken-policy": "Denying every call because it is broken",
    "unbound-department": "Unbound, so drawn with stand-in tools",
}


@dataclass(frozen=True)
class Page:
    scene: Scene
    note: str


@dataclass(frozen=True)
class View:
    """One choice in the picture's menu."""

    key: str
    group: str
    title: str
    pages: tuple[Page, ...]


def first_view(
    paths: Paths, outcome: str | None = None, department: str | None = None, rows: int = ROWS
) -> View:
    """The worst outcomes of all, or of a department, or the paths to one outcome."""
    if department is not None:
        paths = paths.touching(department)
    if outcome is not None:
        by_sink = _by_sink(paths.pairs)
        if outcome not in by_sink:
            raise InputError(f"No path reaches '{outcome}'.{did_you_mean(outcome, by_sink)}")
        return _outcome_view(paths, by_sink[outcome], _MOST_PAGES, rows)
    return _overview(paths, department, _MOST_PAGES, rows)


def views_of(
    paths: Paths,
    outcome: str | None = None,
    department: str | None = None,
    rows: int = ROWS,
    focuses: int = FOCUSES,
) -> list[View]:
    """The first view, and then one for each of the worst departments and outcomes."""
    views = [first_view(paths, outcome, department, rows)]
    if outcome is not None or department is not None:
        views.append(first_view(paths, rows=rows))
    departments = dict.fromkeys(
        name for path in paths for name in (path.end.department, path.start.department)
    )
    if len(departments) > 1:
        views += [
            _overview(paths.touching(name), name, _MOST_OTHER_PAGES, rows)
            for name in islice(departments, focuses)
        ]
    views += [
        _outcome_view(paths, pairs, _MOST_OTHER_PAGES, rows)
        for pairs in islice(_by_sink(paths.pairs).values(), focuses)
    ]
    distinct: dict[str, View] = {}
    for view in views:
        distinct.setdefault(view.key, view)
    return list(distinct.values())


def changes_view(paths: Paths, before: Paths, rows: int) -> View | None:
    """The paths with another gate than `before`. The count of the rest covers all `paths`."""
    changed = [
        path
        for path in paths
        if not (old := before.pair(path.source, path.sink))
        or (old.gate, old.gate_now) != (path.gate, path.gate_now)
    ]
    if not changed:
        return None
    groups = list(_by_sink(changed).values())
    pages = _pages(paths, groups, "Changed outcome", _MOST_PAGES, rows)
    return View("changes", "", "What changed", pages)


def _by_sink(pairs: Sequence[Path]) -> dict[str, list[Path]]:
    groups: dict[str, list[Path]] = {}
    for path in pairs:
        groups.setdefault(path.sink, []).append(path)
    return groups


def _overview(paths: Paths, department: str | None, most: int, rows: int) -> View:
    groups = list(_by_sink(paths.pairs).values())
    pages = _pages(paths, groups, "Outcome", most, rows)
    if department is None:
        return View("all", "", "All departments", pages)
    return View(plain(f"department {department}"), "One department", plain(department), pages)


def _outcome_view(paths: Paths, pairs: list[Path], most: int, rows: int) -> View:
    groups = [[path] for path in pairs]
    pages = _pages(replace(paths, pairs=tuple(pairs)), groups, "Source", most, rows)
    return View(
        plain(f"outcome {pairs[0].sink}"), "One outcome", plain(pairs[0].outcome, 90), pages
    )


def _pages(
    paths: Paths, groups: list[list[Path]], noun: str, most: int, rows: int
) -> tuple[Page, ...]:
    """At least the weakest path of every group is drawn."""
    caveat = _caveat(paths)
    if not groups:
        note = "The inventory has no path from a stranger's or a partner's text to a sink."
        return (Page(compose(()), note + caveat),)
    total_open = sum(is_open(path.gate) for path in paths)
    assumed = f", assuming {listed(paths.assumed)}" if paths.assumed else ""
    enforced = plain(f"with {paths.scope or 'every scope'} enforced{assumed}")
    pages = []
    for start, end, routes in islice(_screens(groups, rows), most):
        span = f"{noun} {end:,}" if end == start + 1 else f"{noun}s {start + 1:,} to {end:,}"
        note = f"{span} of {len(groups):,}, worst first, {enforced}."
        if hidden := len(paths) - len(routes):
            hidden_open = total_open - sum(is_open(route.gate) for route in routes)
            note += f" Not shown here: {counted(hidden, 'path')}, {hidden_open:,} open."
        pages.append(Page(compose(routes), note + caveat))
    return tuple(pages)


def _caveat(paths: Paths) -> str:
    """A saved picture travels without the result's warnings, so it names the gravest itself."""
    caveat = ""
    for check, words in _CAVEATS.items():
        if names := [
            each.scope or each.subject[0] for each in paths.warnings if each.check == check
        ]:
            caveat += f" {words}: {plain(listed(dict.fromkeys(names), 3))}."
    return caveat


def _screens(groups: list[list[Path]], rows: int) -> Iterator[tuple[int, int, list[Route]]]:
    end = 0
    while end < len(groups):
        start, end = end, end + 1
        routes = [route_of(min(groups[start], key=_danger))]
        room = max(rows, rows_needed(routes))
        while end < len(groups) and _admit(routes, min(groups[end], key=_danger), room):
            end += 1
        drawn = {id(route.path) for route in routes}
        further = (path for group in groups[start:end] for path in group if id(path) not in drawn)
        for path in nsmallest(_MOST_TRIED, further, key=_danger):
            _admit(routes, path, room)
        yield start, end, routes


def _danger(path: Path) -> tuple[int, int]:
    """The weakest first. Among equals the shortest, which also leaves room for others."""
    return STRENGTH[path.gate], len(path.steps)


def _admit(routes: list[Route], path: Path, rows: int) -> bool:
    if len(routes) == _MOST_ROUTES or rows_needed([*routes, route := route_of(path)]) > rows:
        return False
    routes.append(route)
    return True
