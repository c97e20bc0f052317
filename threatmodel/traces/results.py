"""Joining results to calls, for formats that record the two apart."""

from collections import defaultdict, deque
from collections.abc import Hashable
from typing import Any

from threatmodel.core.errors import Location
from threatmodel.core.findings import Finding
from threatmodel.traces.batches import Call
from threatmodel.traces.rulings import UNRECORDED, Ruling
from threatmodel.traces.source import Source

_Result = tuple[bool, Ruling, str | None, Source, int]


class Results:
    """Gives each result to the oldest unanswered call with its key, whichever is written first."""

    def __init__(self) -> None:
        self._calls: defaultdict[Hashable, deque[Call]] = defaultdict(deque)
        self._early: defaultdict[Hashable, list[_Result]] = defaultdict(list)
        self._answered: set[Hashable] = set()

    def expect(self, key: Hashable, call: Call) -> None:
        self._calls[key].append(call)
        self._match(key)

    def give(
        self,
        key: Hashable,
        ok: bool,
        source: Source,
        line: int,
        ruling: Ruling = UNRECORDED,
        content: Any = None,
    ) -> None:
        # With no call waiting, a second result is a copy of the first.
        if key in self._calls or key not in self._answered:
            self._early[key].append((ok, ruling, source.text(content), source, line))
            self._match(key)

    def is_waiting(self, key: Hashable) -> bool:
        return key in self._calls

    def _match(self, key: Hashable) -> None:
        if key in self._calls and key in self._early:
            call = self._calls[key].popleft()
            call.ok, ruling, call.result, _, _ = self._early.pop(key)[0]
            ruling.record_on(call)
            self._answered.add(key)
            if not self._calls[key]:
                del self._calls[key]

    def finish(self) -> None:
        """Point out what found no partner."""
        for calls in self._calls.values():
            for call in calls:
                call.source.notes.warn(call_without_result(call.source.place(call.line)))
        for (*_, source, line), *_ in self._early.values():
            source.notes.warn(result_without_call(source.place(line)))


def call_without_result(place: Location) -> Finding:
    message = (
        "A call has no recorded result. It is taken to have finished, so it can pass on taint."
    )
    return Finding("call-without-result", "low", message, location=place)


def result_without_call(place: Location) -> Finding:
    message = "A result has no recorded call: the trace began late or has a hole."
    return Finding("result-without-call", "medium", message, location=place)
