"""What could happen to a department, outcome by outcome, in words that its lead knows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from threatmodel.core.terms import SEVERITIES
from threatmodel.core.words import counted
from threatmodel.paths.gate_order import STRENGTH, Gate, is_open, meets
from threatmodel.paths.model import Path
from threatmodel.render.blocks import Callout, Text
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
    return sorted(
        (Outcome(*each) for each in ends.values()),
        key=lambda o: (not o.is_serious, o.is_stopped, -SEVERITIES.index(o.sink.severity)),
    )


def headline(
    outcomes: Iterable[Outcome], has_switch: bool = True, proposed: bool = False
) -> Callout:
    """Where things stand. `has_switch` is false for rules that apply as soon as they are there.

    `proposed` says that the rules are a candidate's, so that nothing is known of today.
    """
    reached = [each for each in outcomes if each.paths]
    if not (serious := [each for each in reached if each.is_serious]):
        if reached:
            return Callout("Outside text reaches only what agents may do on their own.", "plain")
        return Callout("No outside text reaches anything that agents can change.", "plain")
    strangers = any(path.start.written_by == "stranger" for o in serious for path in o.paths)
    stopped = sum(each.is_stopped for each in serious)
    today = sum(each.is_stopped_today for each in serious) if has_switch else stopped

    def some(number: int) -> str:
        if len(serious) == 1:
            return "it"
        return {0: "none of them", len(serious): "all of them"}.get(number, f"{number:,} of them")

    if not stopped:
        verdict = "do not stop it" if len(serious) == 1 else "stop none of them"
        rules = f"The rules {verdict}{', even once switched on' * has_switch}."
    elif today == stopped:
        rules = f"The {'proposed ' * proposed}rules stop {some(stopped)}."
    else:
        rules = f"Once switched on, the rules would stop {some(stopped)}."
        rules += f" Today they stop {today or 'none'}." * (not proposed)
    who = "A stranger" if strangers else "An outside partner"
    verb = "could try to cause" if today == len(serious) else "could cause"
    return Callout(
        f"{who} {verb} {counted(len(serious), 'serious outcome')}. {rules}",
        "bad" if stopped < len(serious) else "warn" if today < stopped else "good",
    )
