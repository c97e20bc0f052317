"""Recorded calls under a harness's own rules, which see its own names and where each was made."""

from array import array
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, product
from typing import Any, cast

import numpy as np
import polars as pl

from threatmodel.core.memory import collector_paused
from threatmodel.core.progress import progress
from threatmodel.policy.call import Context
from threatmodel.policy.columns.arrays import Mask, Numbers, marked, numbered
from threatmodel.policy.columns.parts import Parts, numbers_of
from threatmodel.policy.evaluate import Decision, RuleSet, together
from threatmodel.policy.languages.native import NativeLanguage
from threatmodel.policy.languages.whose_rules import applying, native_of, signed
from threatmodel.policy.rules import Rule, is_particular
from threatmodel.policy.shell.workers import in_processes
from threatmodel.policy.splits import Splits
from threatmodel.replays.native_share import Share
from threatmodel.runtimes.harness import harnesses
from threatmodel.traces.stored import arguments
from threatmodel.traces.table import Traces

CONTEXT = ("harness", "cwd", "home", "permission_mode", "top")
"""The columns of the traces that make up a `Context`, in its order."""
INCOMPLETE = "the trace lacks all or part of the arguments"

_AT_ONCE = 25_000
_FEWEST_AT_ONCE, _BATCHES = 4_000, 10
"""Fewer calls go in smaller batches, so that processes can share them evenly."""
_WORTH_A_PROCESS = 8_000
"""More than for parsing, since a split is quicker, and its worker takes longer to start."""
_KEPT_CALLS = 1_500_000
"""Past this many, the oldest splits are dropped."""

_Decided = tuple[list[Decision], Numbers]
"""Some decisions, and each call's place among them."""


@dataclass(frozen=True)
class NativeRules:
    """The harnesses' own rules in one scope."""

    rulesets: tuple[RuleSet, ...]
    permission_mode: str | None
    """Replaces each recorded mode."""


def as_recorded(traces: Traces, rows: Numbers | None = None) -> pl.DataFrame:
    """What `NativeCalls` needs of these rows. Without any, of traces that are all in memory."""
    calls = traces.calls.select("tool", *CONTEXT, "args_cut")
    if rows is None:
        return calls.with_columns(traces.calls["args"])
    return calls[rows].with_columns(args=arguments(traces, pl.Series(rows), recorded=True))


@dataclass(frozen=True, eq=False)
class _Batch:
    """Some of the distinct calls, to be decided under one language's rules."""

    chosen: Numbers
    ruleset: RuleSet
    permission_mode: str | None

    @property
    def language(self) -> NativeLanguage:
        return cast(NativeLanguage, self.ruleset.language)

    def has_calls_of(self, other: "_Batch") -> bool:
        same_mode = self.permission_mode == other.permission_mode
        return same_mode and np.array_equal(self.chosen, other.chosen)

    def share(self, calls: pl.DataFrame, some: Numbers) -> Share:
        """What it takes to split some of the batch, given as places in `chosen`."""
        rows = calls[self.chosen[some]]
        cut = pl.col("args").is_null() | pl.col("args_cut")
        distinct, kind = numbered(rows.select("tool", *CONTEXT, cut).to_struct())
        kinds = [
            (tool, with_mode(Context(*facts), self.permission_mode), is_cut)
            for tool, *facts, is_cut in distinct.struct.unnest().rows()
        ]
        args = rows["args"].fill_null("{}").str.join(",").item()
        return Share(self.language, kinds, array("i", kind.tobytes()), f"[{args}]")


class _Split:
    """A batch in the parts of its language.

    With a `base`, that has the calls which other rules split alike, and this has only the rest.
    """

    def __init__(self, splits: Splits, order: Numbers, base: "_Split | None") -> None:
        self.parts, self.order, self.base = Parts(splits), order, base
        self._last: tuple[RuleSet, _Decided] | None = None

    def decide(self, batch: _Batch, rows: pl.DataFrame) -> _Decided:
        """`rows` are all the distinct calls."""
        if self._last is None or self._last[0] != batch.ruleset:
            joined: list[Decision] = []
            numbers, left = np.zeros(len(batch.chosen), np.intp), np.ones(len(batch.chosen), bool)
            for split in filter(None, (self, self.base)):
                if (used := left[split.order]).any():
                    own, which = split.joined(batch, rows, used)
                    numbers[split.order[used]], left[split.order] = which + len(joined), False
                    joined += own
            self._last = batch.ruleset, (joined, numbers)
        return self._last[1]

    def joined(self, batch: _Batch, rows: pl.DataFrame, used: Mask) -> _Decided:
        """The decisions on some of its own calls."""
        ruleset = batch.ruleset
        groups, which = self.parts.decide(ruleset)
        on_parts = list(groups.values())
        present, firsts, which = np.unique(which[used], return_index=True, return_inverse=True)
        calls = batch.share(rows, self.order[used][firsts]).calls()
        return [
            signed(
                ruleset,
                ruleset.language.join(call, on_parts[group]),
                INCOMPLETE if cut and _arguments_matter(ruleset, call.tool) else doubt,
            )
            for (call, doubt, cut), group in zip(calls, present, strict=True)
        ], which


class NativeCalls:
    """Equal calls are decided once, and their splits are kept for the next change of rules."""

    def __init__(self, recorded: pl.DataFrame) -> None:
        distinct, self._which = numbered(recorded.to_struct())
        self._calls = distinct.struct.unnest()
        self._harness_names, self._harness = numbered(self._calls["harness"])
        self._kept: dict[_Batch, _Split] = {}

    @collector_paused()
    def decide(self, rules: NativeRules, among: Mask, places: dict[Decision, int]) -> Numbers:
        """The decision on each of the calls `among`, as a place in `places`, which grows."""
        numbers = np.zeros(self._calls.height, np.uint32)
        groups = list(self._batches(rules, among))
        with closing(self._splits(list(chain.from_iterable(groups)))) as splits:
            for group in groups:
                each, which = _combinations([next(splits).decide(b, self._calls) for b in group])
                joint = [together(own) if len(own) > 1 else own[0] for own in each]
                numbers[group[0].chosen] = numbers_of(joint, places).take(which)
        return numbers.take(self._which[among])

    def matched(self, rules: NativeRules, among: Mask) -> Iterator[Rule]:
        """The rules that match some of these calls."""
        batches = list(chain.from_iterable(self._batches(rules, among)))
        for batch, split in zip(batches, self._splits(batches, whole=True), strict=True):
            yield from split.parts.matched(batch.ruleset)

    def _batches(self, rules: NativeRules, among: Mask) -> Iterator[list[_Batch]]:
        """For some calls of one harness at a time: a batch for each rule set that they obey."""
        wanted = marked(self._which[among], self._calls.height)
        for number, harness in enumerate(self._harness_names):
            chosen = np.flatnonzero(wanted & (self._harness == number))
            own = applying(rules.rulesets, harness)
            size = min(max(len(chosen) // _BATCHES, _FEWEST_AT_ONCE), _AT_ONCE)
            for start in range(0, len(chosen), size):
                some = chosen[start : start + size]
                yield [_Batch(some, ruleset, rules.permission_mode) for ruleset in own]

    def _splits(self, batches: list[_Batch], whole: bool = False) -> Generator[_Split, None, None]:
        """Each batch's split. Those not kept are made, in other processes if they are many."""
        kept: dict[_Batch, _Split] = {}
        bases: dict[_Batch, tuple[NativeLanguage, _Split]] = {}
        for batch, (other, split) in product(batches, self._kept.items()):
            if batch.has_calls_of(other) and not (whole and split.base):
                if batch.language.splits_like(other.language):
                    kept[batch] = split
                elif not (whole or split.base) and batch.language.splits_apart(other.language):
                    bases[batch] = other.language, split
        new = [batch for batch in batches if batch not in kept]
        total = sum(len(batch.chosen) for batch in new)
        # Like calls are split a fifth sooner when they come one after another.
        order = cache(lambda batch: self._calls["args"][batch.chosen].arg_sort().to_numpy())
        shares = (
            replace(b.share(self._calls, order(b)), split_under=bases[b][0] if b in bases else None)
            for b in new
        )
        with (
            progress("Splitting calls", total) as advance,
            in_processes(Share.split, shares, total // _WORTH_A_PROCESS) as made,
        ):
            for batch in batches:
                if batch not in kept:
                    splits, places = next(made)
                    base = bases[batch][1] if batch in bases else None
                    own = order(batch)[np.asarray(places)]
                    kept[batch] = self._kept[batch] = _Split(splits, own, base)
                    advance(len(batch.chosen))
                    while sum(len(each.order) for each in self._kept.values()) > _KEPT_CALLS:
                        del self._kept[next(iter(self._kept))]
                yield kept.pop(batch)


def _combinations(
    columns: Sequence[tuple[Sequence[Any], Numbers]],
) -> tuple[list[tuple[Any, ...]], Numbers]:
    """Each column is values and each row's place among them. So is the result, of whole rows."""
    key = np.ravel_multi_index([at for _, at in columns], [len(values) for values, _ in columns])
    _, firsts, which = np.unique(key, return_index=True, return_inverse=True)
    return [tuple(values[at[row]] for values, at in columns) for row in firsts], which


def with_mode(context: Context, permission_mode: str | None) -> Context:
    return replace(context, permission_mode=permission_mode or context.permission_mode)


def _arguments_matter(ruleset: RuleSet, tool: str) -> bool:
    native = native_of(ruleset)
    harness = harnesses().get(native.name) if native else None
    is_built_in = harness is not None and tool in harness.tools
    return is_built_in or any(map(is_particular, ruleset.index.for_tool(tool)))
