"""Finding a value in the texts of a session, however each of them quotes or wraps it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from string import ascii_uppercase, digits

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


def normal(text: str) -> str:
    """Text in the form in which values are compared."""
    # Most texts have no two capitals before two digits, which is much quicker to rule out.
    if b"AA00" in text.encode(errors="replace").translate(_CAPITALS_AND_DIGITS):
        text = ACCOUNT.sub(lambda found: found[0].replace(" ", ""), text)
    text = text.lower()
    if "\\" in text:
        text = _BREAK.sub("\n", _FOLDED.sub("", text)).replace("\\t", " ")
        text = _ESCAPED.sub(lambda found: chr(int(found[1], 16)).lower(), text)
    text = text.replace("&amp;", "&")
    for each in _DROPPED:
        text = text.replace(each, "")
    return _SPACES.sub(" ", text.replace("\t", " "))


class Texts:
    """Texts in their normal form, each under the number of its step, in rising order."""

    def __init__(self, texts: dict[int, str]) -> None:
        self._steps = list(texts)
        self._starts = [0]
        for text in texts.values():
            self._starts.append(self._starts[-1] + len(text) + 1)
        self._all = "\0".join(texts.values())
        self._not_before: dict[tuple[str, bool], int] = {}

    def first(self, value: str, last: int, in_prose: bool = False) -> int | None:
        """The first step, up to the `last`, whose text has the value."""
        start = self._not_before.get((value, in_prose), 0)
        step = next(self.steps_with(value, last, in_prose, start), None)
        self._not_before[value, in_prose] = max(start, last + 1) if step is None else step
        return step

    def steps_with(
        self, value: str, last: int, in_prose: bool = False, start: int = 0
    ) -> Iterator[int]:
        """With `in_prose`, the labels that a system puts on its records do not count."""
        text = self._all
        at = self._starts[bisect_left(self._steps, start)]
        end = self._starts[bisect_right(self._steps, last)]
        while (at := text.find(value, at, end)) >= 0:
            if _stands_alone(text, at, value) and not (in_prose and _is_label(text, at, value)):
                number = bisect_right(self._starts, at)
                yield self._steps[number - 1]
                at = self._starts[number]
            else:
                at += 1


def holds(text: str, value: str) -> bool:
    return Texts({0: text}).first(value, 0) is not None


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
