"""Times as people and programs spell them. One without a zone is UTC."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any

import polars as pl

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NUMBER = re.compile(r"\d{9,19}(\.\d+)?")
_YEAR_LAST = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2\d{4}\b")
_YEAR = re.compile(r"\d{4}")


def microseconds(value: Any) -> int | None:
    """A time as microseconds since 1970, or None if there is none. Raises ValueError."""
    if isinstance(value, str):
        value = _from_text(value.strip())
    if value is None:
        return None
    if isinstance(value, datetime):
        aware = value if value.tzinfo else value.replace(tzinfo=UTC)
        return (aware - _EPOCH) // timedelta.resolution
    if isinstance(value, date):
        return microseconds(datetime(value.year, value.month, value.day))
    if isinstance(value, int | float) and not isinstance(value, bool):
        # Seconds, milliseconds, microseconds and nanoseconds do not overlap from 1973 to 2286.
        for limit, scale in ((1e10, 1_000_000), (1e13, 1_000), (1e16, 1)):
            if 0 <= value < limit:
                return round(value * scale)
        if 0 <= value < 1e19:
            return int(value) // 1_000
    raise ValueError("is not a time; write it like 2027-01-31T09:30:00Z")


def iso_column(texts: Sequence[str | None]) -> pl.Series:
    """Microseconds for the texts that are spelled like the first, if that is ISO 8601."""
    first = next(filter(None, texts), "")
    zoned = first.endswith("Z") or "+" in first or "-" in first[10:]
    spelling = f"%Y-%m-%d{' ' if first[10:11] == ' ' else 'T'}%H:%M:%S%.f{'%#z' if zoned else ''}"
    column = pl.Series(texts, dtype=pl.String)
    times = column.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
    # chrono would take the 27 of 27-01-02 for a year.
    return pl.select(pl.when(column.str.slice(4, 1) == "-").then(times.to_physical())).to_series()


def _from_text(text: str) -> datetime | float | str | None:
    if not text:
        return None
    if _NUMBER.fullmatch(text):
        return float(text) if "." in text else int(text)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _from_words(text) or text


def _from_words(text: str) -> datetime | None:
    from dateutil import parser

    if len(text) > 80 or not _YEAR.search(text):
        return None
    day_first = False
    if found := _YEAR_LAST.match(text):
        first, mark, second = int(found[1]), found[2], int(found[3])
        day_first = mark == "."
        if not day_first and first != second and max(first, second) <= 12:
            raise ValueError("could be day first or month first; write it like 2027-01-31")
    try:
        default = _EPOCH.replace(tzinfo=None)
        return parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone)
    except (ValueError, OverflowError):
        return None


def _zone(name: str | None, offset: int | None) -> int:
    if name and offset is None:
        raise ValueError("a zone's abbreviation can mean several zones")
    return offset or 0
