"""Runs bashlex with a bound on its work.

Work is counted, not timed, so a command gets the same answer on every machine and in any thread.
bashlex builds its nested parsers itself, which leaves its tokenizer's class as the one place to
count. The hook put there does nothing for any other user of bashlex in the process.
"""

import re
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, SupportsIndex

import bashlex

from threatmodel.policy.shell.programs import TooComplex

MAX_STEPS = 500_000
"""A step is one character read. Text inside a substitution is read once more for each level."""

_STEPS_PER_TOKEN = 10


class Refused(Exception):
    """bashlex raised the error that is this one's cause, so the engine fails closed."""


@dataclass(slots=True)
class _Budget:
    steps: int

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise TooComplex("it has too many parts, or nests too deeply, to parse")


_budget: ContextVar[_Budget | None] = ContextVar("budget", default=None)


def parse_within_limits(text: str, steps: int = MAX_STEPS) -> list[Any]:
    """Return `bashlex.parse(text)`, or raise `Refused`, or `TooComplex` once the steps run out."""
    budget = _Budget(min(steps, MAX_STEPS))
    budget.spend(_tab_rereading(text))
    outside = _budget.set(budget)
    try:
        return list(bashlex.parse(text))
    except (TooComplex, MemoryError):
        raise
    except Exception as error:
        # bashlex refuses with errors of many types, and the engine catches them all.
        raise Refused from error
    finally:
        _budget.reset(outside)


def _tab_rereading(text: str) -> int:
    """Bound the one cost within a token: in `$(a <<-E`, each `)` rereads its line's indent."""
    joined = text.replace("\\\n", "")
    if "<<-" not in joined:
        return 0
    return max(map(len, re.findall("\t+", joined)), default=0) * joined.count(")")


class _WordWithBraces(str):
    """A word holding `${`. When bashlex finds no `}`, it starts the word again, for ever."""

    def find(
        self, sub: str, start: SupportsIndex | None = None, end: SupportsIndex | None = None, /
    ) -> int:
        position = super().find(sub, start, end)
        if position < 0:
            raise TooComplex("the engine's parser never finishes on a `${` with no `}` after it")
        return position


def _counted(read_token: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def read_counted_token(tokenizer: Any) -> Any:
        budget = _budget.get()
        if budget is None:
            return read_token(tokenizer)
        start = tokenizer._shell_input_line_index
        token = read_token(tokenizer)
        budget.spend(_STEPS_PER_TOKEN + tokenizer._shell_input_line_index - start)
        # The token for the end of a text is shared, and its error would quote the first text.
        token.lexer = tokenizer
        if isinstance(token.value, str) and "${" in token.value:
            token.value = _WordWithBraces(token.value)
        return token

    return read_counted_token


bashlex.tokenizer.tokenizer.token = _counted(bashlex.tokenizer.tokenizer.token)
