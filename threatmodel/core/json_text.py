"""Reading JSON quickly, and printing it masked."""

import json
from collections.abc import Callable
from typing import Any

import msgspec

from threatmodel.core.masking import mask_data

_decode = msgspec.json.Decoder().decode


def decode_json(text: str) -> Any:
    """Exactly what `json.loads` gives, but faster. The engine matches rules on `str()` of that."""
    try:
        return _decode(text)
    except (msgspec.DecodeError, UnicodeEncodeError):
        # msgspec refuses NaN, 1e999 and lone surrogates, which the engine accepts.
        return json.loads(text)


def changed_json(change: Callable[[Any], Any], text: str) -> str:
    """The JSON of what `change` makes of this JSON's value."""
    try:
        return msgspec.json.encode(change(_decode(text))).decode()
    except (msgspec.DecodeError, UnicodeEncodeError):
        return json.dumps(change(json.loads(text)))


def with_credentials(texts: list[str]) -> list[str]:
    """Those of these JSON texts in which masking would hide something."""
    return [text for text in texts if mask_data(data := decode_json(text)) != data]


def masked_json(data: Any, *, indent: bool = False, ensure_ascii: bool = True) -> str:
    """`data` as JSON with its credentials masked, and no newline at the end.

    Give `ensure_ascii=False` for JSON that a person reads inside a sentence or a table.
    """
    masked = mask_data(data)
    text = json.dumps(masked, ensure_ascii=ensure_ascii)
    try:
        # The standard encoder is several times slower when it indents.
        return msgspec.json.format(text, indent=2) if indent else text
    except (msgspec.DecodeError, UnicodeEncodeError):
        return json.dumps(masked, ensure_ascii=ensure_ascii, indent=2)
