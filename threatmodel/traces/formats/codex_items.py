"""Codex's own account of what it ran: in a rollout's events, and from `codex exec --json`."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from threatmodel.runtimes.harness import harness
from threatmodel.traces.batches import Call, Format
from threatmodel.traces.formats.message_blocks import first_of
from threatmodel.traces.formats.response_items import mcp_name
from threatmodel.traces.records import records
from threatmodel.traces.source import Source
from threatmodel.traces.turns import mark_turns
from threatmodel.traces.values import dig, name_of, objects


def operation(item: dict[str, Any]) -> tuple[str, Any] | None:
    """The tool and arguments of the call behind an item, if one is."""
    match str(item.get("type")).replace("_", "").lower():
        case "commandexecution":
            command = item.get("command")
            if isinstance(command, str):
                with suppress(ValueError):
                    words = shlex.split(command)
                    command = words if len(words) == 3 and words[1].startswith("-") else command
            return "exec_command", None if command is None else {"cmd": command}
        case "filechange":
            return "apply_patch", {"input": _patch_headings(item.get("changes"))}
        case "mcptoolcall":
            names = (re.sub(r"\W", "_", str(item.get(key))) for key in ("server", "tool"))
            return mcp_name(*names), item.get("arguments")
        case "websearch":
            return "web_search", item.get("action") or {"query": item.get("query")}
        case "collabtoolcall" | "collabagenttoolcall":
            return str(item.get("tool")), None
    return None


def has_failed(item: dict[str, Any]) -> bool:
    """Whether an item or an end event says so. A command that ran to its exit has finished."""
    if item.get("status") == "declined":
        return True
    if item.get("exit_code") is not None:
        return False
    result = item.get("result")
    reported = dig(result, "Err") or dig(result, "Ok", "isError") or dig(result, "isError")
    return bool(reported) or item.get("status") == "failed" or item.get("success") is False


def _patch_headings(changes: Any) -> str:
    """An item has the files that a patch changed, but not the patch."""
    if isinstance(changes, dict):
        changed = [(path, dig(change, "type")) for path, change in changes.items()]
    else:
        changed = [(change.get("path"), change.get("kind")) for change in objects(changes)]
    headings = (f"*** {str(kind).capitalize()} File: {path}\n" for path, kind in changed)
    return f"*** Begin Patch\n{''.join(headings)}"


def call_for(item: dict[str, Any], session: str, source: Source, line: int) -> Call | None:
    found = operation(item)
    return found and Call(
        source=source,
        line=line,
        session=session,
        harness=harness("codex"),
        tool=found[0],
        args=found[1],
        args_cut=found[0] == "apply_patch",
        ok=not has_failed(item),
        result=source.text(first_of(item, "aggregated_output", "result", "stdout")),
    )


def _recognises(record: dict[str, Any]) -> bool:
    return record.get("type") in ("thread.started", "item.started", "item.completed")


def _read(sources: Sequence[Source]) -> Iterable[Call]:
    return (call for source in sources for call in _calls(source))


def _calls(source: Source) -> Iterator[Call]:
    session, run = source.name, 0
    timed: dict[tuple[int, str | int], tuple[Call, int, int]] = {}
    for line, event, _ in records(source):
        item = event.get("item")
        if event.get("type") == "thread.started":
            session, run = name_of(event.get("thread_id")) or f"{source.name}:{line}", line
        elif isinstance(item, dict) and (call := call_for(item, session, source, line)):
            # Item ids start again in every run, and are not the calls' ids.
            key = run, name_of(item.get("id")) or line
            timed[key] = call, timed[key][1] if key in timed else line, line
        else:
            source.pass_over(event, line)
    mark_turns(timed.values())
    return (call for call, _, _ in timed.values())


FORMAT = Format.of_calls("Codex exec events", _recognises, _read)
