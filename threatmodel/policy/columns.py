"""Answers to single conditions, for a whole table of calls at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from threatmodel.core.terms import Provenance
from threatmodel.policy.columns_arguments import Arguments
from threatmodel.policy.columns_arrays import Mask, fitting, marked, numbered, to_bits, to_mask
from threatmodel.policy.columns_commands import Commands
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

_MAX_KEPT_BYTES = 256 * 1024 * 1024
_MAX_KEPT_REACHES = 64


class CallColumns:
    """The tools and arguments of some calls. `args` is JSON text, and null counts as `{}`.

    Arguments are decoded, and commands parsed, when a condition first needs them. Answers are
    kept, so trying other rules costs only the conditions that are new.
    """

    def __init__(self, tools: pl.Series, args: pl.Series) -> None:
        self.size = len(tools)
        self.everything = (1 << self.size) - 1
        self._tool_names, self._tools = numbered(tools)
        self._args = args
        # For each condition: the calls that it was tried on, and those for which it holds.
        self._answers: dict[Condition, tuple[int, int]] = {}
        self._reaches: dict[int, tuple[Mask, int]] = {}

    def holds(self, condition: ToolFits | ArgumentCondition, among: int) -> int:
        tried, found = self._answers.pop(condition, (0, 0))
        if (known := among & tried) != among:
            more_tried, more_found = self._answer(condition, among ^ known)
            tried, found = tried | more_tried, found | more_found
        self._answers[condition] = tried, found
        if len(self._answers) * self.size // 4 > _MAX_KEPT_BYTES:
            del self._answers[next(iter(self._answers))]
        return among & found

    def too_complex(self, among: int) -> int:
        """Those of the calls whose command counts as unparseable because the parser gave up."""
        self._commands.parse(among)
        return among & self._commands.too_complex

    def _answer(self, condition: ToolFits | ArgumentCondition, among: int) -> tuple[int, int]:
        match condition:
            case ToolFits(globs):
                return self.everything, self._calls_of(fitting(self._tool_names, globs))
            case ArgumentFits(key, globs):
                tools, calls = self._reach(among)
                found = self._arguments.calls_fitting(key, globs, tools)
                return calls, to_bits(marked(found, self.size))
            case HasCommand():
                return self.everything, self._commands.present
        commands = self._commands
        commands.parse(among)
        tried = commands.tried | (self.everything ^ commands.present)
        if isinstance(condition, CommandUnparseable):
            return tried, commands.unparseable
        return tried, commands.fitting(condition)

    def _reach(self, among: int) -> tuple[Mask, int]:
        """The tools of these calls, and all calls of those tools: other scopes will ask next."""
        if among not in self._reaches:
            if len(self._reaches) == _MAX_KEPT_REACHES:
                self._reaches.clear()
            calls = np.flatnonzero(to_mask(among, self.size))
            tools = marked(self._tools[calls], len(self._tool_names))
            self._reaches[among] = tools, self._calls_of(tools)
        return self._reaches[among]

    def _calls_of(self, tools: Mask) -> int:
        return to_bits(tools.take(self._tools))

    @cached_property
    def _arguments(self) -> Arguments:
        return Arguments(self._args, self._tools)

    @cached_property
    def _commands(self) -> Commands:
        return Commands(self._arguments, self.size)


@dataclass(frozen=True)
class TableFacts:
    """The `Facts` of a table whose calls are all taken to have one provenance."""

    columns: CallColumns
    provenance: Provenance
    backend: int = 0
    """The calls whose origin is `backend`."""

    def holds(self, condition: Condition, among: int) -> int:
        match condition:
            case ProvenanceIs(value):
                return among if value == self.provenance else 0
            case OriginIs("backend"):
                return among & self.backend
            case OriginIs(value):
                return among & ~self.backend if value == "workstation" else 0
        return self.columns.holds(condition, among)
