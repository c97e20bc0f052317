"""The fenced blocks of a Markdown policy, found as the engine finds them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

RUNNING = ("policy", "json", "yaml")

_FENCE = re.compile(r" {0,3}(`{3,})([^`]*)")


@dataclass(frozen=True)
class Fence:
    language: str
    """The first word after the backticks, in lower case."""
    line: int
    """The line of the opening backticks."""
    body: tuple[str, ...]
    closed: bool

    @property
    def runs(self) -> bool:
        return self.language in RUNNING


def fences(text: str) -> Iterator[Fence]:
    lines = enumerate(text.splitlines(), start=1)
    for number, line in lines:
        if not (opening := _FENCE.fullmatch(line)):
            continue
        body, closed = [], False
        for _, inner in lines:
            closing = _FENCE.fullmatch(inner)
            if closing and len(closing[1]) >= len(opening[1]) and not closing[2].strip():
                closed = True
                break
            body.append(inner)
        yield Fence(next(iter(opening[2].lower().split()), ""), number, tuple(body), closed)
