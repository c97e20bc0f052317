"""What `gemini -o stream-json` prints."""

from collections.abc import Iterable, Sequence
from typing import Any

from threatmodel.runtimes.harness import harness
from threatmodel.traces.batches import Call, Format
from threatmodel.traces.records import records
from threatmodel.traces.results import Results
from threatmodel.traces.source import Source
from threatmodel.traces.texts import Prompts
from threatmodel.traces.values import name_of


def _recognises(record: dict[str, Any]) -> bool:
    kind = record.get("type")
    return (kind == "init" and "session_id" in record) or (
        kind == "tool_use" and "tool_id" in record
    )


def _read(sources: Sequence[Source]) -> Iterable[Call]:
    return (call for source in sources for call in _calls(source))


def _calls(source: Source) -> list[Call]:
    calls, results, prompts = [], Results(), Prompts()
    session, turn = source.name, 0
    for line, event, _ in records(source):
        call_id = name_of(event.get("tool_id"))
        if event.get("type") == "init":
            session, turn = name_of(event.get("session_id")) or session, line
        elif event.get("type") == "tool_result":
            results.give(
                call_id, event.get("status") != "error", source, line, content=event.get("output")
            )
            turn = line
        elif event.get("type") == "tool_use":
            call = Call(
                source=source,
                line=line,
                session=session,
                harness=harness("gemini-cli"),
                id=call_id,
                tool=event.get("tool_name"),
                args=event.get("parameters"),
                time=source.time(event.get("timestamp"), line),
                turn=f"{source.name} {turn}",
                prompt=prompts.take(),
            )
            results.expect(call_id, call)
            calls.append(call)
        elif event.get("role") == "user":
            prompts.add(source.text(event.get("content")))
        else:
            source.pass_over(event, line)
    results.finish()
    return calls


FORMAT = Format.of_calls("Gemini CLI events", _recognises, _read)
