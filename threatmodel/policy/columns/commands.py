"""The shell commands of a table of calls. Each distinct one is parsed once, when first needed."""

from array import array
from collections.abc import Iterable
from itertools import islice

import numpy as np
import polars as pl

from threatmodel.policy.columns.arguments import Arguments
from threatmodel.policy.columns.arrays import (
    Mask,
    Numbers,
    Runs,
    fitting,
    marked,
    numbered,
    text_column,
    to_bits,
    to_mask,
)
from threatmodel.policy.conditions import AnyProgram, PipesInto, ProgramFits
from threatmodel.policy.shell.parse import Parse, ParsedCommand, parse_commands
from threatmodel.policy.shell.workers import parsing

_BATCH = 2_500


class OtherProgram(AnyProgram):
    """Some program fits none of the globs."""


class Commands:
    """Sets of calls, by what their `command` argument holds."""

    def __init__(self, arguments: Arguments, size: int) -> None:
        texts, calls, which = arguments.commands()
        self._texts, places = numbered(texts)
        self._size = size
        self._calls = calls
        self._command_of_call = places[which]
        self._tried = np.zeros(len(self._texts), np.bool_)
        self._parses: list[_Parses] = []
        self.present = to_bits(marked(calls, size))
        self.tried = 0
        """The calls whose commands have been through the parser."""
        self.unparseable = 0
        self.too_complex = 0
        """The parser gave up on these. They are among the unparseable."""

    def parse(self, among: int) -> None:
        if not among & self.present & ~self.tried:
            return
        wanted = self._command_of_call[to_mask(among, self._size)[self._calls]]
        new = np.flatnonzero(marked(wanted, len(self._texts)) & ~self._tried)
        parses = _Parses(self._texts, new)
        self._parses.append(parses)
        self.too_complex |= self._calls_with([parses.too_complex])
        self.unparseable |= self._calls_with([parses.unparseable])
        self._tried[new] = True
        self.tried |= self._calls_with([new])

    def fitting(self, condition: AnyProgram | PipesInto | ProgramFits) -> int:
        return self._calls_with([parses.fitting(condition) for parses in self._parses])

    def _calls_with(self, commands: list[Numbers]) -> int:
        chosen = np.zeros(len(self._texts), np.bool_)
        for some in commands:
            chosen[some] = True
        return to_bits(marked(self._calls[chosen.take(self._command_of_call)], self._size))


class _Parses:
    """The parses of some commands, as flat arrays: tuples of words would take ten times more."""

    def __init__(self, texts: pl.Series, commands: Numbers) -> None:
        flat = _Flattener()
        words = [text_column([])]
        with parsing(parse_commands, texts.gather(commands), len(commands)) as parses:
            for start in range(0, len(commands), _BATCH):
                batch = commands[start : start + _BATCH].tolist()
                words.append(text_column(flat.add(batch, islice(parses, _BATCH))))
        self._words = pl.concat(words, rechunk=True)
        self._programs = text_column(list(flat.programs))
        self._words_of_simple = Runs(np.asarray(flat.lengths))
        self._simple_command, self._simple_program = np.reshape(flat.simples, (-1, 2)).T.copy()
        self._piped_command, self._piped_program = np.reshape(flat.piped, (-1, 2)).T.copy()
        self.unparseable = np.asarray(flat.unparseable)
        self.too_complex = np.asarray(flat.too_complex)

    def fitting(self, condition: AnyProgram | PipesInto | ProgramFits) -> Numbers:
        """The commands of which the condition holds."""
        match condition:
            case OtherProgram(globs):
                found = self._simple_command[~self._running(globs)]
            case AnyProgram(globs):
                found = self._simple_command[self._running(globs)]
            case PipesInto(globs):
                piped = fitting(self._programs, globs).take(self._piped_program)
                found = self._piped_command[piped]
            case ProgramFits(program, all_of, any_of):
                simples: Numbers = np.flatnonzero(self._running(program))
                for globs in [*((each,) for each in all_of), *([any_of] if any_of else [])]:
                    simples = self._with_word(simples, globs)
                found = self._simple_command[simples]
        return np.asarray(found)

    def _running(self, globs: tuple[str, ...]) -> Mask:
        return np.asarray(fitting(self._programs, globs).take(self._simple_program))

    def _with_word(self, simples: Numbers, globs: tuple[str, ...]) -> Numbers:
        words = self._words_of_simple.members(simples)
        found = words[fitting(self._words.gather(words), globs)]
        return np.unique(self._words_of_simple.owners(found))


class _Flattener:
    def __init__(self) -> None:
        self.programs: dict[str, int] = {}
        # Pairs of a command and a program.
        self.simples = array("i")
        self.piped = array("i")
        self.lengths = array("i")
        self.unparseable = array("i")
        self.too_complex = array("i")

    def add(self, commands: list[int], parses: Iterable[Parse]) -> list[str]:
        """Take in these parses, and return the arguments of all their simple commands."""
        words: list[str] = []
        programs = self.programs
        for command, parsed in zip(commands, parses, strict=True):
            if not isinstance(parsed, ParsedCommand):
                self.unparseable.append(command)
                if parsed is not None:
                    self.too_complex.append(command)
                continue
            for program, arguments in parsed.commands:
                self.simples.extend((command, programs.setdefault(program, len(programs))))
                self.lengths.append(len(arguments))
                words += arguments
            for stages in parsed.pipelines:
                for program in stages[1:]:
                    self.piped.extend((command, programs.setdefault(program, len(programs))))
        return words
