"""What a harness starts by itself, such as a hook or an MCP server, that an agent may have written.

These run outside the sandbox, in the project's folder, with nobody asked.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from threatmodel.policy.commands.parts import Words, parts_of
from threatmodel.policy.commands.table import meaning_of, table

OUTLINE = "outlineOnly"
"""The key that marks a hook in a workspace's copy as an outline, which no export may carry."""
UNKNOWN = "unknown-program"
"""Stands for a program that the table of commands lacks. Its own name might be a secret."""

_PROJECT = re.compile(r"\$\{?\w*PROJECT\w*(:-\.)?\}?|\$\(git rev-parse --show-toplevel\)")
_VARIABLE = re.compile(r"\$(?!\{?HOME\b)|`")
_SHARES_FILES = re.compile(r"-[a-z]*v|--(volume|mount|env-file|privileged)|.*\$")
_SHELL = re.compile(r"(ba|z|da|k)?sh")
_INTERPRETER = re.compile(rf"{_SHELL.pattern}|source|\.|python[\d.]*|node(js)?|ruby|perl|php")
"""Unlike `bun` or `pytest`, these read none of the project's settings before their script."""
_PUBLISHED = re.compile(
    r"(?:(?P<launcher>npx|uvx) (?:(?:-y|--yes|-q|--quiet) )*)?(?P<name>(?:@[\w.-]+/)?\w[\w-]*)"
    r"(?P<version>(?:@|==)[\w.-]+)?(?P<arguments>(?: (?:[\w@%+=:,./~-]+|'[^\s']*'))*)"
)
"""A package or a program by its name, and arguments of one word each."""
_SCRIPT = re.compile(r"\.([cm]?[jt]s|py|sh|rb|json|ya?ml|toml)\b| (run|dev|--stdio [^-]|-- )")


class Started(NamedTuple):
    what: str
    """Such as `the Stop hook`."""
    line: str

    def __str__(self) -> str:
        runs = list(runs_of(self.line))
        programs = [e.program for e in runs if not e.script] or [str(e.script) for e in runs]
        return f"{self.what} ({next(map(_in_words, programs), 'nothing')})"


class Run(NamedTuple):
    """A program that runs files."""

    program: str
    script: str | None
    """The one file that it runs, or `folder/*`. None if it may run any of the project's."""


def is_settings(file: str) -> bool:
    """Such a file must be protected as a script is, but holds no commands of its own."""
    return file.endswith((".json", "/.npmrc"))


def _in_words(program: str) -> str:
    if program == UNKNOWN:
        return "a program that we do not know"
    return f"which obeys `{program}`" if is_settings(program) else f"`{program}`"


def line_of(command: object, arguments: Any = ()) -> str:
    listed = arguments if isinstance(arguments, list | tuple) else ()
    return " ".join((str(command), *(shlex.quote(str(each)) for each in listed)))


def runs_of(line: str, functions: Sequence[str] = ()) -> Iterator[Run]:
    """`functions` are those that the line defines, whose commands are part of it."""
    line = _PROJECT.sub(".", line)
    bare = re.split(r"[\s;&|()]+", re.sub("[\"']", "", line))
    paths = [each for each in bare if "/" in each and not each.startswith("@")]  # Not a package.
    parts = [each for each in parts_of(line) if each[0] not in functions]
    has_moved = any(each[0] in ("cd", "pushd") and each[1:] != (".",) for each in parts)
    published = _of_published_server(line)
    for program, script in _runs(parts, paths) if published is None else published:
        is_lost = has_moved and script and not script.startswith(("/", "~", "$"))
        yield Run(program or UNKNOWN, None) if is_lost else Run(program, script)


def _of_published_server(line: str) -> list[Run] | None:
    """Such a server is trusted as an installed program is. Its launcher may still be misled."""
    if not (found := _PUBLISHED.fullmatch(line)) or _SCRIPT.search(found["arguments"]):
        return None
    if not re.search("mcp|modelcontextprotocol", name := found["name"]):
        return None
    if not found["launcher"]:
        return None if "/" in name or found["version"] or meaning_of((name,)).name else []
    if found["launcher"] == "uvx":
        return [Run("", "~/.cache/uv/*")]
    # npx prefers the project's copy, puts its programs on PATH, and takes options from .npmrc.
    files = [".npmrc", "node_modules/.bin/*", f"node_modules/{name}/*"]
    # A bare name may also be one that the project gives to a program of its own.
    files += ["package.json"] * (not found["version"] and "/" not in name)
    return [Run("", f"./{each}") for each in files]


def _runs(parts: Sequence[Words], paths: Sequence[str]) -> Iterator[Run]:
    for words in parts:
        meaning = meaning_of(words)
        own = [p for p in paths if posixpath.basename(p) == words[0] and p not in words[1:]]
        for path in own if words[0] else ():
            yield from _with_script("", path)
        if settings := table().configured_by.get(" ".join(words[:2])):
            yield from (Run("", f"./{each}") for each in settings)
        elif not meaning.name or meaning.name.startswith("*."):
            yield from () if own and words[0] else (Run(UNKNOWN, None),)
        elif not meaning.does.isdisjoint(("runs_project", "runs_anything")):
            yield from _of_runner(words)


def _of_runner(words: Words) -> Iterator[Run]:
    program, first = words[0], "".join(words[1:2])
    if _SHELL.fullmatch(program) and re.fullmatch(r"-[a-z]*c", first):
        return  # Its commands are parts of the line.
    if words[:2] == ("docker", "run") and not any(map(_SHARES_FILES.match, words[2:])):
        return
    if _INTERPRETER.fullmatch(program) and re.fullmatch(r"[^-:\s][^:\s]*", first):
        yield from _with_script(program, first if "/" in first else f"./{first}")
    else:
        yield Run(program, None)


def _with_script(program: str, script: str) -> Iterator[Run]:
    if _VARIABLE.search(script):
        yield Run(program or UNKNOWN, None)
        return
    yield Run(program, script)
    if program.startswith("python") or script.endswith(".py"):
        yield beside(script)


def beside(script: str) -> Run:
    """Python looks for each import in its script's folder first."""
    folder = posixpath.dirname(script)
    return Run("python", None) if posixpath.normpath(folder) == "." else Run("", f"{folder}/*")
