"""Turns, for formats that say when calls ran but not which the model issued together."""

from collections.abc import Iterable

from threatmodel.traces.batches import Call


def mark_turns(timed: Iterable[tuple[Call, int, int]]) -> None:
    """Set the turn of each (call, start, end), in order of start. One ends when any call does."""
    current: dict[str | None, tuple[str, int]] = {}
    for number, (call, start, end) in enumerate(timed):
        turn, first_end = current.get(call.session, ("", start))
        if first_end <= start:
            turn, first_end = str(number), end
        call.turn = turn
        current[call.session] = turn, min(first_end, end)
