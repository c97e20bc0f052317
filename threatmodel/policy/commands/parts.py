"""The simple commands that a line runs, past wrappers and inside `sh -c`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from tree_sitter import Node

from threatmodel.policy.commands.table import table, takes_value, wrappers
from threatmodel.policy.shell.bash_tree import parse_bash, text_of, walk
from threatmodel.policy.shell.programs import TooComplex

Words = tuple[str, ...]
"""A program's base name, and its arguments without their quotes."""

_SHELLS = ("sh", "bash", "zsh", "dash", "ksh")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")
# What stands between a wrapper and its program: an option, a duration, `A=b` or `node@22`.
_BEFORE_PROGRAM = re.compile(r"-.*|[\d.]+[smhd]?|\w+=.*|\w+@[\d.]+", re.DOTALL)
_QUOTED = r"""'([^']*)'|"([^"\\]*+(?:\\.[^"\\]*+)*+)"|\\(.)"""
_ALL_CLOSED = re.compile(rf"""(?:[^'"\\]++|{_QUOTED})*+""", re.DOTALL)
_QUOTED_OR_SPACE = re.compile(rf"{_QUOTED}|[ \t\r\n]+", re.DOTALL)
_ESCAPED = re.compile(r'\\(["\\])')
_DEEPEST = 8
_LONGEST_VALUE = 500


class Line(NamedTuple):
    parts: list[Words]
    commands: list[list[str]]
    """The words of its own simple commands, as they were typed."""
    written: list[str]
    """Where its output is sent, as that was typed."""


def parts_of(line: str) -> list[Words]:
    return read_line(line).parts


def read_line(text: str, depth: int = 0) -> Line:
    """A line past the parser's limits is one part, whose program no table knows."""
    try:
        root = parse_bash(text) if depth < _DEEPEST else None
    except TooComplex:
        root = None
    if root is None:
        return Line([("", *text.split())], [], [])
    line = Line([], [], [])
    variables: dict[str, str] = {}
    for node in walk(root):
        if (kind := node.type) == "command":
            given = (node.child_by_field_name("name"), *node.children_by_field_name("argument"))
            line.commands.append(typed := [text_of(each) for each in given if each])
            for words in unwrapped([_word(each, variables) for each in typed]):
                line.parts.append(words)
                for script in _scripts(words, node):
                    line.parts.extend(read_line(script, depth + 1).parts)
        elif kind == "variable_assignment":
            name, _, value = _word(text_of(node), variables).partition("=")
            variables[name] = value[:_LONGEST_VALUE]
        elif kind == "file_redirect" and ">" in text_of(node):
            line.written.append(text_of(node.children[-1]))
    return line


def _word(text: str, variables: dict[str, str]) -> str:
    if variables and "'" not in text:
        text = _VARIABLE.sub(lambda found: variables.get(found[1] or found[2], found[0]), text)
    if "\\" in text or "'" in text:
        # `shlex` would read it a character at a time, and a word may be a whole commit message.
        return _QUOTED_OR_SPACE.sub(_unquoted, text) if _ALL_CLOSED.fullmatch(text) else text
    return text.replace('"', "")


def _unquoted(found: re.Match[str]) -> str:
    single, double, escaped = found.groups()
    if found.lastindex is None:
        return " " if found.start() and found.end() < len(found.string) else ""
    return _ESCAPED.sub(r"\1", double) if double else single or escaped or ""


def unwrapped(words: Sequence[str]) -> Iterator[Words]:
    """Each launcher in a simple command, and then the command that they run."""
    for _ in range(_DEEPEST):
        if not words:
            return
        own = (words[0].rpartition("/")[2], *words[1:])
        words = _wrapped_by(own)
        if not words or own[0] not in _only_wrappers():
            yield own
    if words:
        yield ("", *words)


@cache
def _only_wrappers() -> Sequence[str]:
    return [each.split()[0] for each in table().wrappers.split(",")]


def _wrapped_by(words: Words) -> Words:
    if words[0] == "find":
        return next((words[at + 1 :] for at, w in enumerate(words) if w.startswith("-exec")), ())
    if words[0].startswith("python") and words[1:3] == ("-m", "pip"):
        return words[2:]
    if words[:2] == ("command", "-v"):
        return ()
    for start in _wrapper_starts().get(words[0], ()):
        if words[: len(start)] == start:
            at = len(start)
            while at < len(words) and _BEFORE_PROGRAM.fullmatch(words[at]):
                at += 1 + (words[at].startswith("-") and takes_value(words[0], words[at]))
            return words[at:]
    return ()


@cache
def _wrapper_starts() -> Mapping[str, list[Words]]:
    """The words that each wrapper begins with, by its program."""
    starts = defaultdict(list)
    for words in map(str.split, wrappers()):
        starts[words[0]].append(tuple(w for w in words if not _BEFORE_PROGRAM.fullmatch(w)))
    return starts


def _scripts(words: Words, command: Node) -> list[str]:
    """The text that this part gives to a shell."""
    if words[0] == "eval":
        return [" ".join(words[1:])]
    if words[0] not in _SHELLS:
        return []
    for at, word in enumerate(words):
        if re.fullmatch(r"-[a-z]*c[a-z]*", word):
            return list(words[at + 1 : at + 2])
    # The grammar hangs a heredoc on the whole of `a && sh`, and not on its last command.
    while command.parent and command.parent.type in ("list", "pipeline"):
        command = command.parent
    redirects = command.parent.children_by_field_name("redirect") if command.parent else ()
    return [text_of(n) for each in redirects for n in each.children if n.type == "heredoc_body"]
