"""Telling that a harness or a scrubber has left out part of a result."""

import re

_MARKS = (
    *(b"<persisted-output>", b"[old tool result content cleared]", b"output too large"),
    *(b"__redacted__", b"<redacted>"),
)
_CUT = re.compile(
    r"warning: truncated output|\d (?:more )?\w{1,20} (?:truncated|omitted)"
    r"|[\[(<…][. ]{0,4}(?:\w{1,20} ){0,3}truncated\b[^\n\])>]{0,80}[\])>…]|truncated(?:\.\.\.|…)"
)
_AROUND = 100


def is_cut(result: str) -> bool:
    lower = result.encode(errors="replace").lower()
    if any(lower.find(mark) >= 0 for mark in _MARKS):
        return True
    # The pattern is slow, so it is tried only around its rare words.
    for word in (b"truncated", b"omitted"):
        at = -1
        while (at := lower.find(word, at + 1)) >= 0:
            before = lower[max(at - 4 * _AROUND, 0) : at].decode(errors="ignore")[-_AROUND:]
            if _CUT.search(before + lower[at : at + 4 * _AROUND].decode(errors="ignore")[:_AROUND]):
                return True
    return False
