"""What a glob means: Python's `fnmatch`, on the whole text and with case, as the engine has it."""

import fnmatch
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

Globs = tuple[str, ...]


@dataclass(frozen=True)
class Star:
    """Any run of characters, slashes and line ends included."""


@dataclass(frozen=True)
class OneOf:
    """One character out of some inclusive ranges of code points."""

    ranges: tuple[tuple[int, int], ...]

    def __contains__(self, character: str) -> bool:
        return any(low <= ord(character) <= high for low, high in self.ranges)


Token = str | Star | OneOf
"""A `str` token is literal text."""

STAR = Star()

# A "]" straight after "[" or "[!" is a member. A "[" that nothing closes is literal.
_WILDCARD = re.compile(r"(\*+|\?|\[!?+\]?+[^\]]*+\])")
_SURROGATES = range(0xD800, 0xE000)


@lru_cache(maxsize=65536)
def _matcher(globs: Globs) -> Callable[[str], object]:
    if all(map(is_literal, globs)):
        return frozenset(globs).__contains__
    return re.compile("|".join(map(fnmatch.translate, globs))).match


def fits(globs: Globs, text: str) -> bool:
    """Whether some glob matches `text`."""
    return bool(_matcher(globs)(text))


def is_literal(glob: str) -> bool:
    return not _WILDCARD.search(glob)


def escape(text: str) -> str:
    """The glob that matches `text` and nothing else."""
    return re.sub(r"([*?[])", r"[\1]", text)


@lru_cache(maxsize=65536)
def parse(glob: str) -> tuple[Token, ...]:
    pieces = enumerate(_WILDCARD.split(glob))
    return tuple(_wildcard(piece) if at % 2 else piece for at, piece in pieces if piece)


@lru_cache(maxsize=65536)
def literal_runs(glob: str) -> tuple[str, ...]:
    """The fixed text between its wildcards. A set of one character, such as `[[]`, is fixed."""
    runs = [""]
    for token in parse(glob):
        if isinstance(token, str):
            runs[-1] += token
        elif isinstance(token, OneOf) and [high - low for low, high in token.ranges] == [0]:
            runs[-1] += chr(token.ranges[0][0])
        else:
            runs.append("")
    return tuple(runs)


def literal_text(glob: str) -> str | None:
    """The text that the glob spells out in full, if it does."""
    runs = literal_runs(glob)
    return runs[0] if len(runs) == 1 else None


def _wildcard(text: str) -> Star | OneOf:
    if text[0] == "*":
        return STAR
    # Membership can change only at a character that the set names, so fnmatch is asked there.
    # That keeps its quirks, such as reversed ranges, without restating them.
    edges = {0, sys.maxunicode + 1} | {ord(each) + step for each in text for step in (0, 1)}
    ranges: list[tuple[int, int]] = []
    for low, end in pairwise(sorted(edges)):
        if fnmatch.fnmatchcase(chr(low), text):
            start = ranges.pop()[0] if ranges and ranges[-1][1] == low - 1 else low
            ranges.append((start, end - 1))
    return OneOf(tuple(ranges))


def regex(globs: Globs) -> str:
    """The same test as `fits`, as a pattern to search for with polars."""
    return f"(?s:{'|'.join(map(_pattern, globs))})" if globs else _NOTHING


_NOTHING = r"[^\x{0}-\x{10FFFF}]"


def _pattern(glob: str) -> str:
    tokens = parse(glob)
    # Leaving an outer star off, in place of anchoring it, lets the search skip ahead to a literal.
    start = "" if tokens[:1] == (STAR,) else r"\A"
    end = "" if tokens[-1:] == (STAR,) else r"\z"
    inner = tokens[0 if start else 1 : None if end else -1]
    return start + "".join(map(_piece, inner)) + end


def _piece(token: Token) -> str:
    if isinstance(token, Star):
        return ".*"
    if isinstance(token, str):
        return "".join(each if each.isalnum() else _point(ord(each)) for each in token)
    spans = "".join("-".join(sorted(map(_point, span))) for span in token.ranges)
    return f"[{spans}]" if spans else _NOTHING


def _point(code: int) -> str:
    """A column of text cannot hold a lone surrogate, and has U+FFFD in its place."""
    return f"\\x{{{0xFFFD if code in _SURROGATES else code:06X}}}"
