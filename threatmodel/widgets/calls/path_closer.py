"""Beside the picture: the changes that would close the chosen path."""

import ipywidgets as ui

from threatmodel.core.errors import InputError
from threatmodel.paths.model import Path
from threatmodel.render.blocks import Heading
from threatmodel.widgets.bench.state import Bench
from threatmodel.widgets.calls.cards import Card, close_card
from threatmodel.widgets.calls.closing import needs_closing, ways_to_close
from threatmodel.widgets.calls.links import LinkPanel
from threatmodel.widgets.calls.offers import Offer
from threatmodel.widgets.graph import Graph
from threatmodel.widgets.parts import Panel, styled


class PathCloser:
    """The changes are looked for only when asked, since each takes a search and a replay."""

    def __init__(self, bench: Bench, graph: Graph) -> None:
        self._bench, self._graph, self.status = bench, graph, Panel()
        self.cards: list[Card] = []
        self.panel = LinkPanel(self.status)
        self.box = styled(ui.VBox([self.status, self.panel]), "tm-closer")
        graph.observe(lambda _: self._chosen(), "selected")
        bench.subscribe(self._chosen)

    def offer(self, chosen: Path | None = None) -> None:
        """For the path that is chosen in the picture, unless another is given."""
        chosen, paths = chosen or self._graph.selected, self._bench.paths
        # The picture can also show a path as it was before the edits.
        path = paths.pair(chosen.source, chosen.sink) if chosen and paths else None
        if not (path and needs_closing(path)):
            raise InputError("Your edits have closed this path already.")
        self.cards = list(map(close_card, ways_to_close(self._bench, path)))
        if not self.cards:
            raise InputError(
                "No rule, mark or removed tool was found to close this path. "
                "'threatmodel mechanisms' shows what else could."
            )
        cards = self.panel.figure("calls/offers.html", cards=self.cards, take=self.take)
        self.panel.show(
            [Heading(f"Ways to close the path from {path.source} to {path.sink}", 3), cards]
        )
        self.panel.reveal(".tm-closer")

    def take(self, offer: Offer) -> None:
        offer.take()
        self.status.say(f"{self._bench.said} Undo takes it back.")

    def _chosen(self) -> None:
        path, self.cards = self._graph.selected, []
        self.status.show(())
        if path and needs_closing(path):
            words = "Ways to close the chosen path…"
            self.panel.show(
                [self.panel.figure("calls/button.html", words=words, action=self.offer)]
            )
        else:
            self.panel.show(())
