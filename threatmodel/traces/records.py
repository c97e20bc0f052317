"""The records in a file: JSON objects one a line, in a list or as documents, or a table's rows."""

import json
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from threatmodel.core.errors import InputError
from threatmodel.traces.limits import (
    MAX_FIELDS,
    MAX_NESTING,
    MAX_RECORD,
    MAX_VALUES,
    TOO_MANY_FIELDS,
    TOO_MANY_VALUES,
    count_values,
    has_too_many_values,
)
from threatmodel.traces.source import NOT_UTF8, Source, is_undecoded
from threatmodel.traces.tables import Table, tables
from threatmodel.traces.values import decode_start, objects

_decode_object = msgspec.json.Decoder(dict).decode
_decode_at = json.JSONDecoder().raw_decode
_BETWEEN = re.compile(r"[\s,\ufeff]*")
# `opencode export` prints this first, with no line end after it.
_STATUS = re.compile(r"\s*Exporting session: [\w-]+")
_OPENS_DOCUMENT = re.compile(
    r"""^[^{}\[\]\n]*+
    (?: \[\s*+[{\[]                 # a list of objects
      | \{[ \t\r]*+\n\s*+"          # a brace alone, then a key
      | \{.*[,{\[]\r?\n[ \t] )      # an object that goes on, indented
    """,
    re.MULTILINE | re.VERBOSE,
)
_FIRST_KEY = re.compile(r'\{"\w+":')
# With the line end before it, which is far quicker to search for than `^`.
_WHOLE_LINE = re.compile(r"(?m)\n[{\[].*[}\]][ \t\r]*$")
# Finding each fault in a document takes time in proportion to the document.
_MAX_FAULTS = 100
_COUNTED_AT_ONCE = 64 * 1024

_Position = tuple[int, int]


class Record(NamedTuple):
    line: int
    value: dict[str, Any]
    # Where the enclosing list opens, if there is one.
    list_at: _Position | None = None


def records(source: Source) -> Iterator[Record]:
    """Every object at the top of the file, or of a list there. What is neither is skipped."""
    found = tables(source)
    if found is None:
        return without_strays(_json_records(source), source)
    return _table_records(found, source)


def _table_records(found: Iterator[Table], source: Source) -> Iterator[Record]:
    for table in found:
        for line, *row in zip(table.lines, *table.columns, strict=True):
            if line in table.undecoded:
                source.skip(NOT_UTF8, line)
            else:
                yield Record(line, dict(zip(table.names, row, strict=True)))


def without_strays(found: Iterator[Record], source: Source) -> Iterator[Record]:
    return Strays(source).without(found)


class Strays:
    """Readers pass over records that they do not know, which must not hide another trace."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._verdicts: dict[tuple[str, ...], str | None] = {}

    def without(self, found: Iterator[Record]) -> Iterator[Record]:
        source, verdicts = self._source, self._verdicts
        for record in found:
            if len(record.value) > MAX_FIELDS:
                source.skip(f"{TOO_MANY_FIELDS}.", record.line)
                continue
            shape = (str(record.value.get("type")), *record.value)
            if source.stray and shape not in verdicts:
                verdicts[shape] = source.stray(record.value)
            if other := verdicts.get(shape):
                reason = f"is in another format than the file ({other}). Save it apart."
                source.skip(reason, record.line)
            else:
                yield record


@contextmanager
def plain_lines(source: Source) -> Iterator[Iterator[bytes] | None]:
    """The lines of a file in plain JSON Lines, which are read in half the time if left as bytes."""
    if source.frame is not None:
        yield None
        return
    with source.binary() as stream:
        may_be = source.holds_short_lines(stream) and stream.peek(1).startswith(b"{")
        opening = stream.readline() if may_be else b""
        is_plain = opening.endswith((b"}\n", b"}\r\n"))
        yield chain([opening], stream) if is_plain else None


def _json_records(source: Source) -> Iterator[Record]:
    with plain_lines(source) as lines:
        if lines:
            yield from in_lines(lines, 1, source)
            return
    for first, text, is_document in stretches(source):
        if is_document:
            yield from records_in(text, first, source)
        else:
            yield from in_lines(text.split("\n"), first, source)


def in_lines(lines: Iterable[str | bytes], first: int, source: Source) -> Iterator[Record]:
    for number, line in enumerate(lines, first):
        try:
            value = _decode_object(line) if len(line) <= MAX_VALUES else None
        except (ValueError, RecursionError):
            value = None
        if value is not None:
            yield Record(number, value)
            continue
        text = line if isinstance(line, str) else line.decode(errors="surrogateescape")
        if text.strip():
            yield from records_in(text.removesuffix("\n"), number, source)


def stretches(source: Source) -> Iterator[tuple[int, str, bool]]:
    """Text with its first line's number, and whether it must be read with `records_in`.

    That is so if its values may span lines, or are too many to decode a line at once.
    """
    blocks = source.blocks()
    for first, block in blocks:
        if block.isspace():
            continue
        start = _document_start(block)
        if start is None:
            for line, text in chain([(first, block)], blocks):
                if has_too_many_values(text):
                    lines = enumerate(text.split("\n"), line)
                    yield from ((number, each, True) for number, each in lines)
                elif not text.isspace():
                    yield line, text, False
        else:
            yield first, block[:start], False
            document = _whole(chain([block[start:]], (text for _, text in blocks)), source)
            yield first + block.count("\n", 0, start), document, True


def _document_start(text: str) -> int | None:
    """Where a value that spans lines opens, if one does before any line holds a whole value."""
    if "\n" not in text:
        return None
    whole = _WHOLE_LINE.search(f"\n{text}")
    before = text if whole is None else text[: whole.start() + 1]
    opening = _OPENS_DOCUMENT.search(before)
    return opening.start() if opening and "\n" in before[opening.start() :] else None


def _whole(blocks: Iterable[str], source: Source) -> str:
    kept, size = [], 0
    for block in blocks:
        kept.append(block)
        size += len(block)
        if size > MAX_RECORD:
            raise InputError(
                f"the document is longer than the limit of {MAX_RECORD:,} characters. "
                "Save it as JSON Lines, one record a line.",
                source.place(),
            )
    return "".join(kept)


def records_in(text: str, line: int, source: Source) -> Iterator[Record]:
    """The objects in `text`, which starts on `line`. A list is read item by item."""
    return _Scanner(text, line, source).records()


class _Scanner:
    def __init__(self, text: str, line: int, source: Source) -> None:
        self._text, self._line, self._source = text, line, source
        self._at = 0
        self._faults = 0
        self._open_window()

    def records(self) -> Iterator[Record]:
        if status := _STATUS.match(self._text):
            self._move(status.end())
        list_at = None
        while mark := self._next_mark():
            if mark == ("]" if list_at else "["):
                list_at = None if list_at else (self._line, self._at)
                self._move(self._at + 1)
            elif not (yield from self._value(list_at)):
                return
        if list_at:
            self._source.skip("the list is cut off before its end.", self._line)

    def _value(self, list_at: _Position | None) -> Generator[Record, None, bool]:
        """Read one value, and say whether reading can go on."""
        line, start = self._line, self._at
        try:
            value, end = self._decode()
        except InputError:
            raise
        except RecursionError:
            self._source.skip(f"is nested deeper than the limit of {MAX_NESTING} levels.", line)
            return False
        except ValueError as error:
            if self._pass_fault(error) or self._pass_torn_record():
                return True
            yield from self._give_up(error, list_at)
            return False
        self._move(end)
        if is_undecoded(text := self._text[start:end]):
            if "\n" not in text:
                self._source.skip(NOT_UTF8, line)
                return True
            value = self._mended(text, line)
        if isinstance(value, dict):
            yield Record(line, value, list_at)
        elif value and isinstance(value, list) and all(isinstance(item, dict) for item in value):
            yield from (Record(line, item, (line, start)) for item in value)
        else:
            self._source.skip("is not a JSON object.", line)
            return list_at is not None
        return True

    def _open_window(self) -> None:
        """Values are decoded from a part of the text that cannot hold more than the limit."""
        text, end, values = self._text, self._at, 0
        if len(text) - end <= MAX_VALUES:
            end = len(text)
        while end < len(text) and values <= MAX_VALUES:
            values += count_values(text, end, end + _COUNTED_AT_ONCE)
            end += _COUNTED_AT_ONCE
        self._window, self._window_at = text[self._at : end], self._at

    def _decode(self) -> tuple[Any, int]:
        """The value here, and where it ends."""
        try:
            value, end = _decode_at(self._window, self._at - self._window_at)
        except json.JSONDecodeError as error:
            at_edge = error.pos > len(self._window) - 10 or error.msg.startswith("Unterminated")
            if not at_edge or self._window_at + len(self._window) == len(self._text):
                raise json.JSONDecodeError(
                    error.msg, self._text, self._window_at + error.pos
                ) from None
            if self._window_at == self._at:
                place = self._source.place(self._line)
                raise InputError(f"the record {TOO_MANY_VALUES}.", place) from None
            self._open_window()
            return self._decode()
        return value, self._window_at + end

    def _mended(self, text: str, line: int) -> Any:
        """A document may be a whole session, which is too much to lose for a few bytes."""
        for number, each in enumerate(text.split("\n"), line):
            if is_undecoded(each):
                self._source.skip(f"{NOT_UTF8} The bad bytes were read as '?'.", number)
        return json.loads(text.encode(errors="replace"))

    def _give_up(self, error: ValueError, list_at: _Position | None) -> Iterator[Record]:
        reason, line = self._describe(error)
        rest = self._text[self._at :].rstrip()
        start = decode_start(rest)
        if not isinstance(start, dict):
            self._source.skip(reason + (" The rest is lost." if "\n" in rest else ""), line)
            return
        self._source.skip("is cut off before its end.", line)
        # A document's finished items are still worth having. The last may be incomplete.
        key, items = start.popitem() if start else ("", None)
        if isinstance(items, list) and (finished := objects(items[:-1])):
            yield Record(self._line, {**start, key: finished}, list_at)

    def _pass_fault(self, error: ValueError) -> bool:
        """Go on at the next object that is indented like the broken one, if there is one."""
        self._faults += 1
        indent = self._text[self._text.rfind("\n", 0, self._at) + 1 : self._at]
        following = self._text.find(f"\n{indent}{{", self._at)
        if indent.strip() or following < 0 or self._faults > _MAX_FAULTS:
            return False
        self._source.skip(*self._describe(error))
        self._move(following)
        return True

    def _pass_torn_record(self) -> bool:
        """A writer that died in mid-line leaves the next record at the end of that line."""
        opening = _FIRST_KEY.match(self._text, self._at)
        following = self._text.rfind(opening[0], opening.end()) if opening else -1
        # After one of these marks, it may as well be a part of the torn record.
        if following < 0 or self._text[:following].rstrip().endswith((":", ",", "[")):
            return False
        if has_too_many_values(self._text):
            return False
        try:
            _decode_object(self._text[following:])
        except (ValueError, RecursionError):
            return False
        self._source.skip("is cut off before its end.", self._line)
        self._move(following)
        return True

    def _describe(self, error: ValueError) -> tuple[str, int]:
        if not isinstance(error, json.JSONDecodeError):
            return "holds a number with too many digits.", self._line
        line = self._line + self._text.count("\n", self._at, error.pos)
        return f"is not valid JSON, at column {error.colno}.", line

    def _next_mark(self) -> str:
        if between := _BETWEEN.match(self._text, self._at):
            self._move(between.end())
        return self._text[self._at : self._at + 1]

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to
