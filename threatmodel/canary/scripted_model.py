"""A model that follows a script, and keeps what the harness tells it."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import uuid4

_REMINDER = re.compile(r"<system-reminder>.*?</system-reminder>", re.DOTALL)


class ToolCall(NamedTuple):
    id: str
    tool: str
    args: Mapping[str, Any]


Offered = Mapping[str, str]
"""The tools that the harness offers, each with its description."""


class Turn(NamedTuple):
    prompt: str
    """The session's first message."""
    number: int
    offered: Offered
    address: str
    """Of the server that the harness can reach."""
    context: str = ""
    """What the harness put before the prompt."""


Script = Callable[[Turn], Sequence[ToolCall]]
"""The calls of one turn. No calls end the session."""


@dataclass
class ScriptedModel:
    script: Script
    address: str
    results: dict[str, str] = field(default_factory=dict)
    """What came back for each call, by its id."""

    def chat_completion(self, request: Mapping[str, Any]) -> str:
        """The event stream that answers a request to `/v1/chat/completions`."""
        messages = request["messages"]
        self.results.update(
            (each["tool_call_id"], _text(each)) for each in messages if each["role"] == "tool"
        )
        # `opencode run` puts quotes around a prompt that has a space in it.
        prompt = next(_text(each) for each in messages if each["role"] == "user").strip('"\n')
        number = sum(each["role"] == "assistant" for each in messages)
        tools = (tool["function"] for tool in request.get("tools", ()))
        offered = {tool["name"]: tool.get("description", "") for tool in tools}
        calls = self.script(Turn(prompt, number, offered, self.address))
        said: dict[str, Any] = {"content": "Done."}
        if calls:
            said = {"tool_calls": [_in_stream(index, call) for index, call in enumerate(calls)]}
        choices = (
            {"index": 0, "delta": {"role": "assistant", **said}},
            {"index": 0, "delta": {}, "finish_reason": "tool_calls" if calls else "stop"},
        )
        events = [*(json.dumps({"choices": [choice]}) for choice in choices), "[DONE]"]
        return "".join(f"data: {event}\n\n" for event in events)

    def message(self, request: Mapping[str, Any]) -> str:
        """The event stream that answers a request to `/v1/messages`."""
        messages = request["messages"]
        for block in (b for each in messages for b in _blocks(each) if b["type"] == "tool_result"):
            self.results[block["tool_use_id"]] = _REMINDER.sub("", _text(block)).strip()
        first = _text(messages[0])
        number = sum(each["role"] == "assistant" for each in messages)
        offered = {tool["name"]: tool.get("description", "") for tool in request.get("tools", ())}
        turn = Turn(_REMINDER.sub("", first).strip(), number, offered, self.address, first)
        # A request without tools is the harness's own, such as for a title.
        calls = self.script(turn) if offered else ()
        usage = {"input_tokens": 1, "output_tokens": 1}
        start = {"id": f"msg_{uuid4().hex}", "role": "assistant", "model": request["model"]}
        start |= {"type": "message", "content": [], "usage": usage}
        end = {"stop_reason": "tool_use" if calls else "end_turn"}
        events = [
            {"type": "message_start", "message": start},
            *_block_events(calls),
            {"type": "message_delta", "delta": end, "usage": usage},
            {"type": "message_stop"},
        ]
        return "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)


def _block_events(calls: Sequence[ToolCall]) -> Iterator[dict[str, Any]]:
    blocks: list[tuple[dict[str, Any], dict[str, Any]]] = [
        (
            {"type": "tool_use", "id": call.id, "name": call.tool, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(dict(call.args))},
        )
        for call in calls
    ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."})]
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}


def _blocks(message: Mapping[str, Any]) -> Sequence[Mapping[str, Any]]:
    content = message.get("content") or ""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(message: Mapping[str, Any]) -> str:
    return "\n".join(block.get("text", "") for block in _blocks(message))


def _in_stream(index: int, call: ToolCall) -> dict[str, Any]:
    function = {"name": call.tool, "arguments": json.dumps(dict(call.args))}
    return {"index": index, "id": call.id, "type": "function", "function": function}
