"""What the traces show of each path, which orders those that are equally severe."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from threatmodel.core.words import counted


class Seen(NamedTuple):
    in_order: int = 0
    """The sessions that read the source, and later wrote the sink."""
    reads: int = 0
    writes: int = 0
    """The sessions that read the source, and those that wrote the sink."""

    def rank(self) -> tuple[int, int, int, int]:
        """Sorts the most used first. Both ends in use beat one, as when two agents share a way."""
        return -self.in_order, -min(self.reads, self.writes), -self.writes, -self.reads

    def __str__(self) -> str:
        return counted(self.in_order, "session")


@dataclass(frozen=True)
class RecordedUse:
    """Counts of sessions. In a key, the agent is the one that wrote the sink, or None for any."""

    basis: str = "there are no traces"
    """Which calls were counted, or why none were."""
    reads: Mapping[str, int] = field(default_factory=dict)
    writes: Mapping[tuple[str, str | None], int] = field(default_factory=dict)
    in_order: Mapping[tuple[str, str, str | None], int] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.reads or self.writes)

    def of(self, source: str, sink: str, agent: str | None = None) -> Seen:
        return Seen(*self.counts(source, sink, agent))

    def counts(self, source: str, sink: str, agent: str | None = None) -> tuple[int, int, int]:
        in_order = self.in_order.get((source, sink, agent), 0)
        return in_order, self.reads.get(source, 0), self.writes.get((sink, agent), 0)

    @cached_property
    def sources_before(self) -> Mapping[tuple[str, str | None], Mapping[str, int]]:
        """`in_order` by its sink and agent."""
        found: dict[tuple[str, str | None], dict[str, int]] = {}
        for (source, sink, agent), sessions in self.in_order.items():
            found.setdefault((sink, agent), {})[source] = sessions
        return found

    @property
    def explanation(self) -> str:
        if not self:
            return f"Equally severe paths are in the order of their names, since {self.basis}."
        return (
            "Equally severe paths are ranked by the recorded sessions that read the source and "
            f"later wrote the sink, and then by those that did either, in {self.basis}."
        )


NO_TRACES = RecordedUse()
