"""The commands that Claude Code runs without a rule, because they only read."""

import re
from functools import cache
from operator import attrgetter

from threatmodel.policy.languages.claude_code.known import known, readers
from threatmodel.policy.languages.claude_code.wrappers import Words

_PRINTS_LINES = re.compile(r"\s*+(\d++(,\d++)?)?p(\s*+;\s*+(\d++(,\d++)?)?p)*\s*+")
_SUBSTITUTES = re.compile(r"s/(?:[^/\\;{}\n]|\\.)*/(?:[^/\\;{}\n]|\\.)*/[gpiImM]*\d?[gpiImM]*")
_MAY_EXPAND = re.compile(r"[$\n]|\{[^{}]*(,|\.\.)")
_HAS_GLOB = attrgetter("has_glob")
_LISTS = {"-l", "--list", "--contains", "--no-contains", "--merged", "--no-merged", "--points-at"}


def is_read_only(words: Words) -> bool:
    values = [word.value for word in words]
    if values[0] == "timeout" and len(values) > 2 and re.fullmatch(r"[\d.]+[smhd]?", values[1]):
        words, values = words[2:], values[2:]
    if values[0] in ("command", "builtin") and values[1:]:
        words, values = words[1:], values[1:]
    program, *arguments = values
    if program not in known("read_only_with_globs") and any(map(_HAS_GLOB, words)):
        return False
    if " ".join(values) in known("read_only_lines") or program == "echo":
        return True
    if program == "find":
        return known("find_actions").isdisjoint(arguments)
    if program in known("read_only_with_any_options"):
        return True
    if program == "printf":
        return not "".join(arguments[:1]).startswith("-")
    if "$" in "".join(arguments) if program == "jq" else any(map(_MAY_EXPAND.search, arguments)):
        return False
    if program == "sed":
        return sed_is_simple(arguments, edits=False)
    if program == "xargs":
        return _xargs_reads(arguments)
    return _has_safe_options(values)


def sed_is_simple(arguments: list[str], edits: bool) -> bool:
    """Whether it prints lines by number or makes one substitution, in a file only if `edits`."""
    options = {each for each in arguments if each.startswith("-")}
    script, *files = [each for each in arguments if each not in options] or [""]
    if "-n" in options and options <= {"-n", "-E", "-r", "-z"}:
        return bool(_PRINTS_LINES.fullmatch(script))
    allowed = {"-E", "-r", "-i", "--in-place"} if edits else {"-E", "-r"}
    return options <= allowed and (edits or not files) and bool(_SUBSTITUTES.fullmatch(script))


def _xargs_reads(arguments: list[str]) -> bool:
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        if arguments[at] not in ("-0", "-r", "-t", "-x", "-n", "-P", "-L", "-s", "-d"):
            return False
        at += 1 if arguments[at] in ("-0", "-r", "-t", "-x") else 2
    return at >= len(arguments) or arguments[at] in known("read_only_after_xargs")


def _has_safe_options(values: list[str]) -> bool:
    values = ["grep" if values[0] in ("egrep", "fgrep") else values[0], *values[1:]]
    for length in (3, 2, 1):
        if (name := " ".join(values[:length])) in readers():
            break
    else:
        return False
    arguments = values[length:]
    operands = _operands(name, arguments)
    if operands is None:
        return False
    if name in ("git branch", "git tag") and not _LISTS.isdisjoint(arguments):
        return True
    return bool(_options(name)[2].fullmatch(" ".join(("", *operands))))


def _operands(name: str, arguments: list[str]) -> list[str] | None:
    """The arguments that are not options. None if some option is not a safe one."""
    switches, valued, _ = _options(name)
    operands: list[str] = []
    rest = iter(arguments)
    for each in rest:
        if each == "--":
            operands += rest
        elif each == "-" or not each.startswith("-"):
            operands.append(each)
        elif each in valued:
            if next(rest, None) is None:
                return None
        elif not (
            (option := each.partition("=")[0]) in valued
            or option in switches
            or (name.startswith("git ") and each[1:].isdigit())
            or (name in ("grep", "rg") and each[:2] in valued and each[2:].isdigit())
            or all(f"-{letter}" in switches for letter in each[1:])
        ):
            return None
    return operands


@cache
def _options(name: str) -> tuple[frozenset[str], frozenset[str], re.Pattern[str]]:
    reader = readers()[name]
    switches, valued = frozenset(reader.switches.split()), frozenset(reader.valued.split())
    return switches, valued, re.compile(reader.operands)
