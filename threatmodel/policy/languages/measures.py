"""What a suggestion wants a harness's settings to say, before it is put in their language."""

import json
from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

from threatmodel.policy.documents import Policy

Kind = Literal[
    "sandbox",  # Commands run in the sandbox, with its ways out shut. Without one, they ask.
    "in_sandbox",  # Whether commands run unasked there (`allow`), or still meet the rules (`ask`).
    "no_bypass",  # No session can switch the prompts off.
    "hidden",  # Nothing reads this file, or what is in this folder if it ends in a slash.
    "hidden_variable",  # Commands do not get this environment variable.
    "protected",  # No tool changes the files that fit this glob.
    "watched",  # A change to the files that fit this glob asks.
    "read_only",  # No command changes this file or folder.
    "asked_command",
    "outside",  # This command runs outside the sandbox.
    "asked_tool",
    "denied_tool",
    "command",  # This command runs unasked, with any arguments.
    "any_command",  # So does any other line that stays in the sandbox, whatever its shape.
    "tool",
    "host",  # Commands reach this host unasked.
    "site",  # The web tool fetches from this host unasked.
    "writable",  # Commands can write in this folder.
    "readable",  # File tools read this folder unasked.
    "editable",  # File tools change this folder unasked. `.` is the project.
]


class Measure(NamedTuple):
    kind: Kind
    subject: str = ""


class Setting(NamedTuple):
    """A value in a harness's file."""

    keys: tuple[str, ...]
    value: Any
    is_item: bool = True
    """Whether it joins a list under those keys, and does not replace what is there."""

    rule: str | None = None
    """What decisions call it, if it is a rule."""

    def __str__(self) -> str:
        value = self.value["name"] if isinstance(self.value, dict) else self.value
        return f"{self.keys[-1]}: {value if isinstance(value, str) else json.dumps(value)}"


def shared_file(policies: Collection[Policy], layers: Sequence[str]) -> Policy:
    """Where new settings go: the project's file, which a whole team gets, if there is one."""
    return max(policies, key=lambda p: (p.layer == "project", layers.index(p.layer or "project")))
