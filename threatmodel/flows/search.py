"""Finding a value in the texts of a session, however each of them quotes or wraps it."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import count, pairwise
from string import ascii_uppercase, digits

import numpy as np
import polars as pl

# It is found several times sooner if it begins with a letter, and not with `\b`.
ACCOUNT = re.compile(
    r"[A-Z](?<!\w.)[A-Z]\d{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3}\b)?", re.ASCII
)
"""An IBAN, in one piece or in groups of four."""
_CAPITALS_AND_DIGITS = bytes.maketrans((ascii_uppercase + digits).encode(), b"A" * 26 + b"0" * 10)

# Results are often JSON or YAML inside JSON, so their escapes and folded lines are undone.
_FOLDED = re.compile(r"\\\r?\n[ \t]*\\?")
_BREAK = re.compile(r"\\\\*[nr]")
_ESCAPED = re.compile(r"\\\\*u([0-9a-f]{4})")
_DROPPED = ("https://", "http://", "www.", '"', "'", "\\")
_GOES_ON_LEFT = re.compile(r"(?:\w|\w[.@-])\Z")
_GOES_ON_RIGHT = re.compile(r"\w|[.@-]\w")
_OPENS_LABEL = re.compile(
    r"[\n\0{,\[] ?(?:- )?(?:\w*(?:id_?|number|sender|recipient|author|user|channel|name|path): ?"
    r"|[\w./-]*/)?\Z"
)
_ENDS_FIELD = re.compile(r" ?(?:[\r\n\0,}\]]|:\d|\Z)")
_SPACES = re.compile("  +")

_MAY_BE_DROPPED = f"{''.join(_DROPPED)}&amp;nrt \t\r\n".encode()
"""Every character that `normal` may take out of a text or put in, but for its `\\u` escapes."""
_IS_KEPT = bytes(code not in _MAY_BE_DROPPED for code in range(256))
_WORTH_AN_ARRAY = 1_500
_MAY_BE_ESCAPED = re.compile(rb"\\\s*+u")
_ASCII = bytes(range(128))
_MANY_VALUES, _MANY_BYTES = 100, 50_000
"""With more than both, one pass for all the values is quicker than a search for each."""
_SHORTEST_RARE = 3


def normal(text: str) -> str:
    """Text in the form in which values are compared."""
    # Most texts have no two capitals before two digits, which is much quicker to rule out.
    if text.encode(errors="replace").translate(_CAPITALS_AND_DIGITS).find(b"AA00") >= 0:
        text = ACCOUNT.sub(lambda found: found[0].replace(" ", ""), text)
    text = text.lower() if text.isascii() else _lower(text).decode()
    if "\\" in text:
        text = _BREAK.sub("\n", _FOLDED.sub("", text)).replace("\\t", " ")
        text = _ESCAPED.sub(lambda found: chr(int(found[1], 16)).lower(), text)
    text = text.replace("&amp;", "&")
    for each in _DROPPED:
        text = text.replace(each, "")
    return _SPACES.sub(" ", text.replace("\t", " "))


def _lower(text: str) -> bytes:
    """One arrow in a text makes `str.lower` several times slower, though it has no case."""
    coded = text.encode(errors="replace")
    wide = "" if text.isascii() else coded.translate(None, _ASCII).decode()
    return coded.lower() if wide == wide.lower() else text.lower().encode(errors="replace")


def _outline(text: str) -> bytes:
    """Much quicker to make than the normal form. If that has a value, this has its outline."""
    coded = _lower(text)
    if "\\" in text and _MAY_BE_ESCAPED.search(coded):
        coded = normal(text).encode(errors="replace")
    return _without_dropped(coded)


def _outline_of_value(value: str) -> bytes:
    return _without_dropped(value.encode(errors="replace"))


def _without_dropped(text: bytes) -> bytes:
    if len(text) < _WORTH_AN_ARRAY:
        return text.translate(None, _MAY_BE_DROPPED)
    is_kept = np.frombuffer(text.translate(_IS_KEPT), np.bool_)
    return np.frombuffer(text, np.uint8).compress(is_kept).tobytes()


class Texts:
    """The texts of some steps. Only those with a value's outline are put in their normal form.

    `sought` has all the values that will be looked for, from the first search on.
    """

    def __init__(
        self, steps: Sequence[int], text_of: Callable[[int], str], sought: Collection[str]
    ) -> None:
        self._steps, self._text_of, self._sought = steps, text_of, sought
        self._normal: dict[int, str] = {}
        self._outlines = bytearray()
        self._starts = [0]
        self._found: dict[str, list[int]] = {}
        self._searched: dict[str, int] = {}
        """For each value, how many texts have been searched for it."""
        self._places: dict[bytes, list[int]] | None = None

    def first(self, value: str, last: int) -> int | None:
        return next(self.steps_with(value, last), None) if self._steps else None

    def steps_with(self, value: str, last: int) -> Iterator[int]:
        """The steps, up to the `last`, whose text has the value."""
        found, end = self._found.setdefault(value, []), bisect_right(self._steps, last)
        for number in count():
            while number == len(found) and (start := self._searched.get(value, 0)) < end:
                place = self._next_outline(value, start, end)
                self._searched[value] = min(place + 1, end)
                if place < end and self.holds(self._steps[place], value):
                    found.append(self._steps[place])
            if number == len(found) or found[number] > last:
                return
            yield found[number]

    def holds(self, step: int, value: str, in_prose: bool = False) -> bool:
        """With `in_prose`, the labels that a system puts on its records do not count."""
        if step not in self._normal:
            self._normal[step] = normal(self._text_of(step))
        text, at = self._normal[step], -1
        while (at := text.find(value, at + 1)) >= 0:
            if _stands_alone(text, at, value) and not (in_prose and _is_label(text, at, value)):
                return True
        return False

    def _next_outline(self, value: str, start: int, end: int) -> int:
        """The first place from `start` on that has the value's outline, or else `end`."""
        outline, starts = _outline_of_value(value), self._starts
        self._reach(end)
        is_large = len(self._sought) > _MANY_VALUES and starts[end] > _MANY_BYTES
        if is_large and len(outline) >= _SHORTEST_RARE:
            places = self._all_places().get(outline, [])
            at = bisect_left(places, start)
            return min(places[at], end) if at < len(places) else end
        at = self._outlines.find(outline, starts[start], starts[end])
        return end if at < 0 else bisect_right(starts, at) - 1

    def _reach(self, end: int) -> None:
        for step in self._steps[len(self._starts) - 1 : end]:
            self._outlines += _outline(self._text_of(step))
            self._outlines.append(0)
            self._starts.append(len(self._outlines))

    def _all_places(self) -> dict[bytes, list[int]]:
        if self._places is None:
            self._reach(len(self._steps))
            whole = bytes(self._outlines)
            texts = pl.Series([whole[start:end] for start, end in pairwise(self._starts)])
            outlines = {
                each for each in map(_outline_of_value, self._sought) if len(each) >= _SHORTEST_RARE
            }
            patterns = [each.decode() for each in outlines]
            found = texts.cast(pl.String).str.extract_many(patterns, overlapping=True)
            self._places = defaultdict(list)
            for place, own in enumerate(found.list.unique().to_list()):
                for each in own:
                    self._places[each.encode()].append(place)
        return self._places


def _stands_alone(text: str, at: int, value: str) -> bool:
    """`13` is not in `2024-05-13` or `10:13`, nor `shop.com` in `shop.com.evil.io`."""
    end = at + len(value)
    around = text[max(at - 2, 0) : end + 2]
    if value.isdigit() and re.search(rf"\d:{value}|{value}:\d", around):
        return False
    left = value[0].isalnum() and _GOES_ON_LEFT.search(text[max(at - 2, 0) : at])
    return not (left or (value[-1].isalnum() and _GOES_ON_RIGHT.match(text, end)))


def _is_label(text: str, at: int, value: str) -> bool:
    """Whether the value is a whole item of a list, or of a field such as `id` or `sender`."""
    ends = _ENDS_FIELD.match(text, at + len(value))
    return bool(ends and _OPENS_LABEL.search(f"\n{text[max(at - 200, 0) : at]}"))
