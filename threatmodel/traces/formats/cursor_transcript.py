"""Cursor's agent transcripts: messages with calls, but no ids, times or results."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from threatmodel.runtimes.harness import harness
from threatmodel.traces.batches import Call, Format
from threatmodel.traces.records import records
from threatmodel.traces.source import Source
from threatmodel.traces.values import dig, name_of, objects, patch_or_arguments


def _recognises(record: dict[str, Any]) -> bool:
    is_message = record.get("role") in ("user", "assistant") and "content" not in record
    return is_message and isinstance(dig(record, "message", "content"), list)


def _read(sources: Sequence[Source]) -> Iterable[Call]:
    """A file is named for its session, unless several have been saved under one name."""
    names = {source: name_of(source.path.name.partition(".json")[0]) for source in sources}
    uses = Counter(names.values())
    for source, name in names.items():
        yield from _calls(source, name if name and uses[name] == 1 else source.name)


def _calls(source: Source, session: str) -> Iterator[Call]:
    # The file is <project>/agent-transcripts/<session>/x, or there in subagents/.
    path = source.path.absolute()
    parent = name_of(path.parent.parent.name) if path.parent.name == "subagents" else None
    projects = (each.parent.name for each in path.parents if each.name == "agent-transcripts")
    project = name_of(next(projects, None))
    for line, record, _ in records(source):
        if not _recognises(record):
            source.pass_over(record, line)
            continue
        for block in objects(record["message"]["content"]):
            if block.get("type") != "tool_use":
                source.pass_over(block, line)
                continue
            tool, arguments = _unwrapped(block.get("name"), block.get("input"))
            yield Call(
                source=source,
                line=line,
                session=session,
                parent_session=parent,
                project=project,
                harness=harness("cursor"),
                id=name_of(block.get("id")),
                tool=tool,
                args=patch_or_arguments(arguments),
                turn=f"{source.name} {line}",
            )


def _unwrapped(tool: Any, arguments: Any) -> tuple[Any, Any]:
    """MCP tools are called through another tool. They get the name that hooks see."""
    inner = name_of(dig(arguments, "toolName"))
    if tool not in ("CallMcpTool", "CallDynamicTool") or not inner:
        return tool, arguments
    is_built_in = arguments.get("namespace") == "cursor"
    return inner if is_built_in else f"MCP:{inner}", arguments.get("arguments")


FORMAT = Format.of_calls("Cursor transcript", _recognises, _read)
