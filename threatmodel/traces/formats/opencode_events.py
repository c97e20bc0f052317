"""What `opencode run --format json` prints. It leaves out the calls of sub-agents."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from threatmodel.traces.batches import Call, Format
from threatmodel.traces.formats.opencode_parts import call_in
from threatmodel.traces.records import records
from threatmodel.traces.source import Source
from threatmodel.traces.values import dig, name_of


def _recognises(record: dict[str, Any]) -> bool:
    return "sessionID" in record and isinstance(record.get("part"), dict)


def _read(sources: Sequence[Source]) -> Iterable[Call]:
    calls = (call for source in sources for call in _calls(source))
    # A call is printed when it ends, so those of one turn come in any order.
    turns = (turn for _, turn in groupby(calls, key=lambda call: (call.session, call.turn)))
    return (call for turn in turns for call in sorted(turn, key=lambda call: call.time or 0))


def _calls(source: Source) -> Iterator[Call]:
    for line, event, _ in records(source):
        if dig(event, "part", "type") == "tool":
            part = event["part"]
            session = {"id": event.get("sessionID") or part.get("sessionID")}
            turn = name_of(part.get("messageID")) or f"line {line}"
            yield call_in(part, session, turn, source, line)
        else:
            source.pass_over(event, line)


FORMAT = Format.of_calls("opencode run events", _recognises, _read)
