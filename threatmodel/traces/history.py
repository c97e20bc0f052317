"""Harnesses repeat a call's record within a session, and copy it into sessions that continue it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from msgspec.structs import replace

from threatmodel.traces.batches import Call


class History:
    """Keeps a call once in each session that has it, and counts it in only one of them."""

    def __init__(self) -> None:
        self._sessions: defaultdict[str | None, dict[Hashable, Call]] = defaultdict(dict)
        self._calls: list[tuple[Hashable, Call]] = []

    def add(self, identity: Hashable, call: Call) -> bool:
        """Add a call, and say whether it is new to its session."""
        if self._sessions[call.session].setdefault(identity, call) is not call:
            return False
        self._calls.append((identity, call))
        return True

    def inherit(self, session: str | None, earlier: str) -> None:
        """Begin a session with all that an earlier one has done."""
        if not self._sessions[session]:
            for identity, call in self._sessions[earlier].items():
                self.add(identity, replace(call, session=session, copied=True))

    def calls(
        self, age: Callable[[Call], Any], family: Callable[[Call], Hashable] = lambda call: None
    ) -> Iterator[Call]:
        """Every call. If related sessions share one, only the copy that `age` puts first counts."""
        originals: defaultdict[Hashable, list[Call]] = defaultdict(list)
        for identity, call in sorted(self._calls, key=lambda item: age(item[1])):
            relatives = family(call)
            call.source.notes.ties.update((call.session, relatives or identity))
            earlier = originals[relatives, identity]
            # If many different calls share an id, the ids are unreliable, so compare only a few.
            if any(call.args == original.args for original in earlier[:8]):
                call.copied = True
            elif not call.copied:
                earlier.append(call)
        return (call for _, call in self._calls)
