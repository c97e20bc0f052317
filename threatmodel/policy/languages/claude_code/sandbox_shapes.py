"""The shapes of line that Claude Code's sandbox approves, and those that it lets out.

Found by running it. It has two tests: one for a line whose every word it can work out, and a
narrower one for the rest. A line that fails is left to the ordinary rules. Until a session's first
command has run, it does not know the shell's variables, and fails every line that sets one.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import Literal

from tree_sitter import Node

from threatmodel.policy.languages.claude_code.commands import Command, command_of
from threatmodel.policy.languages.claude_code.known import known
from threatmodel.policy.languages.claude_code.script import UNKNOWN, Script, Simple, read_script
from threatmodel.policy.languages.claude_code.wrappers import (
    Words,
    inside_wrapper,
    typed,
    without_assignments,
)
from threatmodel.policy.shell.bash_tree import parse_bash, text_of, walk
from threatmodel.policy.shell.programs import TooComplex

_CHAINS = {"program", "list", "pipeline", "redirected_statement", "negated_command"}
_EXPANDS = {"simple_expansion", "expansion", "command_substitution", "process_substitution"}
_OPAQUE = {
    *("process_substitution", "ansi_c_string", "brace_expression", "compound_statement"),
    *("c_style_for_statement", "case_statement", "function_definition"),
}
_VARIABLE = re.compile(r"\$\{?(\w+|\W)\}?")
_BRACES = re.compile(r"\{[^{}\s,]*+,[^{}\s]*+\}")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*+\"""", re.DOTALL)
_QUOTE_IN_BRACES = re.compile(r"""\{[^{}'"]*+['"]""")
_ESCAPED_SPACE = re.compile(r"(?<!\\)(?:\\\\)*+\\[ \t]|(?:^|[^ \t\n\\])\\\n")
_MESSAGE = re.compile(r"""\$\(cat <<-? ?(['"])(\w+)\1\n.*\n[ \t]*+\2\s*+\)""", re.DOTALL)
_LITERAL = re.compile(r"""\w+=["']?[\w./:@+,=-]*["']?""")
_HIJACKS = re.compile(r"(HOME|PATH|IFS|ENV|BASH_ENV|LD_\w+|DYLD_\w+)=")
_DANGEROUS_FILE = re.compile(r"[<>]\s*/dev/(tcp|udp)/|/proc/[^/\s]+/environ")
_KEPT_IN = re.compile(r"`|\$\(")
_GIT_RUNS = re.compile(r"git .*( --(upload|receive|exec)|::)", re.DOTALL)


Approval = Literal["worked out", "by its programs", "side by side"]


@lru_cache(maxsize=4096)
def approval(line: str, folder: str) -> Approval | None:
    """The test by which the sandbox spares this line a prompt, when it is run in `folder`."""
    try:
        script = read_script(line)
        root = parse_bash(line) if script.obstacle or "<<" in line else None
    except TooComplex:
        return None
    targets = [each for simple in script.commands for each in simple.redirects]
    if script.has_error or _fools_the_parser(line) or _DANGEROUS_FILE.search(line):
        return None
    commands = [command_of(tuple(each.words)) for each in script.commands]
    moves = any(_moves(each, folder) for each in commands)
    if root and not _is_worked_out(root):
        loses_track = moves and any(r.writes and r.target.value[:1] != "/" for r in targets)
        passes = not loses_track and all(map(_is_plain_step, _steps(root)))
        return "by its programs" if passes else None
    programs = {each.program for each in commands}
    fails = (
        any(each.runs_commands for each in commands)
        or programs & known("sandbox_never_approves")
        or (moves and programs & {"rm", "rmdir"})
        or any(each.program == "find" and _has_unknown(each.words) for each in commands)
        or any(each.substituted and _may_set_a_variable(each) for each in script.commands)
    )
    if fails:
        return None
    sides = _between_pipes(script) if "=" in line else ()
    if not (failing := [side for side in sides if any(map(_may_set_a_variable, side))]):
        return "worked out"
    passes = not script.obstacle and all(_reads_the_project(e) for side in failing for e in side)
    return "side by side" if passes else None


@lru_cache(maxsize=4096)
def commands_to_exclude(line: str, folder: str) -> tuple[str, ...]:
    """The line leaves the sandbox if all of these are excluded. Empty if it never does."""
    if _KEPT_IN.search(line):
        return ()
    line = line.removeprefix(f"cd {folder} &&")
    try:
        script = read_script(line)
        is_simple = script.plain and ">" not in line and "<" not in line
        if script.has_error or script.obstacle == "braces":
            return ()
        if not is_simple and not all(map(_may_leave, _steps(parse_bash(line)))):
            return ()
    except TooComplex:
        return ()
    texts = tuple(typed(_started(each.words)) for each in script.commands)
    return () if any(map(_GIT_RUNS.match, texts)) else texts


def _may_leave(step: Node) -> bool:
    if step.type == "variable_assignment":
        return _is_safe(text_of(step)) and _is_plain_step(step)
    if step.type == "file_redirect":
        return bool(re.fullmatch(r"\d?>&\d", text_of(step)))
    inner = (each.type for each in walk(step))
    return step.type == "command" and not any(
        kind.endswith(("_redirect", "_substitution", "ansi_c_string")) for kind in inner
    )


def _started(words: Words) -> Words:
    """Without the variables and wrappers that an exclusion looks past."""
    while (words := without_assignments(words, only_safe=True)) and (
        words[0].value in known("exclusion_wrappers") and (inner := inside_wrapper(words))
    ):
        words = inner
    return words


def _moves(command: Command, folder: str) -> bool:
    return command.program == "cd" and [word.value for word in command.words[1:]] != [folder]


def _between_pipes(script: Script) -> Iterator[list[Simple]]:
    """In a line that fails as a whole, each side of a pipe gets a verdict of its own."""
    for is_pipe, pieces in groupby(script.joined, lambda each: each == "|"):
        if not is_pipe:
            yield [each for each in pieces if isinstance(each, Simple)]


def _reads_the_project(simple: Simple) -> bool:
    command = command_of(tuple(simple.words))
    is_outside = any(word.value.startswith(("/", "~", "..")) for word in command.files.read)
    return command.only_reads and not (is_outside or _has_unknown(simple.words) or simple.redirects)


def _has_unknown(words: Words) -> bool:
    return any(UNKNOWN in word.value for word in words)


def _may_set_a_variable(simple: Simple) -> bool:
    """Claude Code takes a word with `=` for an assignment, unless it is an option or a script."""
    takes_scripts = command_of(tuple(simple.words)).program in known("script_interpreters")
    return any(
        "=" in text
        and text[0] != "-"
        and not _is_safe(text)
        and not (takes_scripts and len(text.partition("=")[0].split()) > 1)
        for text in (word.value for word in simple.words)
    )


def _is_safe(assignment: str) -> bool:
    name = assignment.partition("=")[0]
    return name in known("variables") or name in known("locale_variables")


def _fools_the_parser(line: str) -> bool:
    if "\\" in line and _ESCAPED_SPACE.search(line):
        return True
    if "{" not in line:
        return False
    return bool(_QUOTE_IN_BRACES.search(_QUOTED.sub(lambda m: m[0].replace("{", " "), line)))


def _steps(node: Node) -> Iterator[Node]:
    """What a line chains together, redirects included."""
    for child in node.named_children:
        if child.type in _CHAINS:
            yield from _steps(child)
        elif child.type != "comment":
            yield child


def _is_worked_out(root: Node) -> bool:
    """Whether Claude Code can tell every word of every command before the line runs."""
    values: dict[str, str] = dict.fromkeys(known("shell_variables"), UNKNOWN) | {"HOME": ""}
    """All that matters of each: that it is unknown, or that it has a space."""
    waiting = [(child, root) for child in reversed(root.named_children)]
    while waiting:
        node, parent = waiting.pop()
        kind, text = node.type, text_of(node)
        if kind == "command_substitution" and _MESSAGE.fullmatch(text.strip()):
            continue
        if kind == "variable_assignment" and parent.type != "command":
            name, _, value = text.partition("=")
            if name in known("shell_variables") or _HIJACKS.match(text):
                return False
            value = _VARIABLE.sub(lambda found: values.get(found[1], UNKNOWN), value)
            values[name] = UNKNOWN if UNKNOWN in value or "`" in value else " " * (" " in value)
        elif kind == "for_statement":
            if (name := text_of(node.named_children[0])) in known("shell_variables"):
                return False
            values.pop(name, None)
        elif kind == "command" and "read" in (words := text.split())[:2]:
            values.update(dict.fromkeys(words[words.index("read") + 1 :], UNKNOWN))
        elif kind in ("simple_expansion", "expansion"):
            found = _VARIABLE.fullmatch(text.strip())
            if not found or found[1] not in values or not _may_stand(values[found[1]], parent):
                return False
        elif _is_opaque(node, parent):
            return False
        waiting += ((child, node) for child in reversed(node.named_children))
    return True


def _may_stand(value: str, parent: Node) -> bool:
    """Whether a variable with this value stays one word of a known kind."""
    if parent.type == "variable_assignment" or _has_text(parent):
        return True
    return UNKNOWN not in value and (parent.type == "string" or " " not in value)


def _has_text(node: Node) -> bool:
    """Amid quoted text, an unknown value cannot turn into an option or a path of its own."""
    return node.type == "string" and any(each.type == "string_content" for each in node.children)


def _is_opaque(node: Node, parent: Node) -> bool:
    match node.type:
        case "command_substitution":
            return not _has_text(parent) and parent.type not in (
                "variable_assignment",
                "for_statement",
            )
        case "concatenation":
            return bool(_BRACES.search(_QUOTED.sub("", text_of(node))))
        case "arithmetic_expansion":
            return bool(re.search(r"[A-Za-z_]", text_of(node)))
        case "heredoc_redirect":
            return not _is_plain_heredoc(node, parent)
    return node.type in _OPAQUE


def _is_plain_heredoc(node: Node, statement: Node) -> bool:
    """It has no expansion, and only a pipe after its marker."""
    kinds = {child.type for child in node.named_children}
    if kinds - {"heredoc_start", "heredoc_body", "heredoc_end", "pipeline"}:
        return False
    body, *redirects = statement.named_children
    if body.type != "command" and len(redirects) > 1:
        return False
    return not any(each.type in _EXPANDS for each in walk(node))


def _is_plain_step(node: Node) -> bool:
    """The narrower test: a known program, which cannot change what the rest of the line means."""
    if node.type == "variable_assignment":
        return bool(_LITERAL.fullmatch(text_of(node))) and not _HIJACKS.match(text_of(node))
    if node.type != "command":
        return node.type in ("file_redirect", "herestring_redirect")
    assignments = (child for child in node.children if child.type == "variable_assignment")
    if not all(map(_is_plain_step, assignments)):
        return False
    if any(each.type == "heredoc_redirect" for each in walk(node)) and not _MESSAGE.search(
        text_of(node)
    ):
        return False
    simples = read_script(text_of(node)).commands
    command = command_of(tuple(simples[0].words if simples else ()))
    program = command.program
    if command.runs_commands or not program or UNKNOWN in program or "$" in program:
        return False
    if program == "find":
        return not any(each.type in _EXPANDS for each in walk(node))
    first = without_assignments(simples[0].words)[0].value
    refused = known("sandbox_never_approves") | known("sandbox_approves_if_worked_out")
    return program not in refused and first not in refused
