"""Telling that a harness or a scrubber has left out part of a result."""

import re

_CUT = re.compile(
    r"<persisted-output>|\[Old tool result content cleared\]|__REDACTED__|<redacted>"
    r"|Warning: truncated output|Output too large|\d (?:more )?\w{1,20} (?:truncated|omitted)"
    r"|[\[(<…][. ]{0,4}(?:\w{1,20} ){0,3}truncated\b[^\n\])>]{0,80}[\])>…]|truncated(?:\.\.\.|…)",
    re.IGNORECASE,
)
_AROUND = 100


def is_cut(result: str) -> bool:
    """The pattern is slow, so it is tried only around its rare words."""
    lower = result.lower()
    for sign in ("truncated", "omitted", "too large", "persisted-", "cleared]", "redacted"):
        at = -1
        while (at := lower.find(sign, at + 1)) >= 0:
            if _CUT.search(lower, max(at - _AROUND, 0), at + _AROUND):
                return True
    return False
