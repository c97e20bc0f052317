"""What Cursor's `agent -p --output-format stream-json` prints."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from threatmodel.runtimes.harness import harness
from threatmodel.traces.batches import Call, Format
from threatmodel.traces.records import records
from threatmodel.traces.source import Source
from threatmodel.traces.texts import Prompts
from threatmodel.traces.turns import mark_turns
from threatmodel.traces.values import dig, name_of

_SUFFIX = "ToolCall"


def _recognises(record: dict[str, Any]) -> bool:
    kind = record.get("type")
    if kind == "tool_call":
        return "subtype" in record and isinstance(record.get("tool_call"), dict)
    return kind in ("thinking", "assistant") and {"session_id", "timestamp_ms"} <= record.keys()


def _read(sources: Sequence[Source]) -> Iterable[Call]:
    return (call for source in sources for call in _calls(source))


def _calls(source: Source) -> Iterator[Call]:
    cwd, prompts = None, Prompts()
    timed: list[tuple[Call, int, int]] = []
    running: dict[tuple[str | None, str | None], int] = {}
    for line, event, _ in records(source):
        if event.get("type") != "tool_call":
            cwd = name_of(event.get("cwd")) or cwd
            if event.get("type") == "user":
                prompts.add(source.text(dig(event, "message", "content")))
            source.pass_over(event, line)
            continue
        tool, arguments, result = _parts(event.get("tool_call"))
        call = Call(
            source=source,
            line=line,
            session=name_of(event.get("session_id")) or source.name,
            project=cwd,
            cwd=cwd,
            harness=harness("cursor"),
            id=name_of(event.get("call_id")),
            tool=tool,
            args=arguments,
            time=source.time(event.get("timestamp_ms"), line),
            prompt=prompts.take(),
        )
        key = call.session, call.id
        if key not in running or (call.id is None and event.get("subtype") == "started"):
            running[key] = len(timed)
            timed.append((call, line, line))
        if event.get("subtype") == "completed":
            number = running.pop(key)
            begun, start, _ = timed[number]
            begun.args = arguments if begun.args is None else begun.args
            # A command that exits non-zero is a `failure`, yet it ran and its output was read.
            begun.ok = not isinstance(result, dict) or "success" in result or "failure" in result
            begun.result = source.text(result)
            timed[number] = begun, start, line
    mark_turns(timed)
    return (call for call, _, _ in timed)


def _parts(wrapper: Any) -> tuple[Any, Any, Any]:
    """The tool, arguments and result. The tool is in a key: `shellToolCall` is `Shell`."""
    keys = wrapper if isinstance(wrapper, dict) else ()
    key = next((key for key in keys if key.endswith(_SUFFIX)), None)
    if key is None:
        function = dig(wrapper, "function")
        return dig(function, "name"), dig(function, "arguments"), dig(function, "result")
    arguments, result = dig(wrapper, key, "args"), dig(wrapper, key, "result")
    if key == "mcpToolCall" and (inner := dig(arguments, "toolName") or dig(arguments, "name")):
        return f"MCP:{inner}", dig(arguments, "args"), result
    return key[0].upper() + key[1 : -len(_SUFFIX)], arguments, result


FORMAT = Format.of_calls("Cursor CLI events", _recognises, _read)
