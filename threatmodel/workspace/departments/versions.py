"""The version of the files that users keep. A file that states none is of version 1."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec

from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import MAX_TEXT_BYTES, read_text

VERSION = 1

_Stored = TypeVar("_Stored")


class _Versioned(msgspec.Struct):
    version: Any = VERSION


def refuse_newer(version: object, place: Location) -> None:
    """This comes before any other check, since a newer file's keys would only look like typos."""
    text = str(version).strip()
    if text.isdecimal() and len(text) < 10 and int(text) > VERSION:
        raise InputError(
            f"is of version {text}, and this threatmodel reads only version {VERSION}. "
            "Upgrade threatmodel.",
            place,
        )


def read_json(path: Path, kind: type[_Stored], what: str, limit: int = MAX_TEXT_BYTES) -> _Stored:
    """A file that an earlier run saved. `what` names its kind in an error."""
    text, place = read_text(path, limit), Location(str(path))
    try:
        refuse_newer(msgspec.json.decode(text, type=_Versioned).version, place)
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"is not {what}: {error}.", place) from None
