"""The parts of many calls, in flat lists that are quick to send between processes."""

from array import array
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain

from threatmodel.policy.evaluate import Decision, Part


class Splits:
    def __init__(self, splits: Iterable[tuple[Sequence[Part | Decision], Hashable]]) -> None:
        """Takes each call's parts, with a key that tells calls apart besides them."""
        places: dict[Part | Decision, int] = {}
        keys: dict[Hashable, int] = {}
        self.parts = parts = array("I")
        """Each call's places among the distinct parts, call after call."""
        self.lengths = lengths = array("I")
        self.keys = numbers = array("I")
        for own, key in splits:
            for part in own:
                parts.append(places.setdefault(part, len(places)))
            lengths.append(len(own))
            numbers.append(keys.setdefault(key, len(keys)))
        self.settled = {at: part for part, at in places.items() if isinstance(part, Decision)}
        # A part that is settled already gets an empty row, on which no rule is tried.
        rows = [("", ()) if isinstance(part, Decision) else part for part in places]
        self.tools = [tool for tool, _ in rows]
        self.sizes = array("I", [len(texts) for _, texts in rows])
        self.texts = list(chain.from_iterable(chain.from_iterable([texts for _, texts in rows])))
        """The name and then the value of each argument, part after part."""
