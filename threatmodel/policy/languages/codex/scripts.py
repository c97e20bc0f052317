"""How Codex reads a shell script: as plain commands or not at all, and for a forced `rm`."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from threatmodel.policy.languages.codex.prefixes import Words
from threatmodel.policy.languages.plain_lines import plain_steps, plain_words

if TYPE_CHECKING:
    from tree_sitter import Node

SHELLS = ("bash", "sh", "zsh")
MAX_WRAPPERS = 8
"""Codex asks about a command that is wrapped more deeply."""

_JOINING = frozenset(("program", "list", "pipeline"))
_JOINS = frozenset(("&&", "||", ";", "|"))
_EXPANDS = re.compile(r"^=|[{}*?\[\]\\~^#$`]")
_MAY_REMOVE = re.compile(rf"(?<![\w.-])(?:rm|sudo|env|trap|{'|'.join(SHELLS)})(?![\w.-])")
_ESCAPES = re.compile(r'\\[$`"\\\n]')
# Outside quotes, each of these is sure to prevent the split. That saves most of the parsing.
_NEVER_PLAIN = re.compile(r"""(?:[^'"\\<>(){}*?$`~[]++|'[^']*+'|"[^"\\]*+")*+[<>(){}*?$`~[]""")


def script_of(words: Words) -> str | None:
    has_script = len(words) == 3 and words[1] in ("-c", "-lc")
    return words[2] if has_script and words[0].rpartition("/")[2] in SHELLS else None


@lru_cache(maxsize=1024)
def plain_commands(script: str) -> tuple[Words, ...]:
    """Empty unless it is all literal words, joined by `&&`, `||`, `;`, `|` or line ends."""
    if _NEVER_PLAIN.match(script):
        return ()
    if steps := plain_steps(script):
        return tuple([tuple(plain_words(command)[1]) for command, _, _ in steps])
    return parsed_commands(script)


def parsed_commands(script: str) -> tuple[Words, ...]:
    """`plain_commands` by the parser alone."""
    from threatmodel.policy.shell.bash_tree import parse_bash

    waiting = [parse_bash(script)]
    if waiting[0].has_error:
        return ()
    commands = []
    while waiting:
        node = waiting.pop()
        if node.type in _JOINING:
            waiting += reversed(node.children)
        elif node.type == "command":
            name, *rest = node.children
            if name.type != "command_name" or name.children[0].type != "word":
                return ()
            words = [_literal(each) for each in (name.children[0], *rest)]
            if None in words:
                return ()
            commands.append(tuple(word or "" for word in words))
        elif node.type not in _JOINS and node.type.strip():
            return ()
    return tuple(commands)


def forces_rm(words: Words, depth: int = 0) -> bool:
    """Codex looks behind sudo, env, trap and shells, and inside any script that parses."""
    if depth > MAX_WRAPPERS:
        return True
    program, rest = words[0].rpartition("/")[2] if words else "", words[1:]
    if program == "rm":
        options = rest[: rest.index("--")] if "--" in rest else rest
        return any(re.match(r"--force\Z|-(?!-).*f", each, re.DOTALL) for each in options)
    if program == "sudo":
        return forces_rm(rest, depth + 1)
    if program == "env":
        skipped = re.compile(r"(-i|--ignore-environment)\Z|[^-=][^=]*=")
        at = next((at for at, each in enumerate(rest) if not skipped.match(each)), len(rest))
        return forces_rm(rest[at + (rest[at : at + 1] == ("--",)) :], depth + 1)
    if program == "trap":
        action = rest[rest[:1] == ("--",) :][:1]
        return bool(action) and action[0][:1] != "-" and forces_rm(("sh", "-c", *action), depth + 1)
    script = script_of(words)
    if script is None or not _MAY_REMOVE.search(script.replace("'", "").replace('"', "")):
        return False
    return any(forces_rm(each, depth + 1) for each in _literal_commands(script))


def _literal_commands(script: str) -> list[Words]:
    """Every command, however deep, without the words that are not literal."""
    from threatmodel.policy.shell.bash_tree import parse_bash, walk

    root = parse_bash(script)
    commands = []
    for node in () if root.has_error else walk(root):
        name = node.child_by_field_name("name") if node.type == "command" else None
        if name and name.children and (program := _literal(name.children[0])) is not None:
            rest = map(_literal, node.children_by_field_name("argument"))
            commands.append((program, *(word for word in rest if word is not None)))
    return commands


def _literal(node: "Node") -> str | None:
    text = (node.text or b"").decode(errors="replace")
    match node.type:
        case "word" | "number":
            return None if node.named_child_count or _EXPANDS.search(text) else text
        case "raw_string":
            return text[1:-1]
        case "string":
            plain = all(each.type in ('"', "string_content") for each in node.children)
            return text[1:-1] if plain and not _ESCAPES.search(text[1:-1]) else None
        case "concatenation":
            pieces = [_literal(each) for each in node.children]
            return None if None in pieces else "".join(filter(None, pieces)) or None
    return None
