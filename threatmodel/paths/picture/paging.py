"""How paths are dealt onto pages. Only those on a page that is asked for are looked at."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate, groupby, islice
from operator import indexOf

import numpy as np

from threatmodel.paths.columns import Numbers
from threatmodel.paths.model import Path, Paths

# Past this many outcomes, each gets one path on the first pages and not two.
_MANY_OUTCOMES = 60


class InOrder:
    """Pages of paths as they come. A path is known by its position among the `count`."""

    def __init__(self, count: int, per_page: int) -> None:
        self.count, self._per_page = count, per_page

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, page: int) -> list[int]:
        return [self._position(turn) for turn in range(*self._starts[page : page + 2])]

    def size(self, page: int) -> int:
        return self._starts[page + 1] - self._starts[page]

    def page_of(self, position: int) -> int:
        return bisect_right(self._starts, self._turn(position)) - 1

    def span(self, page: int) -> str:
        """Which paths the page has, as the start of a sentence about their gates."""
        return "Gates are"

    @cached_property
    def _starts(self) -> Sequence[int]:
        """The turn at which each page begins, and at which the last ends."""
        return [*range(0, self.count or 1, self._per_page), self.count]

    def _position(self, turn: int) -> int:
        return turn

    def _turn(self, position: int) -> int:
        return position


class ByOutcome(InOrder):
    """Every outcome's weakest paths come first, so that none crowds out the others."""

    def __init__(self, paths: Paths, rows: Numbers, per_page: int) -> None:
        super().__init__(len(rows), per_page)
        self._paths, self._rows = paths, rows
        sink = paths.columns.sink[rows]
        sinks, order = in_order_of_first(sink), np.zeros(len(paths.columns.sinks), np.intp)
        order[sinks] = np.arange(len(sinks))
        self._outcome = order[sink]
        """For each position, the number of its outcome."""
        sizes = np.bincount(self._outcome)
        leading = sizes
        if len(sizes) > 1 and len(rows) > per_page:
            # A second path that is guarded well enough must not push an open outcome back.
            weak = np.bincount(self._outcome, ~paths.columns.meets_tier[rows])
            leading = 1 + (weak > 1) * (len(sizes) <= _MANY_OUTCOMES)
        self._leading: list[int] = leading.tolist()
        self._runs = [0, *accumulate([*self._leading, *(sizes - leading).tolist()])]
        """The turns at which each outcome's leading paths begin, and then its further ones."""
        self._length = cache(lambda position: len(self._path(position).steps))

    def span(self, page: int) -> str:
        start, stop = self._starts[page : page + 2]
        (first, rank), (last, _) = self._outcome_at(start), self._outcome_at(stop - 1)
        which = f" {last + 1:,}" if first == last else f"s {first + 1:,} to {last + 1:,}"
        outcome = "Further paths to outcome" if rank else "Outcome"
        return f"{outcome}{which} of {len(self._leading):,}, worst first,"

    @cached_property
    def _starts(self) -> Sequence[int]:
        if len(self._leading) < 2:
            return super()._starts
        starts, further = [0], self._runs[len(self._leading)]
        for start, size in zip(self._runs, self._leading, strict=False):
            if start + size - starts[-1] > self._per_page:
                starts.append(start)
        return [*starts, *range(further, self.count, self._per_page), self.count]

    def _outcome_at(self, turn: int) -> tuple[int, int]:
        """The outcome whose turn it is, and how many of its paths have had theirs."""
        run = bisect_right(self._runs, turn) - 1
        is_further, outcome = divmod(run, len(self._leading))
        return outcome, turn - self._runs[run] + is_further * self._leading[outcome]

    def _position(self, turn: int) -> int:
        outcome, rank = self._outcome_at(turn)
        return next(islice(self._by_danger(outcome), rank, None))

    def _turn(self, position: int) -> int:
        outcome = int(self._outcome[position])
        rank, leading = indexOf(self._by_danger(outcome), position), self._leading[outcome]
        if rank < leading:
            return self._runs[outcome] + rank
        return self._runs[len(self._leading) + outcome] + rank - leading

    def _by_danger(self, outcome: int) -> Iterator[int]:
        """The weakest and the most used come first already. Among equals, the shortest do."""
        positions = np.flatnonzero(self._outcome == outcome).tolist()
        for _, equals in groupby(positions, lambda at: self._path(at).rank()[:-2]):
            first, *others = equals
            yield from sorted([first, *others], key=self._length) if others else [first]

    def _path(self, position: int) -> Path:
        return self._paths.pairs[int(self._rows[position])]


def in_order_of_first(numbers: Numbers) -> Numbers:
    """The distinct ones, in the order in which they first appear."""
    first = np.full(numbers.max(initial=-1) + 1, len(numbers))
    np.minimum.at(first, numbers, np.arange(len(numbers)))
    return np.asarray(numbers[np.sort(first[first < len(numbers)])])
