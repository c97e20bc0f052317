"""What users' text passes through before anyone sees it."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from threatmodel.core.secret_places import CLUES, PLACES, is_secret_name, placed, secret_part
from threatmodel.core.secret_shapes import NEWER, OPAQUE, compiled, detector_pattern, shaped

if TYPE_CHECKING:
    import polars as pl

# Control characters other than tab and newline, the marks that reorder text, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_OTHERS_NAME = re.compile(r"\.|^(?:get|list|fetch|read|rotate|delete)[_-]", re.IGNORECASE)
_NUMERIC_NAME = re.compile(r"(?:^pin|password|passcode)$", re.IGNORECASE)
_FLAG_OR_HEADER = re.compile(r"--[^=]*|Authorization|Cookie|[Xx]-[\w-]+")
_KEY = re.compile(r"[A-Za-z0-9+/=_-]{20,}")
_SCHEMA_KEYS = frozenset(("type", "anyOf", "oneOf", "allOf", "$ref", "enum", "description"))
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_ASCII_CLASSES = {r"\b": "", r"\w": "[[:word:]]", r"\d": "[0-9]", r"\s": "[[:space:]]"}
_ANY = f"{PLACES}|{NEWER}|{OPAQUE}"
_SHORTEST = 7
_LONGEST_NAME = 200

MASKED = "[masked]"


def mask(text: str) -> str:
    """Hide the credentials in `text`, and nothing around them."""
    if len(text) < _SHORTEST:
        return text
    return _mask_name(text) if len(text) <= _LONGEST_NAME else _mask(text)


def _mask(text: str) -> str:
    plain = (text if text.isascii() else _NOT_ASCII.sub("~", text)).encode()
    if not compiled(_ANY).search(plain):
        return text
    pieces: list[str] = []
    shown_from = 0
    for start, end in sorted([*placed(text, plain), *shaped(text, plain)]):
        if start > shown_from or not pieces:
            pieces += [text[shown_from:start], MASKED]
        shown_from = max(shown_from, end)
    return "".join(pieces) + text[shown_from:]


# Keys and names repeat throughout a large result.
_mask_name = lru_cache(maxsize=16_384)(_mask)


def mask_data(data: Any) -> Any:
    """Hide the credentials anywhere in decoded JSON, also those that only their key gives away."""
    return _masked(data, secret=False)


def may_hold_credentials(column: "pl.Series") -> "pl.Series":
    """False for each text or JSON text that has nothing to mask. Far quicker than masking."""
    # Joined into one pattern, or with Unicode's classes, these are many times slower in Rust.
    patterns = map(_in_ascii, (CLUES, NEWER, detector_pattern()))
    named, newer, detected = map(column.str.contains, patterns)
    return (named | newer | detected).fill_null(False)


def _in_ascii(pattern: str) -> str:
    for unicode, plain in _ASCII_CLASSES.items():
        pattern = pattern.replace(unicode, plain)
    return pattern


def _masked(data: Any, secret: bool) -> Any:
    if isinstance(data, str):
        part = secret_part(data) if secret else None
        return data[: part[0]] + MASKED if part else mask(data)
    if isinstance(data, Mapping):
        return _masked_entries(data, secret)
    if isinstance(data, list | tuple):
        before = [None, *data]
        return [
            _masked(item, isinstance(item, str) and (secret or _is_secret_flag(flag)))
            for flag, item in zip(before, data, strict=False)
        ]
    return data


def _masked_entries(data: Mapping[Any, Any], secret: bool) -> dict[Any, Any]:
    labelled = any(_is_secret_label(key, value) for key, value in data.items())
    masked: dict[Any, Any] = {}
    for key, value in data.items():
        name = key if isinstance(key, str) else ""
        own = (labelled and name.lower() in ("value", "text")) or _holds_secret(name, value)
        # Under `secrets`, each text is one. Counts and further records speak for themselves.
        hidden = own or (secret and isinstance(value, str))
        shown = mask(key) if name else key
        if shown != key and shown in masked:
            shown = f"{shown} {len(masked)}"
        masked[shown] = MASKED if hidden and type(value) is int else _masked(value, hidden)
    return masked


def _is_secret_label(key: Any, value: Any) -> bool:
    """Headers and variables are often listed by name and value, and so is what a form is given."""
    if not (isinstance(key, str) and isinstance(value, str)):
        return False
    if key.lower() in ("name", "key"):
        return is_secret_name(value)
    return key in ("element", "selector", "label") and "password" in value.lower()


def _holds_secret(name: str, value: Any) -> bool:
    if isinstance(value, str):
        return is_secret_name(name) or (name.endswith("_KEY") and bool(_KEY.fullmatch(value)))
    # A count or a record under `get_token` is about a tool, and one with a `type` is a schema.
    if not is_secret_name(name) or _OTHERS_NAME.search(name):
        return False
    if isinstance(value, Mapping):
        return _SCHEMA_KEYS.isdisjoint(value)
    return isinstance(value, list | tuple) or bool(_NUMERIC_NAME.search(name[-60:]))


def _is_secret_flag(item: Any) -> bool:
    """Whether the next item of a list is a credential: after a flag, or a header's name."""
    return isinstance(item, str) and bool(_FLAG_OR_HEADER.fullmatch(item)) and is_secret_name(item)


def printable(text: str) -> str:
    """Mask `text`, and spell out the characters that a terminal or a page would act on."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], mask(text))
