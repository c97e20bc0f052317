"""The fields of a Claude Code transcript that we read."""

from typing import Any, Literal

from msgspec import UNSET, UnsetType, field

from threatmodel.traces.shapes import ABSENT, Name, Shape, Unread


class Block(Shape, gc=False):
    type: Literal["text", "thinking", "tool_use", "tool_result"] | None = None
    text: Unread = ABSENT
    id: Name = None
    name: Name = None
    input: Any = None
    tool_use_id: Name = None
    is_error: Any = None
    content: Unread = Unread(b'""')


class Message(Shape, gc=False):
    id: Name = None
    content: str | list[Block] | None = None


class Outcome(Shape, gc=False, rename="camel"):
    """Of a call that started a sub-agent."""

    agent_id: Any = None
    total_tool_use_count: Any = None


class Attachment(Shape, gc=False):
    type: Any = None
    prompt: Unread = ABSENT


class Progress(Shape, gc=False, rename="camel"):
    type: Any = None
    agent_id: Any = None
    message: "Entry | None" = None


class Entry(Shape, gc=False, rename="camel"):
    """One record. `--output-format stream-json` prints the same, with some keys in snake case."""

    type: Name = None
    subtype: Any = None
    session_id: Name = None
    streamed_session: Name = field(default=None, name="session_id")
    streamed_caller: Any = field(default=UNSET, name="parent_tool_use_id")
    streamed_rulings: Any = field(default=None, name="tool_result_meta")
    uuid: Name = None
    parent_uuid: Name = None
    is_sidechain: Any = None
    agent_id: Any = None
    caller: Any = field(default=None, name="parentToolUseID")
    cwd: Name = None
    permission_mode: Name | UnsetType = UNSET
    timestamp: Any = None
    message: Message | None = None
    data: Progress | None = None
    attachment: Attachment | None = None
    tool_use_result: Outcome | str | list[Unread] | None = None
    permission_decision: Any = None
    tool_denial_kind: Any = None
    is_meta: Any = None
    is_compact_summary: Any = None


def blocks_of(message: Message) -> list[Block]:
    return message.content if isinstance(message.content, list) else []
