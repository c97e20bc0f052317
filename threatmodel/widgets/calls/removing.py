"""Ways to cut one rule from a harness's file, leaving all else as it was typed."""

import re
from collections.abc import Iterator

from threatmodel.policy.rules import Rule

_TEXT = r'"(?:[^"\\\n]|\\.)*"'
_ENTRY = re.compile(rf"({_TEXT})(?:\s*:\s*{_TEXT})?")
_MOST_TRIES = 40


def texts_without(text: str, rule: Rule) -> Iterator[str]:
    """Guesses, the likeliest first. Only reading one tells whether just that rule has gone."""
    lines = text.splitlines(keepends=True)
    at = ((rule.location and rule.location.line) or 1) - 1
    start = len("".join(lines[:at]))
    # An item of a JSON list, or a key with its value, goes with the comma on one side.
    entries = _ENTRY.finditer(text, start, start + len("".join(lines[at : at + 2])))
    name = rule.name.replace("\\", "")
    named = [each for each in entries if each[1][1:-1].replace("\\", "") in name]
    for entry in sorted(named, key=lambda each: -len(each[1]))[:_MOST_TRIES]:
        before, after = text[: entry.start()], text[entry.end() :]
        if comma := re.match(r"\s*,[ \t]*", after):
            yield _joined(before, after[comma.end() :])
        elif before.rstrip().endswith(","):
            yield before.rstrip()[:-1] + after
        else:
            yield _joined(before, after)
    # A statement has its lines to itself.
    for stop in range(at + 1, min(at + _MOST_TRIES, len(lines)) + 1):
        if lines[stop - 1].partition(" #")[0].rstrip().endswith(")"):
            yield "".join((*lines[:at], *lines[stop:]))


def _joined(before: str, after: str) -> str:
    """A line that is left empty goes too."""
    if after.startswith("\n") and before.rstrip(" \t").endswith("\n"):
        return before.rstrip(" \t") + after[1:]
    return before + after
