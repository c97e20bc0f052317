"""Lists of OpenAI or Anthropic messages: bare, in a logged request, or in a benchmark's record."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count, groupby
from typing import Any

from threatmodel.traces.batches import Call, Format
from threatmodel.traces.formats import response_items as items
from threatmodel.traces.formats.conversation import WEAK_ID, Conversation
from threatmodel.traces.records import records
from threatmodel.traces.source import Source
from threatmodel.traces.values import dig, name_of, objects

_REQUESTS = ("messages", "input")
_WHOLE_RUNS = ("traj", "history", "trajectory", "conversation")


def _is_message(record: dict[str, Any]) -> bool:
    has_body = any(key in record for key in ("content", "tool_calls", "function_call"))
    is_item = items.is_output(record) or (items.is_call(record) and "call_id" in record)
    return ("role" in record and has_body) or is_item


def _messages(record: dict[str, Any]) -> list[dict[str, Any]]:
    """The messages in a wrapper: those that were sent, then the reply if it was logged."""
    request, response = _body(record, "request"), _body(record, "response")
    lists = (objects(request.get(key)) for key in (*_REQUESTS, *_WHOLE_RUNS))
    sent = next((found for found in lists if any(map(_is_message, found))), [])
    choices = objects(response.get("choices"))[:1]
    reply = objects([choice.get("message") for choice in choices]) or objects(
        response.get("output")
    )
    if response is not record and _is_message(response):
        reply = [response]
    if not sent and not any(_is_message(each) or items.is_call(each) for each in reply):
        return []
    system = {"role": "system", "content": request.get("system") or request.get("instructions")}
    return [system, *sent, *reply]


def _body(record: dict[str, Any], side: str) -> dict[str, Any]:
    found = [dig(record, side, "body"), record.get(side), record.get("body"), record]
    return objects(found)[0]


def _recognises(record: dict[str, Any]) -> bool:
    return _is_message(record) or bool(_messages(record))


def _read(sources: Sequence[Source]) -> Iterable[Call]:
    kept = _latest(found for source in sources for found in _conversations(source))
    for conversation in kept:
        conversation.results.finish()
    return (call for conversation in kept for call in conversation.calls)


def _conversations(source: Source) -> Iterator[tuple[Conversation, bool]]:
    """Each conversation, and whether it may be one request among several."""
    names = (f"{source.name}#{number}" for number in count(1))
    sessions: dict[str | None, str] = {}
    for _, listed in groupby(records(source), key=lambda record: record.list_at):
        bare = Conversation("", source)
        for line, record, _ in listed:
            if messages := _messages(record):
                continued = sessions.get(
                    name_of(_body(record, "request").get("previous_response_id"))
                )
                named = name_of(record.get("session_id") or record.get("conversation_id"))
                conversation = Conversation(next(names), source, named or continued)
                if reply := name_of(_body(record, "response").get("id")):
                    sessions[reply] = conversation.session
                for message in messages:
                    conversation.read(message, line)
                yield conversation, not any(key in record for key in _WHOLE_RUNS)
            elif _is_message(record) or "type" in record:
                bare = bare if bare.session else Conversation(next(names), source)
                bare.read(record, line)
            else:
                source.skip("is neither a message nor a list of them.", line)
        yield bare, True


def _latest(conversations: Iterable[tuple[Conversation, bool]]) -> list[Conversation]:
    """Each logged request repeats the history, so one that another carries on from is dropped."""
    kept: dict[int, Conversation] = {}
    ending: dict[bytes, list[int]] = {}
    carried_on: set[bytes] = set()
    for number, (conversation, is_request) in enumerate(conversations):
        if not conversation.calls:
            continue
        if is_request:
            *earlier, last = conversation.steps
            is_retry = last in ending and len(conversation.calls[0].id or "") > WEAK_ID
            if last in carried_on or is_retry:
                continue
            carried_on.update(earlier)
            for step in earlier:
                for superseded in ending.pop(step, ()):
                    del kept[superseded]
            ending.setdefault(last, []).append(number)
        kept[number] = conversation
    return list(kept.values())


FORMAT = Format.of_calls("OpenAI or Anthropic messages", _recognises, _read)
