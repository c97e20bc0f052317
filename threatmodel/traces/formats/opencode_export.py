"""What `opencode export` prints: one session, with its messages and their parts."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from threatmodel.traces.batches import Call, Format
from threatmodel.traces.formats.opencode_parts import (
    at_message,
    call_in,
    count_copies_once,
    typed_in,
)
from threatmodel.traces.records import records
from threatmodel.traces.source import Source
from threatmodel.traces.texts import Prompts
from threatmodel.traces.values import dig, name_of, objects


def _recognises(record: dict[str, Any]) -> bool:
    messages = record.get("messages")
    has_parts = isinstance(messages, list) and all(
        "parts" in each or {"type", "id", "time"} <= each.keys() for each in objects(messages)[:1]
    )
    return has_parts and isinstance(record.get("info"), dict)


def _read(sources: Sequence[Source]) -> Iterable[Call]:
    return count_copies_once([call for source in sources for call in _calls(source)])


def _calls(source: Source) -> Iterator[Call]:
    for line, export, _ in records(source):
        if not _recognises(export):
            source.skip("is not an opencode export.", line)
            continue
        info = export["info"]
        # A secret scrubber can leave every session with the same id.
        if not name_of(info.get("id")) or "REDACTED" in str(info["id"]):
            info["id"] = f"{source.name}:{line}"
        source.notes.saw_session(name_of(info["id"]))
        step, prompts = 0, Prompts()
        for message in source.objects(export, "messages", line):
            session = at_message(info, message.get("info", message))
            step += 1
            if message.get("type") == "user":
                prompts.add(source.text(message.get("text")))
            # opencode 2 keeps a model's parts in `content`.
            key = "content" if message.get("type") == "assistant" else "parts"
            for part in source.objects(message, key, line):
                # Early releases put several model turns in one message.
                step += dig(part, "type") == "step-start"
                if part.get("type") == "tool":
                    call = call_in(part, session, str(step), source, line)
                    call.prompt = prompts.take()
                    yield call
                else:
                    prompts.add(source.text(typed_in(part, message.get("info"))))
                    source.pass_over(part, line)


FORMAT = Format.of_calls("opencode export", _recognises, _read, file_a_session=True)
