"""Answers to single conditions, for a whole table of calls at once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_
from typing import Any

import numpy as np
import polars as pl

from threatmodel.core.engine_tools import backend_name
from threatmodel.core.terms import Provenance
from threatmodel.policy.columns.arguments import Arguments
from threatmodel.policy.columns.arrays import Mask, fitting, marked, numbered, to_bits, to_mask
from threatmodel.policy.columns.commands import Commands
from threatmodel.policy.conditions import (
    ArgumentCondition,
    ArgumentFits,
    CommandUnparseable,
    Condition,
    HasCommand,
    OriginIs,
    ProvenanceIs,
    ToolFits,
)
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.globs import Globs
from threatmodel.policy.rules import Rule

_MAX_KEPT_BYTES = 256 * 1024 * 1024


class _BackendNameFits(ToolFits):
    """Asked of the name under which the backend decides a call again."""


class _UnhiddenArgumentFits(ArgumentFits):
    """Asked of only those arguments that the backend does not leave out."""


class CallColumns:
    """The tools and arguments of some calls. `args` is JSON text, or else `entries`.

    A null text counts as `{}`. Arguments are decoded, and commands parsed, when a condition first
    needs them. Answers are kept, so trying other rules costs only the conditions that are new.
    """

    def __init__(self, tools: pl.Series, args: pl.Series | pl.DataFrame) -> None:
        self.size = len(tools)
        self.everything = (1 << self.size) - 1
        self.too_complex = 0
        """The calls whose commands the parser has given up on. They count as unparseable."""
        self._tool_names, self._tools = numbered(tools)
        self._args = args
        # For each condition: the calls not yet tried, and those for which it holds.
        self._answers: dict[Condition, tuple[int, int]] = {}

    def holds(self, condition: ToolFits | ArgumentCondition, among: int) -> int:
        if untried := self._untried(condition, among):
            self._keep(condition, *self._answer(condition, untried))
        return among and among & self._answers[condition][1]

    def holds_each(
        self, conditions: Sequence[ToolFits | ArgumentCondition], among: int
    ) -> list[int]:
        return [self.holds(condition, among) for condition in conditions]

    def holds_on_backend(self, condition: ArgumentFits, among: int) -> int:
        if among and self._arguments.hidden.any():
            condition = _UnhiddenArgumentFits(condition.key, condition.globs)
        return self.holds(condition, among)

    @cached_property
    def of_engine_tools(self) -> int:
        """The calls of the tools that the engine's own MCP server has."""
        tools = np.array([bool(name) for name in self._backend_names], np.bool_)
        return self._calls_of(tools) if tools.any() else 0

    def expect(self, rulesets: Mapping[RuleSet, int]) -> None:
        """Answer ahead, in one batch, the conditions that these rules will test. It is quicker."""
        rules = _calls_by_rule(rulesets)
        asked: defaultdict[ArgumentFits, int] = defaultdict(int)
        for rule, among in rules:
            for step in rule.steps:
                if isinstance(step, ArgumentFits):
                    asked[step] |= self._meeting(rule, ToolFits, among)
        alike: defaultdict[tuple[str, int], list[ArgumentFits]] = defaultdict(list)
        for condition, among in asked.items():
            if untried := self._untried(condition, among):
                alike[condition.key, untried].append(condition)
        for (key, among), conditions in alike.items():
            answers = self._arguments_fit(key, [each.globs for each in conditions], among)
            for condition, answer in zip(conditions, answers, strict=True):
                self._keep(condition, *answer)
        to_parse = 0
        for rule, among in rules:
            if HasCommand() in rule.steps:
                to_parse |= self._meeting(rule, ToolFits | ArgumentFits, among)
        self.holds(CommandUnparseable(), to_parse)

    def _meeting(self, rule: Rule, kinds: Any, among: int) -> int:
        """The calls that meet those of the rule's conditions that are of these kinds."""
        for step in rule.steps:
            if isinstance(step, kinds):
                among = self.holds(step, among)
        return among

    def _answer(self, condition: ToolFits | ArgumentCondition, among: int) -> tuple[int, int]:
        match condition:
            case _BackendNameFits(globs):
                return self.everything, self._calls_of(fitting(self._backend_names, globs))
            case ToolFits(globs):
                return self.everything, self._calls_of(fitting(self._tool_names, globs))
            case ArgumentFits(key, globs):
                on_backend = isinstance(condition, _UnhiddenArgumentFits)
                return next(self._arguments_fit(key, [globs], among, on_backend))
            case HasCommand():
                return self.everything, self._commands.present
        commands = self._commands
        commands.parse(among)
        self.too_complex = commands.too_complex
        tried = commands.tried | (self.everything ^ commands.present)
        if isinstance(condition, CommandUnparseable):
            return tried, commands.unparseable
        return tried, commands.fitting(condition)

    def _arguments_fit(
        self, key: str, wanted: list[Globs], among: int, on_backend: bool = False
    ) -> Iterator[tuple[int, int]]:
        """Tries every call of these calls' tools, since values are stored once for each tool."""
        tools = marked(self._tools[to_mask(among, self.size)], len(self._tool_names))
        tried = self._calls_of(tools)
        for found in self._arguments.calls_fitting(key, wanted, tools, on_backend):
            yield tried, to_bits(marked(found, self.size))

    def _untried(self, condition: Condition, among: int) -> int:
        kept = self._answers.get(condition)
        return among & kept[0] if kept else among

    def _keep(self, condition: Condition, tried: int, found: int) -> None:
        untried, found_before = self._answers.pop(condition, (self.everything, 0))
        if len(self._answers) * self.size // 4 > _MAX_KEPT_BYTES:
            del self._answers[next(iter(self._answers))]
        self._answers[condition] = untried & ~tried, found | found_before

    def _calls_of(self, tools: Mask) -> int:
        return to_bits(tools.take(self._tools))

    @cached_property
    def _backend_names(self) -> pl.Series:
        return pl.Series([backend_name(tool) or "" for tool in self._tool_names], dtype=pl.String)

    @cached_property
    def _arguments(self) -> Arguments:
        return Arguments(self._args, self._tools)

    @cached_property
    def _commands(self) -> Commands:
        return Commands(self._arguments, self.size)


def _calls_by_rule(rulesets: Mapping[RuleSet, int]) -> list[tuple[Rule, int]]:
    """Each rule that will be tried, once however many scopes share it, with all their calls."""
    calls = list(rulesets.values())
    places: defaultdict[Rule, list[int]] = defaultdict(list)
    for place, ruleset in enumerate(rulesets):
        for rule in () if ruleset.mode == "off" or ruleset.problems else ruleset.rules:
            places[rule].append(place)
    unions = {
        group: reduce(or_, (calls[place] for place in group))
        for group in set(map(tuple, places.values()))
    }
    return [(rule, unions[tuple(group)]) for rule, group in places.items()]


@dataclass(frozen=True)
class TableFacts:
    """The `Facts` of a table whose calls are all taken to have one provenance."""

    columns: CallColumns
    provenance: Provenance
    backend: int = 0
    """The calls whose origin is `backend`."""
    second: bool = False
    """Whether tools go by the names under which the backend decides them again."""

    @property
    def decided_twice(self) -> int:
        """The calls that go from a workstation to the engine's own MCP server."""
        return self.columns.of_engine_tools & ~self.backend

    def second_calls(self) -> "TableFacts":
        """Those calls as the backend decides them."""
        return TableFacts(self.columns, "trusted", self.columns.everything, second=True)

    def holds(self, condition: Condition, among: int) -> int:
        match condition:
            case ProvenanceIs(value):
                return among if value == self.provenance else 0
            case OriginIs("backend"):
                return among & self.backend
            case OriginIs(value):
                return among & ~self.backend if value == "workstation" else 0
            case ToolFits(globs) if self.second:
                return self.columns.holds(_BackendNameFits(globs), among)
            case ArgumentFits() if on_backend := among & self.backend:
                elsewhere = self.columns.holds(condition, among ^ on_backend)
                return elsewhere | self.columns.holds_on_backend(condition, on_backend)
        return self.columns.holds(condition, among)
