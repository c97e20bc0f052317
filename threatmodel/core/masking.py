"""What users' text passes through before anyone sees it."""

import re
from collections.abc import Mapping
from typing import Any

# Control characters other than tab and newline, the marks that reorder text, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{1,200}:)[^\s/@]{1,200}@")


def mask(text: str) -> str:
    """Hide the credentials in `text`."""
    return _URL_PASSWORD.sub(r"\1[masked]@", text)


def mask_data(data: Any) -> Any:
    """Hide the credentials anywhere in decoded JSON."""
    if isinstance(data, str):
        return mask(data)
    if isinstance(data, Mapping):
        return {mask_data(key): mask_data(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [mask_data(item) for item in data]
    return data


def printable(text: str) -> str:
    """Mask `text`, and spell out the characters that a terminal or a page would act on."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], mask(text))
