"""Tools that type into a program that is already running. No rule sees what that text does."""

from collections.abc import Mapping
from typing import Any

TYPED_TEXT = "chars"
"""The argument that holds the text."""
_CODEX, _CURSOR = "write_stdin", "WriteShellStdin"


def is_typing_tool(tool: str) -> bool:
    """A trace may put a namespace before the name."""
    return tool.endswith((_CODEX, _CURSOR))


def can_poll(tool: str) -> bool:
    """Whether a call with no text only asks what the program has printed.

    It is not known that Cursor's hooks are given the text, so there its absence proves nothing.
    """
    return tool.endswith(_CODEX)


def types_text(tool: str, arguments: Mapping[str, Any]) -> bool:
    return is_typing_tool(tool) and not (can_poll(tool) and arguments.get(TYPED_TEXT, "") == "")
