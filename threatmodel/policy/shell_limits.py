"""Runs bashlex with a bound on its work.

Work is counted, not timed, so a command gets the same answer on every machine and in any thread.
bashlex builds its nested parsers itself, which leaves its tokenizer's class as the one place to
count. The hook put there does nothing for any other user of bashlex in the process.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, SupportsIndex

import bashlex

from threatmodel.policy.shell_programs import TooComplex

MAX_STEPS = 500_000
"""A step is one character read. Text inside a substitution is read once more for each level."""

_STEPS_PER_TOKEN = 10
_TOO_LARGE = "it is too long or too deeply nested to parse within the work limit"


@dataclass(slots=True)
class _Budget:
    steps: int


_budget: ContextVar[_Budget | None] = ContextVar("budget", default=None)


def parse_within_limits(text: str) -> list[Any]:
    """Return `bashlex.parse(text)`, or raise `TooComplex` if that would take too long."""
    if len(text) > MAX_STEPS:
        raise TooComplex(_TOO_LARGE)
    outside = _budget.set(_Budget(MAX_STEPS))
    try:
        return list(bashlex.parse(text))
    finally:
        _budget.reset(outside)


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
        budget.steps -= _STEPS_PER_TOKEN + tokenizer._shell_input_line_index - start
        if budget.steps < 0:
            raise TooComplex(_TOO_LARGE)
        if isinstance(token.value, str) and "${" in token.value:
            token.value = _WordWithBraces(token.value)
        return token

    return read_counted_token


bashlex.tokenizer.tokenizer.token = _counted(bashlex.tokenizer.tokenizer.token)
