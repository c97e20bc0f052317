"""Fits users' text into boxes, with no browser at hand to measure it."""

import re
import unicodedata
from functools import cache, lru_cache

from threatmodel.core.masking import printable

_PIECE = re.compile(r"[^ _./-]*[ _./-]*")
_MOST_CHARACTERS = 240
# The same names come up on page after page.
_REMEMBERED = 20_000


@lru_cache(_REMEMBERED)
def plain(text: str, most: int = _MOST_CHARACTERS) -> str:
    """`text` masked and on one line. Masking comes first, as half a credential would be missed.

    A long text loses its middle, since names that begin alike are told apart by their ends.
    """
    line = " ".join(printable(text).split())
    end = most // 3
    return line if len(line) <= most else f"{line[: most - end - 1]}…{line[-end:]}"


@lru_cache(_REMEMBERED)
def width(text: str, size: float, bold: bool = False) -> float:
    """About how wide `text` is in Arial."""
    return sum(map(_ems, text)) * size * (1.07 if bold else 1)


def wrap(text: str, room: float, size: float, most: int, bold: bool = False) -> list[str]:
    """Up to `most` lines, broken after spaces or the separators in names.

    If more are needed, the last line holds the end of the text.
    """
    lines: list[str] = []
    rest = text
    while rest and len(lines) < most:
        if width(rest, size, bold) <= room:
            return [*lines, rest]
        if len(lines) == most - 1:
            return [*lines, "…" + _start(rest[::-1], room - size, size, bold)[::-1].lstrip()]
        line = ""
        for piece in _PIECE.findall(rest):
            if width((line + piece).rstrip(), size, bold) > room:
                break
            line += piece
        line = line or _start(rest, room, size, bold)
        lines.append(line.rstrip())
        rest = rest[len(line) :]
    return lines


def _start(text: str, room: float, size: float, bold: bool) -> str:
    for position, character in enumerate(text):
        room -= width(character, size, bold)
        if room < 0:
            return text[: max(position, 1)]
    return text


@cache
def _ems(character: str) -> float:
    if character in "ijl'|":
        return 0.24
    if character in " .,:;!/ftI()[]r-·":
        return 0.31
    if character in "mMW@%…▲" or unicodedata.east_asian_width(character) in "WF":
        return 0.86 if character.isascii() else 1
    return 0.71 if character.isupper() or character == "w" else 0.55
