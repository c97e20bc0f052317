"""The calls in the messages that a model's span records."""

import re
from collections.abc import Iterator
from typing import Any

from threatmodel.traces.batches import Call
from threatmodel.traces.formats import message_blocks as blocks
from threatmodel.traces.formats import response_items as items
from threatmodel.traces.formats.conversation import Conversation
from threatmodel.traces.formats.langchain_messages import as_message
from threatmodel.traces.formats.otel_spans import Span
from threatmodel.traces.formats.recorded_json import decoded, is_cut
from threatmodel.traces.source import Source
from threatmodel.traces.texts import plain_text
from threatmodel.traces.values import name_of, object_in, objects

_DETAILS = "event:gen_ai.client.inference.operation.details"
_REPLIES = (
    *("gen_ai.output.messages", f"{_DETAILS}.gen_ai.output.messages", "llm.output_messages"),
    *("gen_ai.completion", "ai.response.toolCalls", "gcp.vertex.agent.llm_response"),
    "event:gen_ai.choice",
)
_SENT = (
    *("gen_ai.input.messages", f"{_DETAILS}.gen_ai.input.messages", "llm.input_messages"),
    *("gen_ai.prompt", "ai.prompt.messages", "gcp.vertex.agent.llm_request"),
)
# Any span may have these, so they hold messages only on a model's.
_OUTPUTS = ("output.value", "langfuse.observation.output", "mlflow.spanOutputs")
_INPUTS = ("input.value", "langfuse.observation.input", "mlflow.spanInputs")
_WRAPPERS = (
    *("messages", "message", "choices", "generations", "candidates", "contents", "content"),
    *("output", "input", "kwargs"),
)
# OpenInference repeats these words in its keys: `message.tool_calls.0.tool_call.id`.
_FILLERS = ("message", "tool_call")
_MENTION = re.compile(r"""\btool_calls['"]?(: ?|=)\[\s*[{A-Z]""")
_DEEPEST = 12


def has_reply(span: Span) -> bool:
    """Agents' spans may repeat the replies, so a span that names its kind is not asked."""
    is_plain = not span.named("gen_ai.operation.name", "openinference.span.kind")
    return is_plain and any(key.startswith(_REPLIES) for key in span.attributes)


def calls_in(span: Span, source: Source, line: int) -> tuple[list[Call], list[Call]]:
    """The calls in the messages that the model was sent, and those in its reply."""
    sent = _calls(span, (*_SENT, *_INPUTS), source, line)
    reply = _calls(span, (*_REPLIES, *_OUTPUTS), source, line)
    if not reply and _MENTION.search(str(span.get(*_REPLIES, *_OUTPUTS))):
        source.skip("has a model's reply with tool calls that cannot be read.", line)
    return [call for call in sent if call.id], reply


def prompts_in(span: Span, is_root: bool) -> list[str]:
    """The user's messages in a span's input. A whole run's input may be the bare prompt."""
    given = (span.get(key) or _unflattened(span, key) for key in (*_SENT, *_INPUTS))
    messages = [message for recorded in given for message in _messages(recorded)]
    if is_root and not messages:
        typed = [plain_text(span.get("user_prompt", "traceloop.entity.input", *_INPUTS))]
    else:
        typed = [blocks.typed_in(each) for each in messages if each.get("role") == "user"]
    return list(dict.fromkeys(filter(None, typed)))


def arguments_in_event(span: Span) -> tuple[dict[str, Any] | None, bool]:
    """A tool's span may record its own call as a message."""
    messages = _messages(span.get(*_SENT[:2]))
    parts = (part for message in messages for part in _listed(message.get("parts")))
    request = next(filter(None, map(blocks.call_in, parts)), None)
    return object_in(request and request.arguments)


def _calls(span: Span, keys: tuple[str, ...], source: Source, line: int) -> list[Call]:
    """From whichever of the attributes has most: libraries record the same messages twice."""
    found: list[Call] = []
    for key in keys:
        if (recorded := span.get(key)) is None and not (recorded := _unflattened(span, key)):
            continue
        if key == "ai.response.toolCalls":
            recorded = {"tool_calls": decoded(recorded)}
        conversation = Conversation("", source)
        for message in _messages(recorded):
            conversation.read(message, line)
        for call in conversation.calls:
            call.tool, call.prompt = name_of(call.tool), None
            call.args, call.args_cut = object_in(call.args)
            call.args_cut |= call is conversation.calls[-1] and is_cut(recorded)
        found = max(found, conversation.calls, key=_fullness)
    return found


def _fullness(calls: list[Call]) -> tuple[int, int]:
    return len(calls), sum(bool(c.id) + (c.args is not None) - c.args_cut for c in calls)


def _listed(recorded: Any) -> list[dict[str, Any]]:
    """A DataFrame read from Parquet has NumPy's arrays for lists."""
    return objects(recorded.tolist() if hasattr(recorded, "tolist") else recorded)


def _messages(recorded: Any, depth: int = 0) -> Iterator[dict[str, Any]]:
    recorded = decoded(recorded) if depth < 2 else recorded
    if depth > _DEEPEST:
        return
    if not isinstance(recorded, dict):
        for item in recorded if isinstance(recorded, list) else _listed(recorded):
            yield from _messages(item, depth + 1)
    elif any(str(key).startswith("message.") for key in recorded):
        yield from _messages(_tree(recorded), depth + 1)
    elif message := as_message(recorded):
        yield message
    elif "tool_calls" in recorded or "toolCalls" in recorded:
        calls = decoded(blocks.first_of(recorded, "tool_calls", "toolCalls"))
        entries = [_tree(objects([entry.get("tool_call"), entry])[0]) for entry in _listed(calls)]
        yield recorded | {
            "role": recorded.get("role") or "assistant",
            "tool_calls": objects(entries),
        }
    elif recorded.get("role") or blocks.is_item(recorded) or items.is_output(recorded):
        yield recorded
    elif "toolName" in recorded and "type" not in recorded:
        yield {"role": "assistant", "tool_calls": [recorded]}
    elif blocks.call_in(recorded):
        yield {"role": "assistant", "content": [recorded]}
    else:
        for key in filter(recorded.__contains__, _WRAPPERS):
            yield from _messages(recorded[key], depth + 1)


def _unflattened(span: Span, prefix: str) -> Any:
    start = f"{prefix}."
    flat = span.attributes.items()
    return _tree({key.removeprefix(start): value for key, value in flat if key.startswith(start)})


class _Branch(dict[str, Any]):
    """A part of a tree that was made from keys, and is not a recorded value."""


def _tree(flat: dict[str, Any]) -> Any:
    """Nested objects and lists, from keys such as `0.tool_calls.1.name`."""
    tree = _Branch()
    for key, value in flat.items():
        *path, last = str(key).split(".", _DEEPEST)
        branch = tree
        for word in path:
            if word not in _FILLERS and isinstance(branch.setdefault(word, _Branch()), _Branch):
                branch = branch[word]
        branch[last] = value
    return _with_lists(tree)


def _with_lists(branch: Any) -> Any:
    if not isinstance(branch, _Branch):
        return branch
    if branch and all(key.isdecimal() for key in branch):
        return [_with_lists(branch[key]) for key in sorted(branch, key=lambda n: (len(n), n))]
    return {key: _with_lists(value) for key, value in branch.items()}
