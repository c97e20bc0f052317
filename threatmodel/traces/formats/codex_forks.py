"""A newer Codex fork does not copy its history. It points at a place in another rollout."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from threatmodel.traces.batches import Call
from threatmodel.traces.source import Source
from threatmodel.traces.values import dig, name_of

# After a revert, a session goes on in a file that has an id of its own after the session's.
_OWN_ID = re.compile(r"_([0-9a-f-]{36})\.jsonl")


@dataclass(eq=False)
class Segment:
    """One rollout's own calls, each with its record's number in the whole history."""

    source: Source
    session: str
    parent: str | None
    base: Any
    calls: list[tuple[int, Call]] = field(default_factory=list)

    @property
    def id(self) -> str:
        own = _OWN_ID.search(self.source.path.name)
        return own[1] if own else self.session

    @property
    def names(self) -> tuple[str | None, ...]:
        """Those by which it and other rollouts find each other."""
        return self.session, self.id, name_of(dig(self.base, "thread_id"))


def inherited(segments: list[Segment]) -> Iterator[Call]:
    """Copies of the calls that each fork's model had seen. They pass on taint, and do not count."""
    by_id = {segment.id: segment for segment in reversed(segments)}
    for fork in by_id.values():
        for base, end in reversed(_bases(fork, by_id)):
            for call in (call for number, call in base.calls if number < end):
                yield replace(
                    call,
                    source=fork.source,
                    line=1,
                    session=fork.session,
                    parent_session=fork.parent,
                    copied=True,
                )


def _bases(fork: Segment, by_id: dict[str, Segment]) -> list[tuple[Segment, float]]:
    """The rollouts behind a fork, latest first, with where its share of each ends."""
    bases: dict[Segment, float] = {}
    segment, end = fork, float("inf")
    while name := name_of(dig(segment.base, "thread_id")):
        if isinstance(given := segment.base.get("end_ordinal_exclusive"), int):
            end = min(end, given)
        if name not in by_id:
            fork.source.notes.miss_history(fork.source.place(1))
            break
        segment = by_id[name]
        if segment.session == fork.session or segment in bases:
            break
        bases[segment] = end
    return list(bases.items())
