"""A candidate names the credentials of a harness's file, and holds none of them.

`[masked after TOKEN]` stands for what follows that word in the file, whatever that is by then.
"""

import re
from collections import Counter

from threatmodel.core.masking import Veil

_NUMBERED = re.compile(r"\[masked \d+\]")
_NAMED = re.compile(r"\[masked after \w+(?: \d+)?\]")


def without_credentials(text: str, original: str) -> str:
    """`text` is an edit of the file `original`."""
    marks = {secret: mark for mark, secret in reversed(_credentials(original).items())}
    longest_first = "|".join(map(re.escape, sorted(marks, key=len, reverse=True)))
    return re.sub(longest_first, lambda found: marks[found[0]], text) if marks else text


def with_credentials(text: str, original: str) -> str:
    """Raises `KeyError` with a mark whose credential the file no longer has."""
    secrets = _credentials(original) if _NAMED.search(text) else {}
    return _NAMED.sub(lambda found: found[0] if found[0] in original else secrets[found[0]], text)


def _credentials(original: str) -> dict[str, str]:
    veil, seen, found = Veil(), Counter[str](), {}
    covered = veil.cover(original)
    for before, mark in zip(_NUMBERED.split(covered), _NUMBERED.findall(covered), strict=False):
        word = "".join(re.findall(r"\w+", before[-80:])[-1:]) or "nothing"
        if len(secret := veil.lift(mark)) > 1 and secret != mark:  # A veil covers escapes too.
            seen[word] += 1
            found[f"[masked after {word}{f' {seen[word]}' * (seen[word] > 1)}]"] = secret
    return found
