"""Decides many calls part by part, for a language that splits calls."""

import json
from array import array
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import count, pairwise

import msgspec
import numpy as np

from threatmodel.policy.call import Call
from threatmodel.policy.columns.answers import CallColumns, TableFacts
from threatmodel.policy.columns.arrays import Numbers, marked, text_column, to_bits, to_mask
from threatmodel.policy.evaluate import Decision, Outcome, RuleSet, Splitter, decide
from threatmodel.policy.rules import Rule

_encode = msgspec.json.Encoder().encode

Decided = tuple[list[Decision], Numbers]
"""Some decisions, and each call's place among them."""


class Parts:
    """Some calls, split once. Each distinct part is decided once, under any number of rule sets.

    It holds only columns, so it is small to keep and quick to send between processes.
    """

    def __init__(self, calls: Iterable[Call], splitter: Splitter) -> None:
        places: dict[tuple[str, bytes] | Decision, int] = {}
        join_keys: dict[Hashable, int] = {}
        parts, bounds, keys = array("I"), array("I", [0]), array("I")
        for call in calls:
            split, join_key = splitter.split_with_key(call)
            for part in split:
                key = part if isinstance(part, Decision) else (part.tool, _as_json(part))
                parts.append(places.setdefault(key, len(places)))
            bounds.append(len(parts))
            keys.append(join_keys.setdefault(join_key, len(join_keys)))
        self._parts, self._bounds, self._keys = np.asarray(parts), bounds, keys
        self._settled = {at: key for key, at in places.items() if isinstance(key, Decision)}
        # A part that is settled already gets an empty row, on which no rule is tried.
        rows = [("", "{}") if isinstance(k, Decision) else (k[0], k[1].decode()) for k in places]
        self._columns = CallColumns(*(text_column(each) for each in zip(*rows, strict=True)))
        self._open = to_bits(~marked(np.array(list(self._settled), np.uint32), len(places)))

    def decide(self, ruleset: RuleSet, calls_at: Callable[[Numbers], Iterable[Call]]) -> Decided:
        """What `decide_call` gives for each call. `calls_at` makes some of the calls again."""
        decisions = list(self._settled.values())
        numbers = np.zeros(self._columns.size, np.uint32)
        numbers[list(self._settled)] = np.arange(len(decisions))
        for decision, parts in self._outcome(ruleset).decisions:
            numbers[to_mask(parts, len(numbers))] = len(decisions)
            decisions.append(decision)
        in_order = tuple(numbers.take(self._parts).tolist())
        of_calls = [in_order[start:end] for start, end in pairwise(self._bounds)]
        alike: dict[tuple[int, tuple[int, ...]], int] = {}
        first_alike = map(alike.setdefault, zip(self._keys, of_calls, strict=True), count())
        firsts, which = np.unique(np.fromiter(first_alike, np.uint32), return_inverse=True)
        joined = [
            ruleset.language.join(call, [decisions[number] for number in own])
            for call, (_, own) in zip(calls_at(firsts), alike, strict=True)
        ]
        return joined, which

    def matched(self, ruleset: RuleSet) -> Iterator[Rule]:
        """The rules that match a part of one of the calls, whether or not they decide it."""
        return (rule for rule, _ in self._outcome(ruleset).matches)

    def _outcome(self, ruleset: RuleSet) -> Outcome:
        self._columns.expect({ruleset: self._open})
        return decide(ruleset, TableFacts(self._columns, "trusted"), self._open)


def numbers_of(decisions: Sequence[Decision], places: dict[Decision, int]) -> Numbers:
    """Each decision's place in `places`, to which new ones are added."""
    return np.array([places.setdefault(each, len(places)) for each in decisions], np.uint32)


def _as_json(part: Call) -> bytes:
    try:
        return _encode(part.args)
    except (TypeError, ValueError):  # A lone surrogate, say.
        return json.dumps(dict(part.args), default=str).encode()
