"""How large a trace may be. Real ones stay far below; past these, reading stops and says why."""

# Characters in one line, or in one JSON document that spans lines. Either is held whole.
MAX_RECORD = 128 * 1024 * 1024
# Values in one record. Once decoded, `{}` takes over twenty times the room of its text.
MAX_VALUES = 5_000_000
# Fields of one call, or columns of a table.
MAX_FIELDS = 1_000
# Lists and objects inside each other, in one call's arguments.
MAX_NESTING = 200
# A compressed file may grow to this many bytes, or to this many times its size if that is more.
MAX_EXPANDED = 64 * 1024 * 1024
MAX_EXPANSION = 200
# It may hold MAX_VALUES, or this many for each of its bytes if that is more.
MAX_VALUES_A_BYTE = 25
# Unreadable lines in one file.
MAX_SKIPPED = 100_000

TOO_MANY_VALUES = f"holds more than the limit of {MAX_VALUES:,} values"
TOO_MANY_FIELDS = f"has more than the limit of {MAX_FIELDS:,} fields"
# One of these comes before each value or name in JSON, so counting them needs no decoding.
VALUE_MARKS = ",:[{"
_NOT_MARKS = bytes(set(range(256)) - set(VALUE_MARKS.encode()))
_PIECE = 64 * 1024


def count_values(text: str, start: int = 0, end: int | None = None) -> int:
    """At least as many as there are values in this JSON."""
    end = len(text) if end is None else min(end, len(text))
    pieces = (text[at : min(at + _PIECE, end)] for at in range(start, end, _PIECE))
    return sum(len(each.encode(errors="ignore").translate(None, _NOT_MARKS)) for each in pieces)


def has_too_many_values(text: str) -> bool:
    return len(text) > MAX_VALUES and count_values(text) > MAX_VALUES
