"""What opencode's shell tool reads in a command line: each command's text, and some paths."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import filterfalse
from typing import Literal

from msgspec import Struct

from threatmodel.policy.languages.plain_lines import plain_steps, plain_words
from threatmodel.policy.shell.bash_tree import parse_bash, text_of, walk
from threatmodel.policy.shell.programs import TooComplex

Kind = Literal["file", "folder", "either"]

CHANGES_FOLDER = ("cd", "chdir", "popd", "pushd", "push-location", "set-location")
"""These are put to no `bash` rule."""
_POWERSHELL = (
    *(f"{verb}-content" for verb in ("get", "set", "add")),
    *(f"{verb}-item" for verb in ("copy", "move", "remove", "new", "rename")),
)
_NAMES_PATHS: dict[str, Kind] = {
    **dict.fromkeys(CHANGES_FOLDER, "folder"),
    **dict.fromkeys(("cat", "touch"), "file"),
    **dict.fromkeys(("rm", "cp", "mv", "mkdir", "chmod", "chown", *_POWERSHELL), "either"),
}
_WORDS = frozenset(("command_name", "word", "string", "raw_string", "concatenation"))
_NUMBER = re.compile(r"-?(0x)?[0-9]+")
_WILDCARD = re.compile(r"[?*[]")


class Scan(Struct, frozen=True):
    commands: tuple[str, ...]
    paths: tuple[tuple[str, Kind], ...] = ()
    doubt: str | None = None


@lru_cache(maxsize=1024)
def scan(line: str) -> Scan:
    if not (steps := plain_steps(line)):
        return parsed_scan(line)
    commands, paths, before = [], list[tuple[str, Kind]](), ";"
    for command, redirect, operator in steps:
        program = command.partition(" ")[0]
        if program in _NAMES_PATHS:
            # The grammar makes a number no word.
            paths += _paths(program, filterfalse(_NUMBER.fullmatch, plain_words(command)[0][1:]))
        if program not in CHANGES_FOLDER:
            # After `&&`, `||` or `|`, the grammar gives a redirect to all that went before.
            commands.append(command + redirect if before == ";" else command)
        before = operator
    return Scan(tuple(dict.fromkeys(commands)), tuple(dict.fromkeys(paths)))


def parsed_scan(line: str) -> Scan:
    """`scan` by the parser alone."""
    try:
        root = parse_bash(line)
    except TooComplex as error:
        return Scan((line.strip(),), doubt=f"the command was not split, since {error}")
    commands, paths = [], list[tuple[str, Kind]]()
    doubt = "the command has syntax that opencode's parser guesses at" if root.has_error else None
    for node in walk(root):
        if (kind := node.type) == "((" and node.parent and node.parent.type == "compound_statement":
            # opencode has an older grammar, which reads most of these as a command's name.
            doubt = "opencode takes only some (( )) for a command"
            if not re.search(r"\+\+|--", arithmetic := text_of(node.parent)):
                commands.append(arithmetic)
        if kind != "command":
            continue
        words = [child for child in node.children if child.type in _WORDS]
        program = text_of(words[0]) if words else None
        if program in _NAMES_PATHS:
            paths += _paths(program, map(text_of, words[1:]))
        if words and program not in CHANGES_FOLDER:
            parent = node.parent
            whole = parent if parent and parent.type == "redirected_statement" else node
            commands.append(text_of(whole).strip())
    return Scan(tuple(dict.fromkeys(commands)), tuple(dict.fromkeys(paths)), doubt)


def _paths(program: str, words: Iterable[str]) -> Iterator[tuple[str, Kind]]:
    """The literal arguments, each up to its first wildcard."""
    for word in words:
        if word.startswith(("-", "+") if program == "chmod" else "-"):
            continue
        if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"":
            word = word[1:-1]
        path = _WILDCARD.split(word, maxsplit=1)[0]
        if path and not path.startswith(("(", "@(")) and "$" not in path and "`" not in path:
            yield path, _NAMES_PATHS[program]
