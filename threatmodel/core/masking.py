"""What users' text passes through before anyone sees it."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

from threatmodel.core.secret_names import holds_secret, is_literal, is_secret_name
from threatmodel.core.secret_places import PLACE_CLUES, SCHEME, placed
from threatmodel.core.secret_shapes import SHAPE_CLUES, Span, compiled, is_issued, shaped

if TYPE_CHECKING:
    import polars as pl

MASKED = "[masked]"
ACTIVE = "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]"
"""What ends a line, reorders one or acts on a terminal, other than tab, newline and return."""

_ACTIVE = re.compile(f"{ACTIVE}|[\ud800-\udfff]")
_OTHERS_NAME = re.compile(r"\.|^(?:get|list|fetch|read|rotate|delete)[_-]", re.IGNORECASE)
_NUMERIC_NAME = re.compile(r"(?:^pin|^otp|password|passcode)$", re.IGNORECASE)
_ID_NAME = re.compile(r"(?:^|_)(?:[Ss]ession|[Ii]d)$|[a-z]I[dD]$")
_ONE_WORD = re.compile(r"[\w-]+")
_HEADER = re.compile(r"Authorization|Cookie|[Xx]-[\w-]+")
_NAMES_A_SECRET = re.compile(r"secret_?(?:name|id)", re.IGNORECASE)
_LABELS = frozenset(("name", "key", "element", "selector", "label", "field"))
_SCHEMA_KEYS = frozenset(("type", "anyOf", "oneOf", "allOf", "$ref", "enum", "description"))
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_ASCII_CLASSES = {r"\w": "[[:word:]]", r"\d": "[0-9]", r"\s": r"[\t\n\f\r ]"}
# In JSON any character may be written as an escape, and a command's arguments may come before it.
_JSON_CLUES = r'\\/|\\u00[2-7]|"args"\s*:\s*\['
# As in `"max_tokens": 500`, which many calls have. The rest of the name may still be a clue.
_COUNT_OF_TOKENS = r'_tokens": ?[0-9]{1,7}(, ?"|\})'
_ANY_CLUE = "|".join((*PLACE_CLUES, *SHAPE_CLUES))
_SHORTEST = 6
_LONGEST_NAME = 200


class Id(str):
    """A text that is known to be an id, such as a session's. Looking random does not hide it."""


@lru_cache(maxsize=4096)
def _heads_ids(heading: str) -> bool:
    return bool(_ID_NAME.search(heading[-60:]))


def under(heading: str, text: str) -> str:
    """A text that stands under this key or in this column."""
    return Id(text) if _heads_ids(heading) else text


def mask(text: str) -> str:
    """Hide the credentials in `text`, and nothing around them."""
    is_plain_id = type(text) is Id and _ONE_WORD.fullmatch(text) and not is_issued(text)
    if len(text) < _SHORTEST or is_plain_id:
        return str(text)
    text = str(text)
    return _mask_name(text) if len(text) <= _LONGEST_NAME else _mask(text)


def printable(text: str, line_end: str = " ") -> str:
    """`text` masked and on one line, with whatever a terminal or a page would act on spelt out."""
    lines = spelt_out(mask(text)).replace("\r\n", "\n").replace("\r", r"\r")
    return lines.replace("\n", line_end)


def one_line(text: str) -> str:
    """`printable` for a terminal, where a space in a newline's place could be wrapped again."""
    return printable(text, r"\n").removesuffix(r"\n" if text.endswith("\n") else "")


def spelt_out(text: str) -> str:
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def unmasked(edited: str, original: str) -> str | None:
    """An edit of `mask(original)` with the hidden parts put back. None if some were removed."""
    hidden = [original[start:end] for start, end in _spans(original)]
    kept = edited.split(MASKED)
    if not hidden or len(kept) == 1:
        return edited
    if len(kept) != len(hidden) + 1:
        return None
    return "".join(text + secret for text, secret in zip(kept, [*hidden, ""], strict=True))


class Veil:
    """Masks texts that a person edits. Each hidden part has a number, so it can be put back
    wherever it is moved or copied to."""

    _MARK = re.compile(r"\[masked (\d{1,6})\]")

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def cover(self, text: str) -> str:
        edges = [0, *(edge for span in _spans(text) for edge in span), len(text)]
        return "".join(
            self._mark(text[start:end]) if at % 2 else self._without_active(text[start:end])
            for at, (start, end) in enumerate(pairwise(edges))
        )

    def lift(self, edited: str) -> str:
        hidden = {str(number): text for text, number in self._numbers.items()}
        return self._MARK.sub(lambda found: hidden.get(found[1], found[0]), edited)

    def _without_active(self, text: str) -> str:
        return _ACTIVE.sub(lambda found: self._mark(found[0]), text)

    def _mark(self, hidden: str) -> str:
        return f"[masked {self._numbers.setdefault(hidden, len(self._numbers) + 1)}]"


def mask_data(data: Any) -> Any:
    """Hide the credentials anywhere in decoded JSON, also those that only their key gives away."""
    if isinstance(data, str):
        return mask(data)
    if isinstance(data, Mapping):
        return _masked_entries(data)
    if isinstance(data, list | tuple):
        return _masked_items(data)
    return data


def may_hold_credentials(column: "pl.Series") -> "pl.Series":
    """False for each text or JSON text that has nothing to mask. Far quicker than masking."""
    import polars as pl

    # Joined into one pattern, or with Unicode's classes, these are many times slower in Rust.
    clues = map(_in_ascii, (*PLACE_CLUES, "|".join((*SHAPE_CLUES, _JSON_CLUES))))
    # Each chunk would have the patterns' automata built anew.
    column = column.rechunk()
    if column.str.contains(_COUNT_OF_TOKENS).any():
        column = column.str.replace_all(_COUNT_OF_TOKENS, '": 0$1')
    found = column.to_frame().select(pl.first().str.contains(clue).alias(clue) for clue in clues)
    return found.select(pl.any_horizontal(pl.all()).fill_null(False)).to_series()


def _in_ascii(pattern: str) -> str:
    for unicode, plain in _ASCII_CLASSES.items():
        pattern = pattern.replace(unicode, plain)
    return pattern


def _spans(text: str) -> list[Span]:
    """Where the credentials are, in order and apart."""
    plain = (text if text.isascii() else _NOT_ASCII.sub("\x7f", text)).encode()
    # One search spares a short text two. A long one would make RE2 build too many states.
    if len(plain) <= _LONGEST_NAME and not compiled(_ANY_CLUE).search(plain):
        return []
    merged: list[Span] = []
    for start, end in sorted([*placed(text, plain), *shaped(plain)]):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def _mask(text: str) -> str:
    edges = [0, *(edge for span in _spans(text) for edge in span), len(text)]
    return MASKED.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


# Keys and names repeat throughout a large result.
_mask_name = lru_cache(maxsize=16_384)(_mask)


def _hidden(value: Any) -> Any:
    """A value that stands under a secret's name. Counts and records in it speak for themselves."""
    if isinstance(value, str):
        scheme = found[0] if (found := SCHEME.match(value)) else ""
        return scheme + MASKED if is_literal(value[len(scheme) :]) else mask(value)
    if isinstance(value, Mapping):
        return _masked_entries(value, all_secret=True)
    if isinstance(value, list | tuple):
        return [(_hidden if isinstance(each, str) else mask_data)(each) for each in value]
    return MASKED if type(value) is int else value


def _masked_entries(data: Mapping[Any, Any], all_secret: bool = False) -> dict[Any, Any]:
    labelled = any(_is_secret_label(key, value) for key, value in data.items())
    masked: dict[Any, Any] = {}
    for key, value in data.items():
        name = key if isinstance(key, str) else ""
        shown = mask(key) if name else key
        if shown != key and shown in masked:
            shown = f"{shown} {len(masked)}"
        is_text = isinstance(value, str)
        if (
            (all_secret and is_text)
            or (labelled and name.lower() in ("value", "text"))
            or _gives_away(name, value)
        ):
            masked[shown] = _hidden(value)
        elif name == "args" and isinstance(value, list) and isinstance(data.get("command"), str):
            masked[shown] = _masked_items([data["command"], *value])[1:]
        else:
            masked[shown] = mask_data(under(name, value) if is_text else value)
    return masked


def _masked_items(items: Sequence[Any]) -> list[Any]:
    """A list of texts may be a command's words, or a header's name and value."""
    masked = [mask_data(item) for item in items]
    if len(items) < 2 or not all(isinstance(item, str) for item in items):
        return masked
    if _HEADER.fullmatch(items[0]) and is_secret_name(items[0]):
        masked[1] = _hidden(items[1])
    # A space within an item must not look like the end of a word.
    words = [item.replace(" ", "\x7f") for item in items]
    starts = [0, *accumulate(len(word) + 1 for word in words)]
    command = " ".join(words)
    plain = _NOT_ASCII.sub("\x7f", command).encode()
    for start, _ in placed(command, plain):
        at = bisect_right(starts, start) - 1
        if start == starts[at] or masked[at] == items[at]:
            masked[at] = mask(items[at][: start - starts[at]]) + MASKED
    return masked


def _is_secret_label(key: Any, value: Any) -> bool:
    """Headers and variables are often listed by name and value, and so is what a form is given."""
    if not (isinstance(key, str) and isinstance(value, str)):
        return False
    if key.lower() not in _LABELS:
        return bool(_NAMES_A_SECRET.fullmatch(key))
    return is_secret_name(value) or "password" in value.lower()


def _gives_away(name: str, value: Any) -> bool:
    if isinstance(value, str):
        return holds_secret(name, value)
    # A count or a record under `get_token` is about a tool, and one with a `type` is a schema.
    if not is_secret_name(name) or _OTHERS_NAME.search(name):
        return False
    if isinstance(value, Mapping):
        return _SCHEMA_KEYS.isdisjoint(value)
    return isinstance(value, list | tuple) or bool(_NUMERIC_NAME.search(name[-60:]))
