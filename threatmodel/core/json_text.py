"""JSON as Python's own decoder reads it, since the engine matches rules on `str()` of that."""

import json
from typing import Any

import msgspec

_decode = msgspec.json.Decoder().decode


def decode_json(text: str) -> Any:
    """What `json.loads` gives, only sooner."""
    try:
        return _decode(text)
    except (msgspec.DecodeError, UnicodeEncodeError):
        # msgspec refuses NaN, 1e999 and lone surrogates, which the engine accepts.
        return json.loads(text)
