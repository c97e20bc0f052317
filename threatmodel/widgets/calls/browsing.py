"""Where the reader is among the calls: the filter, the order, the pages and the opened call."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from threatmodel.policy.columns.arrays import Numbers
from threatmodel.replays.explain.call import Explanation
from threatmodel.replays.explain.session import explain_recorded
from threatmodel.replays.result import Replay
from threatmodel.widgets.bench.state import Bench
from threatmodel.widgets.calls.compared import Compared, Kind
from threatmodel.widgets.calls.listing import Column, Filter, Grouping, Listing

Paged = Grouping | Literal["calls", "timeline"]
SIZES: dict[Paged, int] = {"calls": 10, "timeline": 10, "rule": 6, "similar": 6}


@dataclass(frozen=True)
class Page:
    start: int
    stop: int
    total: int


class CallBrowsing:
    """It follows the bench, and works nothing out until it is asked."""

    def __init__(self, bench: Bench) -> None:
        self.bench, self.filter = bench, Filter()
        self.order: tuple[Column, bool] = ("time", True)
        """The column, and whether it descends."""
        self.opened: int | None = None
        """A row of the traces."""
        self._starts: dict[Paged, int] = {}
        self._now = self._previous = bench.results
        self._compared: dict[Replay, Compared] = {}
        self._listing: Listing | None = None
        self._sorted: tuple[object, Numbers] | None = None
        bench.subscribe(self._follow)

    def compared(self, kind: Kind | None = None) -> Compared:
        """Only while the bench has a replay."""
        since = self._previous if (kind or self.filter.kind) == "last" else self.bench.baseline
        assert since.replay
        assert self.bench.replay
        return self._compared.setdefault(since.replay, Compared(since.replay, self.bench.replay))

    def count(self, kind: Kind) -> int:
        return int(np.count_nonzero(self.compared(kind).of_kind(kind)))

    @property
    def listing(self) -> Listing:
        compared, kept = self.compared(), self._listing
        if not kept or (kept.compared, kept.filter) != (compared, self.filter):
            self._listing = kept = Listing(compared, self.filter)
        return kept

    @property
    def rows(self) -> Numbers:
        """All the listed calls, in order."""
        key = self.listing, self.order
        if not self._sorted or self._sorted[0] != key:
            self._sorted = key, self.listing.in_order(*self.order)
        return self._sorted[1]

    def show(self, wanted: Filter) -> None:
        self.filter, self.opened, self._starts = wanted, None, {}

    def narrow(self, **changes: Any) -> None:
        self.show(replace(self.filter, **changes))

    def choose(self, by: Grouping, name: str) -> None:
        """Choosing a group again lets go of it."""
        starts: dict[Paged, int] = {
            key: at for key, at in self._starts.items() if key in ("rule", by)
        }
        again = self.is_chosen(by, name)
        if by == "rule":
            self.narrow(rules=None if again else frozenset([name]), similar=None)
        else:
            self.narrow(similar=None if again else name)
        self._starts = starts

    def is_chosen(self, by: Grouping, name: str) -> bool:
        return (
            self.filter.rules == frozenset([name]) if by == "rule" else self.filter.similar == name
        )

    def sort(self, by: Column) -> None:
        self.order = by, self.order == (by, False)
        self._starts.pop("calls", None)

    def page(self, of: Paged, total: int) -> Page:
        size = SIZES[of]
        start = max(min(self._starts.get(of, 0), total - 1), 0) // size * size
        return Page(start, min(start + size, total), total)

    def turn(self, of: Paged, to: int) -> None:
        """To the page that holds this position."""
        self._starts[of] = to

    def open(self, row: int | None) -> None:
        self.opened = row
        if row is not None:
            self.turn("timeline", int(np.searchsorted(self.timeline, row)))

    @property
    def timeline(self) -> Numbers:
        """The rows of the opened call's session."""
        session = self.compared().after.calls.session
        return np.flatnonzero(session == session[self.opened]).astype(np.uint32)

    @property
    def explanation(self) -> Explanation:
        """The opened call's, with nothing masked."""
        assert self.opened is not None
        replay = self.compared().after
        number = int(np.searchsorted(self.timeline, self.opened)) + 1
        return explain_recorded(replay, replay.calls.table["session"][self.opened], number)

    def _follow(self) -> None:
        now, was = self.bench.results, self._now
        self._compared = {}
        if not (now.replay and was.replay and now.replay.traces is was.replay.traces):
            # Other traces have other rows.
            self._previous, self.opened = now, None
        elif now is not was:
            self._previous = was
        self._now = now
