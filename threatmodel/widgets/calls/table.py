"""The table of calls, and one call with its explanation, its timeline and ways to allow it."""

from collections.abc import Callable, Iterator
from datetime import date
from typing import Any

import ipywidgets as ui

from threatmodel.core.masking import printable
from threatmodel.core.memory import collector_paused
from threatmodel.core.words import counted, listed, shortened
from threatmodel.policy.columns.arrays import Numbers
from threatmodel.policy.languages.whose_rules import in_engine_names
from threatmodel.render.blocks import Block, Callout, Heading
from threatmodel.widgets.bench.state import Bench
from threatmodel.widgets.calls.allowing import ways_to_allow
from threatmodel.widgets.calls.browsing import CallBrowsing, Page, Paged
from threatmodel.widgets.calls.cards import Card, rule_card
from threatmodel.widgets.calls.compared import KINDS, Kind
from threatmodel.widgets.calls.links import LinkPanel
from threatmodel.widgets.calls.listing import COLUMNS, Column, Filter, Grouping
from threatmodel.widgets.calls.offers import Offer
from threatmodel.widgets.calls.rows import as_csv, page_of
from threatmodel.widgets.parts import Controls, Panel, row, shown_if, styled

_ALWAYS: tuple[Kind, ...] = ("stopped", "ask", "deny", "changed", "all")
_GROUPS: dict[Grouping, str] = {"rule": "By rule", "similar": "By similar call"}


class CallTable:
    """It is drawn only while `in_sight`, so that an edit does not wait for a hidden table."""

    def __init__(self, bench: Bench) -> None:
        self._bench, self.browsing, self._controls = bench, CallBrowsing(bench), Controls()
        self.in_sight = False
        self.cards: list[Card] = []
        self.status = Panel()
        self.panel = LinkPanel(self.status)
        self.kind = styled(ui.Dropdown(description="Show"), "tm-kinds")
        self.search = ui.Text(
            placeholder="Search these calls, then press Enter", continuous_update=False
        )
        self._controls.watch(
            self.kind, lambda kind: self._typed(kind=kind, rules=None, similar=None)
        )
        self._controls.watch(self.search, lambda search: self._typed(search=search))
        self._tools = row(self.kind, styled(self.search, "tm-wide"))
        self.box = styled(ui.VBox([self._tools, self.status, self.panel]), "tm-calls")
        bench.subscribe(self._changed)

    def show(self, wanted: Filter) -> None:
        self._after(self.browsing.show, wanted)

    def widen(self, field: str, value: object) -> None:
        self._after(lambda: self.browsing.narrow(**{field: value}))

    def choose(self, by: Grouping, name: str) -> None:
        self._after(self.browsing.choose, by, name)

    def sort(self, by: Column) -> None:
        self._after(self.browsing.sort, by)

    def turn(self, of: Paged, to: int) -> None:
        self.browsing.turn(of, to)
        self.draw()

    def open(self, call: int | None) -> None:
        self._after(self.browsing.open, call)
        self.reveal()

    def reveal(self) -> None:
        self.panel.reveal(".tm-calls")

    def offer(self) -> None:
        why = self.browsing.explanation
        offers = ways_to_allow(self._bench, why.scope.layers[-1].key, why.call)
        self.cards = [rule_card(each, in_engine_names(why.call).tool) for each in offers]
        self.draw()

    def take(self, offer: Offer) -> None:
        offer.take()
        self.show(Filter("last"))
        self.status.say(f"{self._bench.said} Undo takes it back.")

    def download(self) -> None:
        self.panel.download("calls.csv", as_csv(self.browsing.compared(), self.browsing.rows))

    @collector_paused()
    def draw(self) -> None:
        if not self.in_sight:
            return
        browsing, results = self.browsing, self._bench.results
        shown_if(results.replay is not None and browsing.opened is None, self._tools)
        if results.replay is None:
            self.panel.show([Callout(f"There are no calls to list. {results.why_no_replay}")])
        else:
            self.panel.show(self._list() if browsing.opened is None else self._call())

    def _changed(self) -> None:
        self.status.show(())
        self._after(lambda: None)

    def _after(self, move: Callable[..., object], *arguments: object) -> None:
        move(*arguments)
        self.cards = []
        self.draw()

    def _typed(self, **changes: Any) -> None:
        with self.status.reporting():
            self._after(lambda: self.browsing.narrow(**changes))

    def _list(self) -> Iterator[Block]:
        browsing = self.browsing
        listing, wanted = browsing.listing, browsing.filter
        counts = {kind: browsing.count(kind) for kind in KINDS}
        with self._controls.filling():
            self.kind.options = [
                (f"{KINDS[kind]} ({count:,})", kind)
                for kind, count in counts.items()
                if count or kind in (*_ALWAYS, wanted.kind)
            ]
            self.kind.value, self.search.value = wanted.kind, wanted.search
        groups = []
        for by, title in _GROUPS.items():
            page = browsing.page(by, listing.groups[by].height)
            some = listing.groups[by][page.start : page.stop].rows()
            groups.append(
                (by, title, [(*each, browsing.is_chosen(by, each[0])) for each in some], page)
            )
        total = f"{counted(len(listing.rows), 'call')} in {counted(listing.sessions, 'session')}"
        yield self.panel.figure(
            "calls/list.html",
            total=total if len(listing.rows) else "No calls",
            groups=groups,
            narrowed=list(_narrowed(wanted)),
            order=browsing.order,
            **self._table("calls", browsing.rows),
        )

    def _call(self) -> Iterator[Block]:
        browsing = self.browsing
        why = browsing.explanation
        yield self.panel.figure(
            "calls/call_bar.html",
            view=self,
            title=f"Call {why.recorded.number} of its session" if why.recorded else "",
            can_allow=why.decision.effect != "allow" and not self.cards,
        )
        if self.cards:
            yield Heading("Ways to allow it, the narrowest first", 3)
            yield self.panel.figure("calls/offers.html", cards=self.cards, take=self.take)
        yield from (
            each for each in why.blocks() if not (isinstance(each, Heading) and each.level == 1)
        )
        timeline = self._table("timeline", browsing.timeline)
        yield self.panel.figure("calls/timeline.html", opened=browsing.opened, **timeline)

    def _table(self, of: Paged, rows: Numbers) -> dict[str, object]:
        compared = self.browsing.compared()
        page: Page = self.browsing.page(of, len(rows))
        wanted = {
            "before": compared.before is not compared.after,
            "tainted by": compared.after.has_engine,
            "agent": any(compared.after.placement.agents),
        }
        return {
            "view": self,
            "page": page,
            "rows": page_of(compared, rows[page.start : page.stop]),
            "columns": [name for name in COLUMNS if wanted.get(name, True)],
        }


def _narrowed(wanted: Filter) -> Iterator[tuple[str, str, date | str | None]]:
    """Each thing that narrows the list, with its field and the value that lets go of it."""
    if wanted.week:
        yield f"week of {wanted.week:%b %d}", "week", None
    if wanted.rules is not None:
        yield shortened(printable(listed(sorted(wanted.rules), 3)), 40) or "no rule", "rules", None
    if wanted.similar is not None:
        yield shortened(printable(wanted.similar), 40), "similar", None
    if wanted.search:
        yield f"“{shortened(printable(wanted.search), 30)}”", "search", ""
