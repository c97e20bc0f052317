"""Turns, for formats that say when calls ran but not which the model issued together."""

from collections.abc import Iterable

from threatmodel.traces.batches import Call


def mark_turns(timed: Iterable[tuple[Call, int, int]]) -> None:
    """Calls, with start and end, in the order begun. A turn lasts until any of it has ended."""
    current: dict[str | None, tuple[str, int]] = {}
    for number, (call, start, end) in enumerate(timed):
        turn, first_end = current.get(call.session, ("", start))
        if first_end <= start:
            turn, first_end = str(number), end
        call.turn = turn
        current[call.session] = turn, min(first_end, end)
