"""Recorded calls under a harness's own rules, which see its own names and where each was made."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import starmap

import numpy as np
import polars as pl

from threatmodel.core.memory import collector_paused
from threatmodel.core.progress import progress
from threatmodel.policy.call import Call, Context
from threatmodel.policy.columns.arguments import decode
from threatmodel.policy.columns.arrays import Mask, Numbers, marked, numbered
from threatmodel.policy.columns.parts import Parts, numbers_of
from threatmodel.policy.evaluate import Decision, RuleSet, together
from threatmodel.policy.languages.whose_rules import applying, native_of, seen_by, signed
from threatmodel.policy.rules import Rule, is_particular
from threatmodel.policy.shell.workers import in_processes
from threatmodel.runtimes.harness import harnesses
from threatmodel.traces.stored import arguments
from threatmodel.traces.table import Traces

CONTEXT = ("harness", "cwd", "home", "permission_mode", "top")
"""The columns of the traces that make up a `Context`, in its order."""
INCOMPLETE = "the trace lacks all or part of the arguments"

_AT_ONCE = 25_000
_KEPT_CALLS = 300_000
"""A split call takes about a kilobyte."""

_Decided = tuple[list[Decision], Numbers]
"""The distinct decisions on some calls, and each call's place among them."""


@dataclass(frozen=True)
class NativeRules:
    """The harnesses' own rules in one scope."""

    rulesets: tuple[RuleSet, ...]
    permission_mode: str | None
    """Replaces each recorded mode."""


def as_recorded(traces: Traces, rows: Numbers | None = None) -> pl.DataFrame:
    """What `NativeCalls` needs of these rows. Without any, of traces that are all in memory."""
    calls = traces.calls.select("tool", *CONTEXT, "args_cut").cast({pl.Categorical: pl.String})
    if rows is None:
        return calls.with_columns(traces.calls["args"])
    return calls[rows].with_columns(args=arguments(traces, pl.Series(rows), recorded=True))


@dataclass(frozen=True, eq=False)
class _Split:
    """Some of the distinct calls, in the names and the parts of one language."""

    chosen: Numbers
    permission_mode: str | None
    parts: Parts
    doubts: list[str | None]
    incomplete: list[int]
    decided: dict[RuleSet, list[Decision]] = field(default_factory=dict)
    """Under the rules that were tried last."""


class NativeCalls:
    """Equal calls are decided once, and their splits are kept for the next change of rules."""

    def __init__(self, recorded: pl.DataFrame) -> None:
        distinct, self._which = numbered(recorded.to_struct())
        self._calls = distinct.struct.unnest()
        self._harness_names, self._harness = numbered(self._calls["harness"])
        self._splits: list[_Split] = []

    @collector_paused()
    def decide(self, rules: NativeRules, among: Mask, places: dict[Decision, int]) -> Numbers:
        """The decision on each of the calls `among`, as a place in `places`, which grows."""
        numbers = np.zeros(self._calls.height, np.uint32)
        batches = list(self._by_harness(rules, among))
        total = sum(len(chosen) for chosen, _ in batches)
        with progress("Splitting calls", total) as advance, ExitStack() as stack:
            if total <= _KEPT_CALLS:
                decided: Iterable[_Decided] = starmap(self._decide_batch, batches)
            else:
                # Too many to keep their splits, so they may as well be made elsewhere.
                apart = ((self._calls[chosen], own) for chosen, own in batches)
                decided = stack.enter_context(in_processes(_decide_apart, apart, len(batches)))
            for (chosen, _), (decisions, which) in zip(batches, decided, strict=True):
                numbers[chosen] = numbers_of(decisions, places).take(which)
                advance(len(chosen))
        return numbers.take(self._which[among])

    def _decide_batch(self, chosen: Numbers, rules: NativeRules) -> _Decided:
        each = [self._decide(one, rules.permission_mode, chosen) for one in rules.rulesets]
        joint = each[0] if len(each) == 1 else list(map(together, zip(*each, strict=True)))
        places: dict[Decision, int] = {}
        which = numbers_of(joint, places)
        return list(places), which

    def matched(self, rules: NativeRules, among: Mask) -> Iterator[Rule]:
        """The rules that match some of these calls."""
        for chosen, own in self._by_harness(rules, among):
            for ruleset in own.rulesets:
                yield from self._split(ruleset, rules.permission_mode, chosen).parts.matched(
                    ruleset
                )

    def _by_harness(self, rules: NativeRules, among: Mask) -> Iterator[tuple[Numbers, NativeRules]]:
        wanted = marked(self._which[among], self._calls.height)
        for number, harness in enumerate(self._harness_names):
            chosen = np.flatnonzero(wanted & (self._harness == number))
            own = replace(rules, rulesets=applying(rules.rulesets, harness))
            for start in range(0, len(chosen), _AT_ONCE):
                yield chosen[start : start + _AT_ONCE], own

    def _decide(self, ruleset: RuleSet, mode: str | None, chosen: Numbers) -> list[Decision]:
        split = self._split(ruleset, mode, chosen)
        if ruleset in split.decided:
            return split.decided[ruleset]
        doubts = split.doubts.copy()
        for at in split.incomplete:
            if _arguments_matter(ruleset, split.parts.calls[at].tool):
                doubts[at] = INCOMPLETE
        sign = cache(lambda decision, doubt: signed(ruleset, decision, doubt))
        split.decided.clear()
        split.decided[ruleset] = list(map(sign, split.parts.decide(ruleset), doubts))
        return split.decided[ruleset]

    def _split(self, ruleset: RuleSet, mode: str | None, chosen: Numbers) -> _Split:
        for kept in self._splits:
            same_calls = kept.permission_mode == mode and np.array_equal(kept.chosen, chosen)
            if same_calls and ruleset.language.splits_like(kept.parts.splitter):
                return kept
        rows = self._calls[chosen]
        context = cache(lambda *facts: with_mode(Context(*facts), mode))
        args = decode(rows["args"].fill_null("{}").to_list())
        recorded = zip(rows["tool"], args, rows.select(CONTEXT).iter_rows(), strict=True)
        seen = [
            seen_by(ruleset, Call(tool, given, context=context(*facts)))
            for tool, given, facts in recorded
        ]
        incomplete = (rows["args"].is_null() | rows["args_cut"]).arg_true().to_list()
        parts = Parts([call for call, _ in seen], ruleset.language)
        split = _Split(chosen, mode, parts, [doubt for _, doubt in seen], incomplete)
        self._splits.append(split)
        while sum(len(each.chosen) for each in self._splits) > _KEPT_CALLS:
            del self._splits[0]
        return split


def _decide_apart(batch: tuple[pl.DataFrame, NativeRules]) -> _Decided:
    recorded, rules = batch
    places: dict[Decision, int] = {}
    which = NativeCalls(recorded).decide(rules, np.ones(recorded.height, np.bool_), places)
    return list(places), which


def with_mode(context: Context, permission_mode: str | None) -> Context:
    return replace(context, permission_mode=permission_mode or context.permission_mode)


def _arguments_matter(ruleset: RuleSet, tool: str) -> bool:
    native = native_of(ruleset)
    harness = harnesses().get(native.name) if native else None
    is_built_in = harness is not None and tool in harness.tools
    return is_built_in or any(map(is_particular, ruleset.index.for_tool(tool)))
