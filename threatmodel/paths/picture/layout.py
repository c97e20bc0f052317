"""Which row each box takes. Columns are fixed, so that a path of many hops is no wider than one."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from threatmodel.paths.picture.routes import COLUMNS, Node, Route

_SWEEPS = 4


def rows_needed(routes: Sequence[Route]) -> int:
    return max(map(len, _columns(routes)))


def place(routes: Sequence[Route]) -> dict[Node, float]:
    """Each node's row. Outcomes keep the order of `routes`; the rest move to shorten the wires."""
    columns = _columns(routes)
    height = max(map(len, columns))
    before, after = defaultdict[Node, list[Node]](list), defaultdict[Node, list[Node]](list)
    for first, second in dict.fromkeys(pair for each in routes for pair in pairwise(each.nodes)):
        after[first].append(second)
        before[second].append(first)
    rows = {
        node: (position + 0.5) * height / len(column) - 0.5
        for column in columns
        for position, node in enumerate(column)
    }

    def settle(column: list[Node], *sides: dict[Node, list[Node]], reorder: bool) -> None:
        wanted = {
            node: fmean([rows[other] for side in sides for other in side[node]] or [rows[node]])
            for node in column
        }
        if reorder:
            column[:] = _chained(sorted(column, key=wanted.__getitem__), before, after)
        rows.update(zip(column, _spread([wanted[node] for node in column], height), strict=True))

    for column in reversed(columns[:-1]):
        settle(column, after, reorder=True)
    for _ in range(_SWEEPS):
        for column in reversed(columns[1:3]):
            settle(column, before, after, reorder=True)
        settle(columns[0], after, reorder=True)
    for column in columns[-2:]:
        settle(column, before, reorder=False)
    return rows


def _columns(routes: Sequence[Route]) -> list[list[Node]]:
    nodes = dict.fromkeys(node for route in routes for node in route.nodes)
    return [[node for node in nodes if node.column == column] for column in range(len(COLUMNS))]


def _chained(
    column: list[Node], before: dict[Node, list[Node]], after: dict[Node, list[Node]]
) -> list[Node]:
    """`column` with each hop right under the box that it leaves, and above the one it reaches."""
    inside = set(column)
    ordered: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node in inside and node not in ordered:
            ordered[node] = None
            for following in after[node]:
                visit(following)

    for node in sorted(column, key=lambda node: not inside.isdisjoint(before[node])):
        visit(node)
    return list(ordered)


def _spread(wanted: list[float], height: int) -> list[float]:
    """The rows nearest to `wanted` that keep their order, a row apart, inside the picture."""
    runs: list[list[float]] = []
    for position, row in enumerate(wanted):
        runs.append([row - position])
        while len(runs) > 1 and fmean(runs[-2]) > fmean(runs[-1]):
            runs[-2:] = [runs[-2] + runs[-1]]
    shifts = [min(max(fmean(run), 0), height - len(wanted)) for run in runs for _ in run]
    return [position + shift for position, shift in enumerate(shifts)]
