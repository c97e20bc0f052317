"""The fields of our own format: their names, and what their values may be."""

import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from threatmodel.core.errors import did_you_mean
from threatmodel.core.masking import mask
from threatmodel.core.terms import EFFECTS, ORIGINS, PROVENANCES
from threatmodel.runtimes.harness import harnesses
from threatmodel.traces.table import LABELS
from threatmodel.traces.values import name_of

_BLANKS = {"", "-", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null", "\\n"}
_YES = dict.fromkeys(("true", "t", "yes", "y", "1"), True)
_YES_OR_NO = _YES | dict.fromkeys(("false", "f", "no", "n", "0"), False)


def shown(value: Any) -> str:
    """A bad value, short enough for a message."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    text = mask(repr(value))
    return text if len(text) <= 60 else f"{text[:57]}..."


def _text(value: Any) -> str | None:
    if isinstance(value, str):
        return name_of(value.strip())
    if value != value:
        return None
    if (name := name_of(value)) is None:
        raise ValueError("is neither text nor a number")
    return name


def is_blank(value: Any) -> bool:
    """Whether this is how R, pandas or a database writes a missing value."""
    return isinstance(value, str | float) and str(value).strip().lower() in _BLANKS


def _optional(value: Any) -> str | None:
    """Read as text, a column of NA would put every call in one turn, and so hide all taint."""
    return None if is_blank(value) else _text(value)


def _truth(value: Any) -> bool | None:
    if isinstance(value, bool):
        return value
    word = _optional(value)
    if word and word.lower() not in _YES_OR_NO:
        raise ValueError("is neither true nor false")
    return _YES_OR_NO[word.lower()] if word else None


def _one_of(words: Sequence[str]) -> Callable[[Any], str | None]:
    def read(value: Any) -> str | None:
        word = _optional(value)
        if word and word.lower() not in words:
            raise ValueError(f"is not known.{did_you_mean(word, words)}")
        return word and word.lower()

    return read


def _harness(value: Any) -> str | None:
    name = _optional(value)
    return name and _one_of(tuple(harnesses()))(re.sub("[ _]", "-", name))


# Each takes a value other than None, and raises ValueError if it is a bad one.
SCALARS: dict[str, Callable[[Any], Any]] = {
    "session": _text,
    "tool": _text,
    "agent": _text,
    "id": _optional,
    "parent_session": _optional,
    "turn": _optional,
    "ok": _truth,
    "origin": _one_of(ORIGINS),
    "recorded_provenance": _one_of(PROVENANCES),
    "recorded_effect": _one_of(EFFECTS),
    "recorded_rule": _optional,
    "label": _one_of(LABELS),
    "project": _text,
    "service": _text,
    "harness": _harness,
    "permission_mode": _optional,
    "cwd": _optional,
    "top": _optional,
    "home": _optional,
    "refused_by_user": _truth,
    # With these, a table of calls that was read before can be read again.
    "engine_tool": _optional,
    "native_args": _truth,
    "args_cut": _truth,
    "copied": _truth,
}
# Only flows read these two, and no table holds them.
TEXTS = ("prompt", "result")
FIELDS = (*SCALARS, "time", "args")
REQUIRED = ("session", "tool")
# A name that resembles one of these, such as project_id, is more likely the user's own.
_NO_NEAR_MISS = (
    "project",
    "service",
    "engine_tool",
    "harness",
    "cwd",
    "top",
    "home",
    "native_args",
    "args_cut",
    "copied",
)

_SPELLINGS = {field.replace("_", ""): field for field in (*FIELDS, *TEXTS)} | {
    "sessionid": "session",
    "toolname": "tool",
    "agentid": "agent",
    "agentname": "agent",
    "callid": "id",
    "parentsessionid": "parent_session",
    "timestamp": "time",
    "arguments": "args",
    "success": "ok",
}


def field_for(name: str) -> str | None:
    return _SPELLINGS.get("".join(filter(str.isalnum, name.lower())))


@lru_cache(maxsize=1024)
def fields_for(names: tuple[str, ...]) -> tuple[str | None, ...]:
    """The field that each name means, or None for one of the user's own.

    A near miss of a field that is absent raises ValueError: to ignore `lable` would hide an attack.
    """
    fields: list[str | None] = []
    for name in names:
        field = field_for(name)
        taken = field in fields or (field != name and field in names)
        fields.append(None if taken else field)
    absent = [field for field in FIELDS if field not in (*fields, *_NO_NEAR_MISS)]
    for name, field in zip(names, fields, strict=True):
        if field is None and (near := get_close_matches(name.lower(), absent, 1, 0.8)):
            raise ValueError(f"{shown(name)} is not a field. Did you mean '{near[0]}'?")
    return tuple(fields)


def is_foreign(name: str) -> bool:
    """Whether a field is the user's own: neither one of ours nor a likely misspelling of one."""
    try:
        return name.replace("-", "_").isidentifier() and fields_for((name,)) == (None,)
    except ValueError:
        return False
