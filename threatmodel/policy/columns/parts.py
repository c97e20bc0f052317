"""Decides many calls part by part, for a language that splits calls."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from threatmodel.policy.columns.answers import CallColumns, TableFacts
from threatmodel.policy.columns.arguments import entries
from threatmodel.policy.columns.arrays import (
    Numbers,
    marked,
    numbered,
    text_column,
    to_bits,
    to_mask,
)
from threatmodel.policy.evaluate import Decision, Outcome, RuleSet, decide
from threatmodel.policy.rules import Rule
from threatmodel.policy.splits import Splits


class Parts:
    """Some calls, split once. Each distinct part is decided once, under any number of rule sets.

    It holds only columns, so it is small to keep.
    """

    def __init__(self, splits: Splits) -> None:
        self._parts, self._lengths = np.asarray(splits.parts), np.asarray(splits.lengths)
        self._keys, self._settled = np.asarray(splits.keys), splits.settled
        texts = text_column(splits.texts)
        args = entries(splits.sizes, texts.gather_every(2), texts.gather_every(2, 1))
        self._columns = CallColumns(text_column(splits.tools), args)
        self._open = to_bits(~marked(np.array(list(self._settled), np.uint32), len(splits.tools)))

    def decide(self, ruleset: RuleSet) -> tuple[dict[int, list[Decision]], Numbers]:
        """Groups the calls that have one key, and the same decisions on their parts.

        Gives each group's first call with those decisions, and then each call's group.
        """
        decisions = list(self._settled.values())
        numbers = np.zeros(self._columns.size, np.uint32)
        numbers[list(self._settled)] = np.arange(len(decisions))
        for decision, parts in self._outcome(ruleset).decisions:
            numbers[to_mask(parts, len(numbers))] = len(decisions)
            decisions.append(decision)
        calls = np.repeat(np.arange(len(self._lengths), dtype=np.uint32), self._lengths)
        each = pl.DataFrame({"call": pl.Series(calls).set_sorted(), "own": numbers[self._parts]})
        own = each.group_by("call", maintain_order=True).agg("own")["own"]
        groups, which = numbered(pl.DataFrame({"own": own, "key": self._keys}).to_struct())
        firsts = np.unique(which, return_index=True)[1].tolist()
        decided = ([decisions[n] for n in group] for group in groups.struct["own"].to_list())
        return dict(zip(firsts, decided, strict=True)), which

    def matched(self, ruleset: RuleSet) -> Iterator[Rule]:
        """The rules that match a part of one of the calls, whether or not they decide it."""
        return (rule for rule, _ in self._outcome(ruleset).matches)

    def _outcome(self, ruleset: RuleSet) -> Outcome:
        self._columns.expect({ruleset: self._open})
        return decide(ruleset, TableFacts(self._columns, "trusted"), self._open)


def numbers_of(decisions: Sequence[Decision], places: dict[Decision, int]) -> Numbers:
    """Each decision's place in `places`, to which new ones are added."""
    return np.array([places.setdefault(each, len(places)) for each in decisions], np.uint32)
