"""Decides many calls part by part, for a language that splits calls."""

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise

import msgspec
import numpy as np

from threatmodel.policy.call import Call
from threatmodel.policy.columns.answers import CallColumns, TableFacts
from threatmodel.policy.columns.arrays import Numbers, marked, text_column, to_bits, to_mask
from threatmodel.policy.evaluate import Decision, Outcome, RuleSet, Splitter, decide
from threatmodel.policy.rules import Rule

_encode = msgspec.json.Encoder().encode


class Parts:
    """Some calls, split once. Each distinct part is decided once, under any number of rule sets."""

    def __init__(self, calls: list[Call], splitter: Splitter) -> None:
        self.calls, self.splitter = calls, splitter
        places: dict[tuple[str, str] | Decision, int] = {}
        parts: list[int] = []
        self._bounds = [0]
        for call in calls:
            for part in splitter.split(call):
                key = part if isinstance(part, Decision) else (part.tool, _as_json(part))
                parts.append(places.setdefault(key, len(places)))
            self._bounds.append(len(parts))
        self._parts: Numbers = np.array(parts, np.uint32)
        self._settled = {at: key for key, at in places.items() if isinstance(key, Decision)}
        # A part that is settled already gets an empty row, on which no rule is tried.
        rows = [("", "{}") if isinstance(key, Decision) else key for key in places]
        self._columns = CallColumns(*(text_column(each) for each in zip(*rows, strict=True)))
        self._open = to_bits(~marked(np.array(list(self._settled), np.uint32), len(places)))

    def decide(self, ruleset: RuleSet) -> list[Decision]:
        """What `decide_call` gives for each of the calls."""
        decided = np.empty(self._columns.size, object)
        for at, decision in self._settled.items():
            decided[at] = decision
        for decision, parts in self._outcome(ruleset).decisions:
            decided[to_mask(parts, len(decided))] = decision
        in_order, join = decided.take(self._parts).tolist(), ruleset.language.join
        return [
            join(call, in_order[start:end])
            for call, (start, end) in zip(self.calls, pairwise(self._bounds), strict=True)
        ]

    def matched(self, ruleset: RuleSet) -> Iterator[Rule]:
        """The rules that match a part of one of the calls, whether or not they decide it."""
        return (rule for rule, _ in self._outcome(ruleset).matches)

    def _outcome(self, ruleset: RuleSet) -> Outcome:
        self._columns.expect({ruleset: self._open})
        return decide(ruleset, TableFacts(self._columns, "trusted"), self._open)


def numbers_of(decisions: Sequence[Decision], places: dict[Decision, int]) -> Numbers:
    """Each decision's place in `places`, to which new ones are added."""
    # Most are the very same objects, and a decision is slow to hash.
    objects = dict(zip(map(id, decisions), decisions, strict=True))
    numbers = {key: places.setdefault(each, len(places)) for key, each in objects.items()}
    return np.fromiter(map(numbers.get, map(id, decisions)), np.uint32, len(decisions))


def _as_json(part: Call) -> str:
    try:
        return _encode(part.args).decode()
    except (TypeError, ValueError):  # A lone surrogate, say.
        return json.dumps(dict(part.args), default=str)
