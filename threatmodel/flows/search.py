"""Finding a value in the texts of a session, however each of them quotes or wraps it."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import count, pairwise
from string import ascii_uppercase, digits

import polars as pl

# It is found several times sooner if it begins with a letter, and not with `\b`.
ACCOUNT = re.compile(
    r"[A-Z](?<!\w.)[A-Z]\d{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3}\b)?", re.ASCII
)
"""An IBAN, in one piece or in groups of four."""
_ACCOUNT = re.compile(ACCOUNT.pattern.encode())
_CAPITALS_AND_DIGITS = bytes.maketrans((ascii_uppercase + digits).encode(), b"A" * 26 + b"0" * 10)
_ASCII = bytes(range(128))

# Results are often JSON or YAML inside JSON, so their escapes and folded lines are undone.
_FOLDED = re.compile(rb"\\\r?\n[ \t]*\\?")
_BREAK = re.compile(rb"\\\\*[nr]")
_ESCAPED = re.compile(rb"\\\\*u([0-9a-f]{4})")
_TAB_TO_SPACE = bytes.maketrans(b"\t", b" ")
_GOES_ON_LEFT = re.compile(r"(?:\w|\w[.@-])\Z")
_GOES_ON_RIGHT = re.compile(r"\w|[.@-]\w")
_OPENS_LABEL = re.compile(
    r"[\n\0{,\[] ?(?:- )?(?:\w*(?:id_?|number|sender|recipient|author|user|channel|name|path): ?"
    r"|[\w./-]*/)?\Z"
)
_ENDS_FIELD = re.compile(r" ?(?:[\r\n\0,}\]]|:\d|\Z)")
_SPACES = re.compile(b"   *")
_LONGEST_LABEL = 200
_MOST_BYTES_A_LETTER = 4
_MANY_VALUES, _MANY_BYTES = 100, 50_000
"""With more than both, one pass for all the values is quicker than a search for each."""


def normal(text: str) -> str:
    """Text in the form in which values are compared."""
    return _normal(text).decode()


def _normal(given: str) -> bytes:
    """Each step is several times quicker on bytes than on a text with one wide letter in it."""
    text = given.encode(errors="replace")
    # Most texts have no two capitals before two digits, which is much quicker to rule out.
    if text.translate(_CAPITALS_AND_DIGITS).find(b"AA00") >= 0:
        text = _ACCOUNT.sub(lambda found: found[0].replace(b" ", b""), text)
    wide = "" if given.isascii() else text.translate(None, _ASCII).decode()
    text = text.lower() if wide == wide.lower() else text.decode().lower().encode()
    if "\\" in given:
        text = _BREAK.sub(b"\n", _FOLDED.sub(b"", text)).replace(b"\\t", b" ")
        text = _ESCAPED.sub(_letter, text)
    text = text.replace(b"&amp;", b"&")
    if text.find(b"://") >= 0:
        text = text.replace(b"https://", b"").replace(b"http://", b"")
    return _SPACES.sub(b" ", text.replace(b"www.", b"").translate(_TAB_TO_SPACE, b"\"'\\"))


def _letter(escape: re.Match[bytes]) -> bytes:
    return chr(int(escape[1], 16)).lower().encode(errors="replace")


class Texts:
    """The texts of some steps. Each is put in its normal form when a search first reaches it.

    `sought` has all the values that will be looked for, from the first search on.
    """

    def __init__(
        self, steps: Sequence[int], text_of: Callable[[int], str], sought: Collection[str]
    ) -> None:
        self._steps, self._text_of, self._sought = steps, text_of, sought
        self._all = bytearray()
        self._starts = [0]
        self._found: defaultdict[str, list[int]] = defaultdict(list)
        self._searched: dict[str, int] = {}
        """For each value, how many texts have been searched for it."""
        self._sifted: dict[str, list[int]] | None = None

    def __bool__(self) -> bool:
        return bool(self._steps)

    def first(self, value: str, last: int) -> int | None:
        return next(self.steps_with(value, last), None) if self._steps else None

    def steps_with(self, value: str, last: int) -> Iterator[int]:
        """The steps, up to the `last`, whose text has the value."""
        found, end = self._found[value], bisect_right(self._steps, last)
        for number in count():
            if number == len(found) and (start := self._searched.get(value, 0)) < end:
                place = self._next(value, start, end)
                self._searched[value] = min(place + 1, end)
                if place < end:
                    found.append(self._steps[place])
            if number == len(found) or found[number] > last:
                return
            yield found[number]

    def holds(self, step: int, value: str, in_prose: bool = False) -> bool:
        """With `in_prose`, the labels that a system puts on its records do not count."""
        place = bisect_left(self._steps, step)
        self._reach(place + 1)
        return self._find(value, place, place + 1, in_prose) == place

    def _next(self, value: str, place: int, end: int) -> int:
        """The first place from this one on that has the value, or else `end`."""
        self._reach(end)
        if len(self._sought) < _MANY_VALUES or self._starts[end] < _MANY_BYTES:
            return self._find(value, place, end)
        places = self._sift().get(value, [])
        for at in range(bisect_left(places, place), bisect_left(places, end)):
            if self._find(value, places[at], places[at] + 1) == places[at]:
                return places[at]
        return end

    def _find(self, value: str, place: int, end: int, in_prose: bool = False) -> int:
        text, wanted = self._all, value.encode()
        at, stop = self._starts[place] - 1, self._starts[end]
        while (at := text.find(wanted, at + 1, stop)) >= 0:
            before = self._before(at, _LONGEST_LABEL if in_prose else 2)
            after = text[at + len(wanted) : at + len(wanted) + 12].decode(errors="ignore")
            is_label = in_prose and _is_label(before, after)
            if not is_label and _stands_alone(before[-2:], value, after):
                return bisect_right(self._starts, at) - 1
        return end

    def _before(self, at: int, letters: int) -> str:
        start = max(at - letters * _MOST_BYTES_A_LETTER, 0)
        return self._all[start:at].decode(errors="ignore")[-letters:]

    def _reach(self, end: int) -> None:
        while (place := len(self._starts) - 1) < end:
            self._all += _normal(self._text_of(self._steps[place]))
            self._all.append(0)
            self._starts.append(len(self._all))

    def _sift(self) -> dict[str, list[int]]:
        """For each value, the places that have it, if only as a part of a longer word."""
        if self._sifted is None:
            self._reach(len(self._steps))
            whole = bytes(self._all)
            texts = pl.Series([whole[start:end] for start, end in pairwise(self._starts)])
            found = texts.cast(pl.String).str.extract_many(list(self._sought), overlapping=True)
            self._sifted = defaultdict(list)
            for place, values in enumerate(found.list.unique().to_list()):
                for value in values:
                    self._sifted[value].append(place)
        return self._sifted


def _stands_alone(before: str, value: str, after: str) -> bool:
    """`13` is not in `2024-05-13` or `10:13`, nor `shop.com` in `shop.com.evil.io`."""
    if value.isdigit() and re.search(rf"\d:{value}|{value}:\d", before + value + after[:2]):
        return False
    left = value[0].isalnum() and _GOES_ON_LEFT.search(before)
    return not (left or (value[-1].isalnum() and _GOES_ON_RIGHT.match(after)))


def _is_label(before: str, after: str) -> bool:
    """Whether a value is a whole item of a list, or of a field such as `id` or `sender`."""
    return bool(_ENDS_FIELD.match(after) and _OPENS_LABEL.search(f"\n{before}"))
