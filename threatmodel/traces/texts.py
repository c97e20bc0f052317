"""What users typed and tools returned. Readers keep it only when flows are asked for."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

# Harnesses put these in a user's message. They may repeat what a tool or a sub-agent returned.
_ADDED = re.compile(
    r"<(system[-_]reminder|task-notification|teammate-message|subagent_notification|skill"
    r"|(?:local-command|bash)-std(?:out|err)|user_shell_command|environment_context|INSTRUCTIONS"
    r"|user_instructions|attached_files|ide_selection|ide_opened_file)\b.*?(?:</\1>|\Z)"
    r"|--- Content from referenced files ---.*"
    r"|\AThis session is being continued from a previous conversation.*"
    r"|\AAnother language model started to solve this problem.*",
    re.DOTALL,
)
_MEDIA = ("image", "input_image", "image_url", "audio", "base64")


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each text and number in decoded JSON, with the key that it is under."""
    waiting = [(name, value)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict):
            if value.get("type") not in _MEDIA:
                waiting += reversed([(str(key), item) for key, item in value.items()])
        elif isinstance(value, list | tuple):
            waiting += [(name, item) for item in reversed(value)]
        elif value is not None and not isinstance(value, bool):
            yield name, str(value)


def plain_text(content: Any) -> str | None:
    """All the text in a result or a message of any shape. None if it was not recorded."""
    if content is None or isinstance(content, str):
        return content
    lines = (text if key in ("", "text") else f"{key}: {text}" for key, text in leaves(content))
    return "\n".join(lines)


class Prompts:
    """What each session's user has typed since its last call."""

    def __init__(self) -> None:
        self._typed: defaultdict[Hashable, list[str]] = defaultdict(list)

    def add(self, text: str | None, session: Hashable = None) -> None:
        if text:
            self._typed[session].append(_ADDED.sub("", text))

    def take(self, session: Hashable = None) -> str | None:
        typed = self._typed.pop(session, None)
        return "\n".join(typed) if typed else None
