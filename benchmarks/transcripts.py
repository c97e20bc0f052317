"""The workload's calls as other programs record them, each with a result of 1,000 characters."""

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import polars as pl

from benchmarks.workload import Json, write_calls

Session = list[Json]
_RESULT = "some words that came back\n".ljust(50) * 20


def claude_code(calls: Session) -> Iterator[Json]:
    for call in calls:
        use = {"type": "tool_use", "id": call["id"], "name": call["tool"], "input": call["args"]}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": _result(call)}
        for kind, block in (("assistant", use), ("user", result)):
            message = {"id": kind + call["id"], "content": [block]}
            where = {"sessionId": call["session"], "uuid": message["id"], "cwd": "/project"}
            yield {"type": kind, "timestamp": call["time"], "message": message, **where}


def codex(calls: Session) -> Iterator[Json]:
    yield {"type": "session_meta", "payload": {"id": calls[0]["session"], "cwd": "/project"}}
    for call in calls:
        for item in (
            {"type": "function_call", "name": call["tool"], "arguments": json.dumps(call["args"])},
            {"type": "function_call_output", "output": _result(call)},
        ):
            payload = item | {"call_id": call["id"]}
            yield {"timestamp": call["time"], "type": "response_item", "payload": payload}


def _gemini(calls: Session) -> Iterator[Json]:
    yield {"sessionId": calls[0]["session"], "projectHash": "project"}
    for call in calls:
        use = {"id": call["id"], "name": call["tool"], "args": call["args"], "status": "success"}
        uses = [use | {"timestamp": call["time"], "resultDisplay": _RESULT}]
        yield {"id": call["id"], "type": "gemini", "toolCalls": uses}


def _opencode(calls: Session) -> Iterator[Json]:
    messages = []
    for call in calls:
        state = {"status": "completed", "input": call["args"], "output": _RESULT}
        state["time"] = {"start": _milliseconds(call)}
        part = {"type": "tool", "tool": call["tool"], "callID": call["id"], "state": state}
        messages.append({"info": {"agent": call["agent"]}, "parts": [part]})
    yield {"info": {"id": calls[0]["session"], "directory": "/project"}, "messages": messages}


def _hooks(calls: Session) -> Iterator[Json]:
    for call in calls:
        event = {"session_id": call["session"], "tool_use_id": call["id"]}
        event |= {"tool_name": call["tool"], "tool_input": call["args"]}
        yield event | {"hook_event_name": "PreToolUse"}
        yield event | {"hook_event_name": "PostToolUse", "tool_response": _RESULT}


def _spans(calls: Session) -> Iterator[Json]:
    for call in calls:
        attributes = {"openinference.span.kind": "TOOL", "tool.name": call["tool"]}
        attributes |= {"input.value": json.dumps(call["args"]), "output.value": _RESULT}
        times = dict.fromkeys(("start_time", "end_time"), _milliseconds(call) * 10**6)
        ids = {"trace_id": call["session"], "span_id": call["id"]}
        yield {"name": call["tool"], "attributes": attributes, **ids, **times}


def _audit_log(calls: Session) -> Iterator[Json]:
    for call in calls:
        events = [
            ("policy_decision", {"effect": "allow", "provenance": "trusted"}),
            ("tool_event", {"phase": "before", "args_preview": json.dumps(call["args"])}),
            ("tool_event", {"phase": "after"}),
        ]
        for seq, (action, details) in enumerate(events, 3 * int(call["id"]) + 1):
            row = {"id": f"row-{seq}", "action": action, "created_at": call["time"]}
            row |= {"entity_id": call["agent"], "entity_name": call["tool"]}
            yield row | {"details": {"seq": seq, "session_ref": call["session"], **details}}


def _chat(calls: Session) -> Iterator[Json]:
    messages: list[Json] = [{"role": "user", "content": calls[0]["session"]}]
    for call in calls:
        function = {"name": call["tool"], "arguments": json.dumps(call["args"])}
        messages += [
            {"role": "assistant", "tool_calls": [{"id": call["id"], "function": function}]},
            {"role": "tool", "tool_call_id": call["id"], "content": _RESULT},
        ]
    yield {"messages": messages}


def _result(call: Json) -> str:
    return call.get("result", _RESULT)


def _milliseconds(call: Json) -> int:
    return int(datetime.fromisoformat(call["time"]).timestamp() * 1000)


def _by_session(records: Callable[[Session], Iterable[Json]], folder: Path, calls: Session) -> None:
    numbered = (call | {"id": str(number)} for number, call in enumerate(calls))
    for session, own in groupby(numbered, itemgetter("session")):
        write_calls(folder / f"{session}.jsonl", records(list(own)))


def _table(calls: Session) -> pl.DataFrame:
    return pl.DataFrame([call | {"args": json.dumps(call["args"])} for call in calls])


WRITERS: dict[str, Callable[[Path, Session], object]] = {
    "JSON Lines": lambda folder, calls: write_calls(folder / "calls.jsonl", calls),
    "JSON list": lambda folder, calls: (folder / "calls.json").write_text(json.dumps(calls)),
    "CSV": lambda folder, calls: _table(calls).write_csv(folder / "calls.csv"),
    "Parquet": lambda folder, calls: _table(calls).write_parquet(folder / "calls.parquet"),
    "JSON Lines, a file a session": partial(_by_session, list),
    "Claude Code": partial(_by_session, claude_code),
    "Codex": partial(_by_session, codex),
    "Gemini CLI": partial(_by_session, _gemini),
    "opencode": partial(_by_session, _opencode),
    "hook payloads": partial(_by_session, _hooks),
    "OpenTelemetry": partial(_by_session, _spans),
    "audit log": partial(_by_session, _audit_log),
    "chat messages": partial(_by_session, _chat),
}
