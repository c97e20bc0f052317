"""A model that follows a script, and keeps what the harness tells it."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple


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


Script = Callable[[Turn], Sequence[ToolCall]]
"""The calls of one turn. No calls end the session."""


@dataclass
class ScriptedModel:
    script: Script
    address: str
    results: dict[str, str] = field(default_factory=dict)
    """What came back for each call, by its id."""

    def reply(self, request: Mapping[str, Any]) -> str:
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


def _text(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)


def _in_stream(index: int, call: ToolCall) -> dict[str, Any]:
    function = {"name": call.tool, "arguments": json.dumps(dict(call.args))}
    return {"index": index, "id": call.id, "type": "function", "function": function}
