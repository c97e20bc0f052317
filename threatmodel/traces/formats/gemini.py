"""Gemini CLI chats: one document, or a header and then messages as they change."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

from threatmodel.runtimes.harness import harness
from threatmodel.traces.batches import Call, Format
from threatmodel.traces.formats.message_blocks import typed_in
from threatmodel.traces.records import records
from threatmodel.traces.source import Source
from threatmodel.traces.texts import Prompts
from threatmodel.traces.values import dig, name_of, objects

_ISSUED_AT = re.compile(r"[-_](\d{13})[-_]")
_STAMPED_WITHIN = 500_000


def _recognises(record: dict[str, Any]) -> bool:
    return {"sessionId", "projectHash"} <= record.keys() or record.get("type") == "gemini"


def _read(sources: Sequence[Source]) -> Iterable[Call]:
    return (call for source in sources for call in _Chat(source).calls())


class _Chat:
    """Keeps every call that any version of a message had: one that was rewound still ran."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._session = source.name
        self._prompts = Prompts()
        self._calls: dict[Hashable, Call] = {}
        self._ids: set[str | None] = set()
        # The file is <project>/chats/x, or for a sub-agent <project>/chats/<parent>/x.
        folder = source.path.absolute().parent
        self._parent = name_of(folder.name) if folder.parent.name == "chats" else None
        chats = folder.parent if self._parent else folder
        self._project = name_of(chats.parent.name) if chats.name == "chats" else None

    def calls(self) -> Iterator[Call]:
        for line, record, _ in records(self._source):
            if "projectHash" in record:
                self._session = name_of(record.get("sessionId")) or self._session
                self._project = self._project or name_of(record["projectHash"])
                self._parent = None if record.get("kind") == "main" else self._parent
            for message in objects(record.get("messages")) or [record]:
                self._message(message, line, is_rewrite=False)
            for message in objects(dig(record, "$set", "messages")):
                self._message(message, line, is_rewrite=True)
        return iter(self._calls.values())

    def _message(self, message: dict[str, Any], line: int, is_rewrite: bool) -> None:
        name = name_of(message.get("id")) or f"call {len(self._calls)}"
        turn, first_end = f"{name} 0", None
        if self._source.with_text and message.get("type") == "user" and not is_rewrite:
            self._prompts.add(typed_in(message))
        if "toolCalls" not in message:
            self._source.pass_over(message, line)
        for number, recorded in enumerate(self._source.objects(message, "toolCalls", line)):
            call_id = name_of(recorded.get("id"))
            key = self._session, name, call_id or number
            # A rewritten history can hold the same calls in messages with new ids.
            if is_rewrite and key not in self._calls and call_id and call_id in self._ids:
                continue
            end = self._source.time(recorded.get("timestamp") or message.get("timestamp"), line)
            if (
                first_end
                and end
                and recorded.get("timestamp")
                and _issued(call_id, end) > first_end
            ):
                turn, first_end = f"{name} {number}", None
            first_end = first_end or end
            self._ids.add(call_id)
            earlier = self._calls.get(key)
            self._calls[key] = Call(
                source=self._source,
                line=line,
                session=self._session,
                parent_session=self._parent,
                project=self._project,
                harness=harness("gemini-cli"),
                id=call_id,
                tool=recorded.get("name"),
                args=recorded.get("args"),
                ok=recorded.get("status") not in ("error", "cancelled"),
                time=end,
                turn=turn,
                prompt=earlier.prompt if earlier else self._prompts.take(),
                result=self._source.text(recorded.get("result")),
            )


def _issued(call_id: str | None, end: int) -> int:
    """A turn with no text is added to the message before it, so only times tell turns apart.

    Some ids hold the time of issue. Otherwise, a turn's calls are stamped together when all end.
    """
    issued = _ISSUED_AT.search(call_id or "")
    return int(issued[1]) * 1000 if issued else end - _STAMPED_WITHIN


FORMAT = Format.of_calls("Gemini CLI chat", _recognises, _read, file_a_session=True)
