"""What the engine keeps of a shell command: its programs, their arguments and its pipelines."""

from collections.abc import Sequence
from typing import NamedTuple

SimpleCommand = tuple[str, tuple[str, ...]]
"""A program's base name and its arguments."""

WRAPPERS = frozenset({
    "command", "doas", "env", "ionice", "nice", "nohup",
    "setsid", "stdbuf", "sudo", "time", "timeout", "xargs",
})  # fmt: skip


class ParsedCommand(NamedTuple):
    """A command as `command` rules see it. It has at least one simple command."""

    commands: tuple[SimpleCommand, ...]
    pipelines: tuple[tuple[str, ...], ...]


class TooComplex(Exception):
    """Parsing was given up, so what the engine would decide is unknown. The message says why."""


def simple_command(words: Sequence[str]) -> SimpleCommand | None:
    """Find the program among non-empty words, past any wrappers and assignments.

    A wrapper's options are not skipped, so the program of `timeout 5 make` is `5`.
    """
    for position, word in enumerate(words, 1):
        program = word.rpartition("/")[2]
        if program not in WRAPPERS and not ("=" in word and _assigns(word)):
            return program, tuple(words[position:])
    return None


def _assigns(word: str) -> bool:
    return not word.startswith("-") and "/" not in word.partition("=")[0]
