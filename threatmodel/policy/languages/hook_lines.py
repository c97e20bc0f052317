"""What a hook's command line runs that an agent may have written."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from threatmodel.policy.commands.parts import parts_of
from threatmodel.policy.commands.table import meaning_of

OUTLINE = "outlineOnly"
"""The key that marks a hook in a workspace's copy as an outline, which no export may carry."""

_PROJECT = re.compile(r"\$\{?\w*PROJECT\w*\}?|\$\(git rev-parse --show-toplevel\)")


class Run(NamedTuple):
    """A program that runs files."""

    program: str
    script: str | None
    """The one file that it runs. None if it may run any of the project's."""


def runs_of(line: str) -> Iterator[Run]:
    line = _PROJECT.sub(".", line)
    paths = [each for each in re.split(r"[\s;&|()]+", re.sub("[\"']", "", line)) if "/" in each]
    by_name = {posixpath.basename(path): path for path in paths}
    for words in parts_of(line):
        program, meaning = by_name.get(words[0]), meaning_of(words)
        if program:
            yield Run("", program)
        if not words[0] or (meaning.name.startswith("*.") and not program):
            yield Run("sh", None)
        elif meaning.name and "runs_project" in meaning.does and not meaning.name.startswith("*."):
            yield Run(words[0], next((w for w in words[1:2] if "/" in w and ":" not in w), None))


def outline(line: str) -> str:
    """A line that runs the same files, without the arguments, which may hold a credential."""
    return "; ".join(" ".join(filter(None, each)) for each in runs_of(line)) or "true"
