"""Merges two people's changes to one list of texts: a scope's rules, or a file's lines."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

Texts = tuple[str, ...]


class Merged(NamedTuple):
    """The two differ only where both people changed the same thing."""

    mine: Texts
    theirs: Texts


class _Change(NamedTuple):
    start: int
    stop: int
    is_mine: bool
    texts: Sequence[str]


def lines_in(text: str) -> Texts:
    return tuple(text.splitlines(keepends=True))


def merge(was: Texts, mine: Texts, theirs: Texts) -> Merged:
    if was in (mine, theirs) or mine == theirs:
        return Merged(*[theirs if was == mine else mine] * 2)
    changes = sorted([*_changes(was, mine, True), *_changes(was, theirs, False)])
    for_me: list[str] = []
    for_them: list[str] = []
    done = 0
    while changes:
        start, stop = (group := [changes.pop(0)])[0][:2]
        while changes and (changes[0].start < stop or changes[0][:2] == (start, stop)):
            group.append(changes.pop(0))
            stop = max(stop, group[-1].stop)
        versions = (_version(was, start, stop, group, is_mine) for is_mine in (True, False))
        settled = _settled(was[start:stop], *versions)
        for_me += (*was[done:start], *settled.mine)
        for_them += (*was[done:start], *settled.theirs)
        done = stop
    return Merged((*for_me, *was[done:]), (*for_them, *was[done:]))


def merge_text(was: str, mine: str, theirs: str) -> tuple[str, str]:
    merged = merge(lines_in(was), lines_in(mine), lines_in(theirs))
    return "".join(merged.mine), "".join(merged.theirs)


def _changes(was: Texts, now: Texts, is_mine: bool) -> Iterator[_Change]:
    for kind, start, stop, first, last in SequenceMatcher(None, was, now, False).get_opcodes():
        if kind == "equal":
            continue
        # One at a time, so that a change to one text does not clash with one to its neighbour.
        paired = min(stop - start, last - first)
        for at in range(stop - start):
            new = now[first + at : first + at + 1] if at < paired else ()
            yield _Change(start + at, start + at + 1, is_mine, new)
        if first + paired < last:
            yield _Change(stop, stop, is_mine, now[first + paired : last])


def _version(was: Texts, start: int, stop: int, group: list[_Change], is_mine: bool) -> Texts:
    texts = list(was[start:stop])
    for change in reversed(group):
        if change.is_mine == is_mine:
            texts[change.start - start : change.stop - start] = change.texts
    return tuple(texts)


def _settled(was: Texts, mine: Texts, theirs: Texts) -> Merged:
    if was in (mine, theirs) or mine == theirs:
        return merge(was, mine, theirs)
    if not was:
        # Both added something at one place. The author's comes last, and so still decides.
        short, long = sorted((mine, theirs), key=len)
        return Merged(*[long if long[: len(short)] == short else theirs + mine] * 2)
    if len(was) == len(mine) == len(theirs) == 1 and len(lines_in(was[0])) > 1:
        for_me, for_them = merge_text(was[0], mine[0], theirs[0])
        if for_me == for_them and _first_line(mine) == _first_line(theirs) == _first_line(was):
            return Merged((for_me,), (for_them,))
    return Merged(mine, theirs)


def _first_line(texts: Texts) -> str:
    """It holds a rule's id. Lines are merged only if all three are the same rule."""
    return next((line for line in lines_in(texts[0]) if not line.startswith("#")), "")
