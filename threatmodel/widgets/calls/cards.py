"""What an offer would do, in the words on its card."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from threatmodel.advice.price import Price
from threatmodel.core.words import counted, listed
from threatmodel.paths.gate_order import is_open
from threatmodel.render.blocks import Text
from threatmodel.rules.diff.paths import PathChange
from threatmodel.widgets.calls.closing import Closing
from threatmodel.widgets.calls.compared import Compared
from threatmodel.widgets.calls.offers import Offer

_MOST_PATHS = 4


class Card(NamedTuple):
    offer: Offer
    effects: list[Text]


def rule_card(offer: Offer, allowed: str = "") -> Card:
    """`allowed` is the tool that it allows, under the engine's name."""
    return Card(offer, [*_calls(offer), *_opened(offer, allowed), *_note(offer)])


def close_card(closing: Closing) -> Card:
    offer, price, meets_tier = closing
    others = sum(change.closed for change in offer.paths or ()) - 1
    also = f", and tightens {counted(others, 'other')}" if others > 0 else ""
    gain = Text(f"Closes this path{also}.", "good")
    if not meets_tier:
        gain = Text(f"Puts an ask on this path{also}. Its tier still needs a deny.", "warn")
    return Card(offer, [gain, _price(price), *_note(offer)])


def _note(offer: Offer) -> list[Text]:
    return [Text(offer.note, "warn")] if offer.note else []


def _calls(offer: Offer) -> Iterator[Text]:
    before, after = offer.bench.replay, offer.results.replay
    if before and after:
        compared = Compared(before, after)
        rows = np.flatnonzero(compared.changed)
        ways = compared.outcomes("before", rows) + " → " + compared.outcomes("after", rows)
        counts = ways.alias("way").value_counts().sort("count", "way", descending=True).rows()
        each = listed(f"{count:,} {way}" if counts[1:] else way for way, count in counts)
        calls = counted(len(rows), "recorded call")
        yield Text(f"Changes {calls}: {each}." if counts else "Changes no recorded call.")


def _opened(offer: Offer, tool: str) -> Iterator[Text]:
    if offer.paths is None:
        yield Text("Whether it opens a path is unknown: no department is described.", "warn")
        return
    opened = [each for each in offer.paths if each.opened]
    if closed := len(offer.paths) - len(opened):
        yield Text(f"Tightens {counted(closed, 'path')}.", "good")
    if not opened:
        pairs = offer.bench.paths or ()
        through = [p for p in pairs if any(step.engine_tool == tool for step in p.calls[-1:])]
        if already := sum(is_open(path.gate) for path in through):
            yield Text(
                f"No path gets weaker, but {tool} already ends {counted(already, 'open path')}.",
                "warn",
            )
        else:
            yield Text("No path gets weaker.", "good")
        return
    yield Text(f"Weakens {counted(len(opened), 'path')}:", "bad")
    yield from (Text(_path_words(each), "bad") for each in opened[:_MOST_PATHS])
    if rest := opened[_MOST_PATHS:]:
        yield Text(f"... and {len(rest):,} more, which the picture shows once it is tried.", "bad")


def _path_words(change: PathChange) -> str:
    path, was = change.path, change.before.gate if change.before else "no path"
    return f"{path.outcome.rstrip('. ')}, from {path.source} ({was} → {path.gate})"


def _price(price: Price | None) -> Text:
    if price is None:
        return Text("Its price is unknown without traces.", "warn")
    costs = ((price.asks, "more ask"), (price.blocked, "more blocked call"))
    if not (more := [counted(number, noun) for number, noun in costs if number > 0]):
        return Text("Price: it stops no more of the recorded honest calls.")
    days = f" over {counted(price.days, 'day')}" if price.days else ""
    return Text(f"Price once enforced: {listed(more)} in honest sessions{days}.")
