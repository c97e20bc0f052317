"""What could happen to a department, outcome by outcome, in words that its lead knows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from threatmodel.core.terms import SEVERITIES
from threatmodel.paths.gate_order import STRENGTH, Gate, is_open, meets
from threatmodel.paths.model import Path
from threatmodel.paths.seen import Seen
from threatmodel.render.blocks import Text
from threatmodel.workspace.departments.model import Sink


@dataclass(frozen=True)
class Outcome:
    sink: Sink
    paths: Sequence[Path]
    """None of them, if no outside text reaches it."""

    @property
    def is_serious(self) -> bool:
        """Whether outside text reaches it, and that matters."""
        matters = self.sink.tier != "automatic" or self.sink.severity in ("high", "critical")
        return bool(self.paths) and matters

    @property
    def gate(self) -> Gate:
        """The weakest, once the rules are switched on."""
        return min((path.gate for path in self.paths), key=STRENGTH.__getitem__, default="deny")

    @property
    def is_stopped(self) -> bool:
        return all(self._stops(path.gate) for path in self.paths)

    @property
    def is_stopped_today(self) -> bool:
        return all(self._stops(path.gate_now) for path in self.paths)

    @property
    def protection(self) -> Text:
        """What stands in its way once the rules apply."""
        if not self.paths:
            return Text("No outside text reaches it", "muted")
        if is_open(self.gate) and not self.is_serious:
            return Text("Allowed, as intended", "muted")
        words = {
            "open": "Nothing stops it",
            "unknown": "Nothing is known to stop it",
            "ask": "A person is asked" + ", but it should be blocked" * (not self.is_stopped),
            "deny": "Blocked",
        }
        return Text(words[self.gate], "good" if self.is_stopped else "bad")

    def _stops(self, gate: Gate) -> bool:
        return meets(gate, self.sink.tier) and not is_open(gate)


def outcomes_of(paths: Iterable[Path], sinks: Iterable[Sink] = ()) -> list[Outcome]:
    """Those that the paths end in, and `sinks` even if none does. The worst come first."""
    ends = {sink.name: (sink, list[Path]()) for sink in sinks}
    for path in paths:
        ends.setdefault(path.sink, (path.end, []))[1].append(path)

    def rank(each: Outcome) -> tuple[object, ...]:
        use = min((path.seen.rank() for path in each.paths), default=Seen().rank())
        return not each.is_serious, each.is_stopped, -SEVERITIES.index(each.sink.severity), use

    return sorted((Outcome(*each) for each in ends.values()), key=rank)
