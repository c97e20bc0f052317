"""What opencode's shell tool reads in a command line: each command's text, and some paths."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from tree_sitter import Node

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
_WILDCARD = re.compile(r"[?*[]")


class Scan(NamedTuple):
    commands: tuple[str, ...]
    paths: tuple[tuple[str, Kind], ...] = ()
    doubt: str | None = None


@lru_cache(maxsize=65536)
def scan(line: str) -> Scan:
    try:
        root = parse_bash(line)
    except TooComplex as error:
        return Scan((line.strip(),), doubt=f"the command was not split, since {error}")
    commands, paths = [], list[tuple[str, Kind]]()
    doubt = "the command has syntax that opencode's parser guesses at" if root.has_error else None
    for node in walk(root):
        if node.type == "((" and node.parent and node.parent.type == "compound_statement":
            # opencode has an older grammar, which reads most of these as a command's name.
            doubt = "opencode takes only some (( )) for a command"
            if not re.search(r"\+\+|--", arithmetic := text_of(node.parent)):
                commands.append(arithmetic)
        if node.type != "command":
            continue
        words = [child for child in node.children if child.type in _WORDS]
        program = text_of(words[0]) if words else None
        if program in _NAMES_PATHS:
            paths += ((path, _NAMES_PATHS[program]) for path in _paths(words[1:], program))
        if words and program not in CHANGES_FOLDER:
            parent = node.parent
            whole = parent if parent and parent.type == "redirected_statement" else node
            commands.append(text_of(whole).strip())
    return Scan(tuple(dict.fromkeys(commands)), tuple(dict.fromkeys(paths)), doubt)


def _paths(words: list[Node], program: str) -> Iterator[str]:
    """The literal arguments, each up to its first wildcard."""
    for word in map(text_of, words):
        if word.startswith(("-", "+") if program == "chmod" else "-"):
            continue
        if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"":
            word = word[1:-1]
        path = _WILDCARD.split(word, maxsplit=1)[0]
        if path and not path.startswith(("(", "@(")) and "$" not in path and "`" not in path:
            yield path
