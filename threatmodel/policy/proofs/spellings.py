"""The spellings of a path that can name the same file.

Rules match text, while a file is also reached with backslashes, doubled slashes, `.`, `..`, from
another folder and, on most disks, in other letter case.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from threatmodel.policy.globs import OneOf, Star, Token, escape, parse
from threatmodel.policy.proofs.texts import filled

_SLASH = r"[/\\]"
_UP = rf"(.*{_SLASH})?\.\."
_DETOURS = rf"({_SLASH}({_UP}|\.)?)*"
"""What can follow a name and lead back to it: `/`, `/.` or `/elsewhere/..`, any number of times."""
_BETWEEN = _DETOURS + _SLASH
_DRIVE = rf"({_SLASH}{_SLASH}[?.]{_SLASH})?[^/\\]:"
_FROM_ROOT = f"({_DRIVE})?{_BETWEEN}"
_FROM_HERE = rf"(({_UP}|\.|~){_BETWEEN})?"
_FROM_ANYWHERE = rf"({_SLASH}|{_DRIVE}|~|{_UP}{_SLASH})(.*{_SLASH})?"
"""A way to the project's folder or the home folder, whose places are not known."""

_START = re.compile(
    r"(?P<root>([A-Za-z]:)?/)|(?P<anywhere>\*+/)|(~/|\./|(\$\w+|\$\{\w+\}|%\w+%)/)?"
)
_LARGEST_SET = 64
_ANY_SLASH = "[/\\]"

Name = tuple[Token, ...]
"""The part of a glob between two slashes."""


def normalised(path: str) -> str:
    drive, rest = (path[:2], path[2:]) if path[1:2] == ":" else ("", path)
    return drive + posixpath.normpath(re.sub(r"[/\\]+", "/", rest))


@dataclass(frozen=True)
class FileGlob:
    """A glob for files, as an inventory gives it."""

    glob: str
    case_sensitive: bool

    @cached_property
    def pattern(self) -> str:
        """Every spelling of these files, and a few texts that only look like one."""
        whole, *shorter = map(self._joined, self._endings)
        if self._start["root"]:
            ways = [_FROM_ROOT + whole]
        else:
            ways = [(f"(.*{_SLASH})?" if self._start["anywhere"] else _FROM_ANYWHERE) + whole]
        ways += [_FROM_HERE + ending for ending in (whole, *shorter)]
        return f"({'|'.join(ways)}){_DETOURS}"

    @cached_property
    def cover(self) -> str:
        """One glob that fits every spelling, for a rule that is to stop them all."""
        names = ("".join(map(self._as_glob, name)) for name in self._endings[-1])
        return re.sub(r"(?<!\[)\*+", "*", f"*{f'{_ANY_SLASH}*'.join(names)}*")

    def examples(self) -> Iterator[str]:
        """One of the files, spelt plainly and then in each other way."""
        plain = filled(self.glob if self._start["root"] else self.glob[self._start.end() :])
        folder, slash, name = plain.rpartition("/")
        yield from (filled(self.glob), plain)
        if not self.case_sensitive:
            yield from (plain.upper(), plain.swapcase())
        yield from (f"{folder}{slash}./{name}", plain.replace("/", "//"), plain.replace("/", "\\"))
        yield from (plain.replace("/", "/./"), f"/project/{plain}", f"{plain}/.")
        yield f"../{plain.lstrip('/')}"
        if len(self._endings) > 1:
            yield "/".join(plain.split("/")[-len(self._endings[-1]) :])

    @cached_property
    def _start(self) -> re.Match[str]:
        start = _START.match(self.glob.replace("\\", "/"))
        assert start
        return start

    @cached_property
    def _endings(self) -> list[list[Name]]:
        """All the names, then what is left of them from each folder that an agent may work in."""
        names: list[list[Token]] = [[]]
        for token in parse(self.glob[self._start.end() :]):
            first, *others = re.split(_SLASH, token) if isinstance(token, str) else [token]
            names[-1].append(first)
            names += [[each] for each in others]
        kept = [tuple(filter(None, name)) for name in names]
        endings = [[name for name in kept if name and name != (".",)]]
        while (self._start["root"] or self._start["anywhere"]) and _can_work_in(endings[-1]):
            endings.append(endings[-1][1:])
        return endings

    def _joined(self, names: list[Name]) -> str:
        return _BETWEEN.join(as_pattern(name, self.case_sensitive, _BETWEEN) for name in names)

    def _as_glob(self, token: Token) -> str:
        if not isinstance(token, str):
            return "*"
        if self.case_sensitive:
            return escape(token)
        return "".join(f"[{c.lower()}{c.upper()}]" if _has_case(c) else escape(c) for c in token)


def _can_work_in(names: list[Name]) -> bool:
    """Whether an agent may work in the first folder: not a hidden one, /etc or the last named."""
    if not any(isinstance(token, str) for name in names[1:] for token in name):
        return False
    return not any(isinstance(t, str) and (t == "etc" or t[0] == ".") for t in names[0][:1])


def as_pattern(tokens: Name, case_sensitive: bool = True, slash: str | None = None) -> str:
    """A glob's tokens as a pattern for a `Language`. `slash` is what may stand for a slash."""

    def one(character: str) -> str:
        if not case_sensitive and _has_case(character):
            return f"[{character.lower()}{character.upper()}]"
        return re.escape(character)

    def piece(token: Token) -> str:
        if isinstance(token, Star):
            return ".*"
        if isinstance(token, str):
            return "".join(map(one, token))
        choices = list(map(one, _members(token))) or ["."]
        return f"({'|'.join([*choices, slash] if slash and '/' in token else choices)})"

    return "".join(map(piece, tokens))


def _members(token: OneOf) -> list[str]:
    """Empty for a large set, which then counts as any character."""
    if sum(high - low + 1 for low, high in token.ranges) > _LARGEST_SET:
        return []
    return [chr(code) for low, high in token.ranges for code in range(low, high + 1)]


def _has_case(character: str) -> bool:
    return character.lower() != character.upper() and len(character.swapcase()) == 1
