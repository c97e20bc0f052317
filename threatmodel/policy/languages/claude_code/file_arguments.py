"""The files that Claude Code sees a command read and write. It knows only some programs."""

import re
from collections.abc import Iterator

from msgspec import Struct

from threatmodel.policy.languages.claude_code.known import known
from threatmodel.policy.languages.claude_code.script import Word
from threatmodel.policy.languages.claude_code.wrappers import Words

_SEARCH = (
    "-A -B -C -m -g -t -T -d --glob --type --type-not --max-count --max-depth --context"
    " --after-context --before-context --include --exclude --exclude-dir"
)
# The options that take a value which is no file.
_VALUED = {
    **dict.fromkeys(("grep", "egrep", "fgrep", "rg"), _SEARCH),
    **dict.fromkeys(("awk", "gawk"), "-F -v"),
    **dict.fromkeys(("head", "tail"), "-n -c"),
    "cut": "-d -f -c -b",
    "sort": "-t -k",
    "paste": "-d",
    "column": "-s -c",
    "stat": "-c -f --format",
    "mkdir": "-m",
}
_OPTIONS = {program: frozenset(options.split()) for program, options in _VALUED.items()}
_SCRIPT_FIRST = ("grep", "egrep", "fgrep", "rg", "sed", "awk", "gawk", "jq")
_IN_PLACE = re.compile(r"-[a-zA-Z]*i|--in-place")
_RECURSES = re.compile(r"-[a-zA-Z]*[rR]")
_HERE = Word(".", ".")


class Files(Struct, frozen=True):
    read: Words = ()
    written: Words = ()


NO_FILES = Files()


def files_of(words: Words) -> Files:
    program, arguments = words[0].value, words[1:]
    if program == "git":
        return Files(_git_files(arguments))
    if program == "find":
        return Files(_find_files(arguments))
    if program not in known("reading_programs") and program not in known("writing_programs"):
        return NO_FILES
    files = _operands(program, arguments)
    if program in ("cp", "mv"):
        written = files if program == "mv" else files[-1:]
        return Files(files[:-1], [*written, *_inside_target(files)])
    if program in known("writing_programs"):
        return Files((), [each for each in files if each.value != "/dev/null"])
    if program == "sed" and any(_IN_PLACE.match(word.value) for word in arguments):
        return Files(files, files)
    if files or program in ("ls", "rg"):
        return Files(files or [_HERE])
    return Files([_HERE] * ("grep" in program and any(_RECURSES.match(w.value) for w in arguments)))


def _operands(program: str, arguments: Words) -> list[Word]:
    needs_script = program in _SCRIPT_FIRST
    valued = _OPTIONS.get(program, ())
    found: list[Word] = []
    rest = iter(arguments)
    for word in rest:
        if (value := word.value)[:1] != "-" and value != "<<<":
            if value or program != "sed":
                found.append(word)
        elif value == "--":
            found += rest
        elif value == "<<<" or value in valued:
            next(rest, None)
        elif program == "jq" and value in ("--arg", "--argjson"):
            next(rest, None), next(rest, None)
        elif program in _SCRIPT_FIRST and program != "jq" and value in ("-e", "-f"):
            needs_script = False
            if (script := next(rest, None)) and value == "-f":
                found.append(script)
    return found[needs_script:]


def _inside_target(files: Words) -> Iterator[Word]:
    """The last file may be a folder, in which each of the others keeps its name."""
    for each in files[:-1]:
        if (name := each.value.rstrip("/").rpartition("/")[2]) not in ("", ".", ".."):
            yield Word(f"{files[-1].typed}/{name}", f"{files[-1].value}/{name}", each.has_glob)


def _git_files(arguments: Words) -> Words:
    command = arguments[0].value if arguments else None
    if command == "grep":
        return _operands("grep", arguments[1:])
    return _operands("diff", arguments[1:]) if command == "diff" else ()


def _find_files(arguments: Words) -> Words:
    values = [word.value for word in arguments]
    tests = (at for at, each in enumerate(values) if re.match(r"-(?![HLP]$)|[(!]", each))
    starts = [word for word in arguments[: next(tests, None)] if not word.value.startswith("-")]
    compared = (
        word for before, word in zip(values, arguments[1:], strict=False) if before == "-newer"
    )
    return [*(starts or [_HERE]), *compared]
