"""A framework's saved messages, where each save may repeat those before it."""

import hashlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from threatmodel.traces.batches import Call, Format
from threatmodel.traces.formats.conversation import WEAK_ID, Conversation
from threatmodel.traces.formats.message_blocks import first_of, request_in
from threatmodel.traces.formats.recorded_json import decoded, is_cut
from threatmodel.traces.records import records
from threatmodel.traces.source import Source
from threatmodel.traces.values import dig, name_of, objects

# A message as OpenAI's API has it. It may also have an `id`, a `session`, a `time`, or be `unread`.
Message = dict[str, Any]
_Finder = Callable[[Any], list[Message] | None]
_SESSIONS = ("thread_id", "session_id", "conversation_id", "sessionId", "SessionId", "session")
_DEEPEST = 10


class _Save(NamedTuple):
    session: str | None
    # Whether it is a list of its own, which may be a conversation of its own.
    is_list: bool
    checkpoint: str
    messages: list[tuple[int, Message]]


def message_format(name: str, messages_of: _Finder) -> Format:
    """`messages_of` converts a value if it is one of the framework's messages, else gives None."""

    def read(sources: Sequence[Source]) -> Iterable[Call]:
        conversations = _Conversations()
        for source in sources:
            conversations.read(_saves(source, messages_of), source)
        return conversations.calls()

    return Format.of_calls(name, lambda record: any(_found(record, messages_of, False)), read)


def _found(value: Any, messages_of: _Finder, plain: bool, depth: int = 0) -> Iterator[Message]:
    """The messages anywhere in a record. With `plain`, those in OpenAI's own form as well."""
    if (messages := messages_of(value)) is not None:
        yield from messages
    elif isinstance(value, str) and value.startswith(('{"', '[{"')) and not is_cut(value):
        # A database's cell holds its messages as text.
        yield from _found(decoded(value), messages_of, False, depth + 1)
    elif isinstance(value, dict) and "role" in value:
        yield from [value] if plain else ()
    elif isinstance(value, dict | list) and depth < _DEEPEST:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _found(item, messages_of, plain, depth + 1)


def _saves(source: Source, messages_of: _Finder) -> list[_Save]:
    saves = []
    for (list_at, is_bare), group in groupby(
        records(source), lambda record: (record.list_at, messages_of(record.value) is not None)
    ):
        bare = []
        for line, record, _ in group:
            messages = [(line, each) for each in _found(record, messages_of, True)]
            config = objects([dig(record, "config", "configurable"), record.get("checkpoint")])
            places = [record, *config, *objects([record.get("metadata")])]
            named = (name_of(first_of(place, *_SESSIONS)) for place in places)
            session = next(filter(None, named), None)
            if not messages and _mentions_call(record):
                source.skip("holds a tool call outside any message that we can read.", line)
            elif is_bare and not session:
                bare += messages
            else:
                checkpoint = name_of(config[0].get("checkpoint_id")) if config else None
                saves.append(_Save(session, not is_bare, checkpoint or "", messages))
        saves.append(_Save(None, list_at is not None, "", bare))
    # LangGraph lists a thread's checkpoints newest first. Their ids are in order of time.
    return sorted(saves, key=lambda save: save.checkpoint)


def _mentions_call(record: dict[str, Any]) -> bool:
    return any(
        word in ascii(record) for word in ("tool_call", "tool-call", "tool_use", "tool_input")
    )


class _Conversations:
    def __init__(self) -> None:
        self._by_session: dict[str, Conversation] = {}
        self._first_in: dict[Hashable, str] = {}
        self._read: set[tuple[str, Hashable]] = set()

    def read(self, saves: list[_Save], source: Source) -> None:
        session, count = None, 0
        for save in filter(lambda save: save.messages, saves):
            marks = list(_marks(message for _, message in save.messages))
            repeated = next(filter(None, map(self._first_in.get, marks)), None)
            # A stream of updates goes on with no prompt of the user's.
            begins = save.is_list and save.messages[0][1].get("role") in ("user", "system")
            session = save.session or repeated or (None if begins else session)
            if session is None:
                count += 1
                session = f"{source.name}#{count}"
            for mark, (line, message) in zip(marks, save.messages, strict=True):
                session = name_of(message.get("session")) or session
                self._message(message, mark, save.session or session, source, line)

    def _message(
        self, message: Message, mark: Hashable, session: str, source: Source, line: int
    ) -> None:
        if mark and (session, mark) in self._read:
            return
        self._read.add((session, mark))
        first_in = self._first_in.setdefault(mark, session) if mark else session
        # Only ids prove a copy. Two sessions may well begin alike.
        is_copy = first_in != session and isinstance(mark, bytes)
        if reason := message.get("unread"):
            source.skip(reason, line)
        if session not in self._by_session:
            self._by_session[session] = Conversation(session, source)
        conversation = self._by_session[session]
        known = len(conversation.calls)
        conversation.read(message, line, source)
        for call in conversation.calls[known:]:
            call.copied, call.time = is_copy, source.time(message.get("time"), line)

    def calls(self) -> Iterator[Call]:
        for conversation in self._by_session.values():
            conversation.results.finish()
            yield from conversation.calls


def _marks(messages: Iterable[Message]) -> Iterator[Hashable]:
    """What tells each message from all others, or None for a prompt that anyone might send."""
    history, has_calls = hashlib.sha256(), False
    for message in messages:
        raw = dig(message, "additional_kwargs", "tool_calls")
        calls = objects(message.get("tool_calls") or raw)
        own = ascii(
            (message.get("role"), list(map(request_in, calls)), message.get("tool_call_id"))
        )
        history.update(ascii((own, message.get("content"))).encode())
        has_calls = has_calls or bool(calls or dig(message, "additional_kwargs", "function_call"))
        if calls and all(len(str(call.get("id"))) > WEAK_ID for call in calls):
            yield hashlib.sha256(own.encode()).digest()
        elif len(str(message.get("id"))) > WEAK_ID:
            yield hashlib.sha256(ascii((message["id"], own)).encode()).digest()
        else:
            yield history.hexdigest() if has_calls else None
