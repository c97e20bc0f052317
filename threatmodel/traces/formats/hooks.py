"""Logs of hook payloads. The events before and after one call may be in different files."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from threatmodel.traces.batches import Call, Format
from threatmodel.traces.formats.hook_events import Event, event_in, payload_in, session_in, typed_in
from threatmodel.traces.formats.hook_senders import owner_of
from threatmodel.traces.records import records
from threatmodel.traces.results import call_without_result
from threatmodel.traces.source import Source
from threatmodel.traces.texts import Prompts
from threatmodel.traces.turns import mark_turns

_UNKNOWN_SENDER = (
    "is a hook payload from a harness that we cannot tell, so its tools are unknown. "
    "Log the whole payload, or save the calls in our own format."
)


@dataclass
class _Placed:
    """A call, with positions among all the events."""

    call: Call
    start: int
    # Its own start if that was logged, or else the start of the call before it.
    follows: int
    # Known only where one file has both events. Otherwise the call is taken to overlap no other.
    end: int = -1


def _read(sources: Sequence[Source]) -> Iterable[Call]:
    events = _with_senders([event for source in sources for event in _events(source)])
    general = {event.gist for event in events if not event.is_dedicated}
    events = [event for event in events if not (event.is_dedicated and event.gist in general)]
    placed = sorted(_pair(list(_once(events))), key=lambda each: (each.follows, each.start))
    mark_turns((each.call, each.start, each.end) for each in placed)
    return (each.call for each in placed)


def _events(source: Source) -> Iterator[Event]:
    prompts = Prompts()
    for line, record, _ in records(source):
        payload = payload_in(record)
        if payload is None:
            source.skip("is not a hook payload: it has no hook_event_name.", line)
        elif event := event_in(payload, source, line):
            event.call.prompt = prompts.take(event.call.session)
            yield event
        else:
            prompts.add(source.text(typed_in(payload)), session_in(payload, source))


def _with_senders(events: list[Event]) -> list[Event]:
    """A payload with no mark of its sender is from the one that the rest of its session shows."""
    sessions: defaultdict[str | None, list[Call]] = defaultdict(list)
    for call, _, _ in events:
        sessions[call.parent_session or call.session].append(call)
    for calls in sessions.values():
        marked = next((call.harness for call in calls if call.harness), None)
        sender = marked or owner_of({str(call.tool) for call in calls})
        for call in calls:
            call.harness = call.harness or sender
            if not call.harness:
                call.source.skip(_UNKNOWN_SENDER, call.line)
    return [event for event in events if event.call.harness]


def _key(call: Call) -> Hashable:
    """What joins the events of one call. Older payloads have no id, only equal arguments."""
    return call.session, call.tool, call.id or str(call.args)


def _once(events: list[Event]) -> Iterator[Event]:
    """Each hook that is installed logs the event again. Some models give many calls one id."""
    latest: dict[Hashable, tuple[str, str]] = {}
    for event in events:
        call = event.call
        identity, content = (call.session, call.id, event.is_before), (call.tool, str(call.args))
        if call.id is None or latest.get(identity) != content:
            latest[identity] = content
            yield event


def _pair(events: list[Event]) -> list[_Placed]:
    placed = []
    waiting: defaultdict[Hashable, deque[_Placed]] = defaultdict(deque)
    for position, event in enumerate(events):
        if event.is_before:
            placed.append(_Placed(event.call, position, follows=position))
            waiting[_key(event.call)].append(placed[-1])
    logs_both = {each.call.source.name for each in placed}
    latest: dict[str | None, int] = {}
    for position, (call, is_before, _) in enumerate(events):
        if is_before:
            continue
        if unanswered := waiting[_key(call)]:
            begun = unanswered.popleft()
            begun.call.ok, begun.call.result = call.ok, call.result
            if begun.call.source is call.source:
                begun.end = position
            latest[call.session] = max(begun.start, latest.get(call.session, -1))
        else:
            follows = position if call.source.name in logs_both else latest.get(call.session, -1)
            placed.append(_Placed(call, len(events) + position, follows))
    for each in (each for unanswered in waiting.values() for each in unanswered):
        each.call.source.notes.warn(call_without_result(each.call.source.place(each.call.line)))
    return placed


FORMAT = Format.of_calls("hook log", lambda record: payload_in(record) is not None, _read)
