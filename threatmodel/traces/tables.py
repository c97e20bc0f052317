"""Traces that come as rows and columns: CSV, Parquet and DataFrames."""

import csv
import io
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from threatmodel.core.errors import InputError
from threatmodel.traces import parquet
from threatmodel.traces.fields import REQUIRED, field_for
from threatmodel.traces.limits import (
    MAX_FIELDS,
    MAX_RECORD,
    MAX_VALUES,
    TOO_MANY_FIELDS,
    TOO_MANY_VALUES,
    count_values,
)
from threatmodel.traces.source import Source, is_undecoded
from threatmodel.traces.tidy_csv import tidy_columns

_ROWS = 5_000
_TIDY_AT_ONCE = 1_000_000
_LINES_ABOVE_HEADER = 20
# Lines as the csv module wants them. StringIO is quicker, but takes four bytes a character.
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")

_Row = tuple[int, list[str]]


class Table(NamedTuple):
    """Some of a table's rows, each with its line or row number."""

    names: tuple[str, ...]
    columns: Sequence[Sequence[Any]]
    lines: Sequence[int]
    # The lines among them that are not UTF-8. Their bad bytes stand as `?`.
    undecoded: Collection[int] = ()


def tables(source: Source) -> Iterator[Table] | None:
    """The source's rows, some at a time, or None if it is no table."""
    if source.frame is not None:
        return _frame(source.frame)
    start = source.start()
    if start.startswith(parquet.MAGIC):
        return _parquet(source)
    if start.lstrip().startswith((b"{", b"[")):
        return None
    lines = _Lines(source)
    for line in islice(lines, _LINES_ABOVE_HEADER):
        for separator in ",;\t|":
            # A line that begins with a bar is a table in somebody's Markdown notes.
            if not line.startswith("|") and _is_header(line[:10_000].split(separator)):
                lines.put_back(line)
                return _csv(source, lines, separator)
    return None


class _Lines:
    """A file's lines, one at a time or a block at once. `number` is that of the next."""

    def __init__(self, source: Source) -> None:
        self._blocks = (block for _, block in source.blocks())
        self.rest_of_block: deque[str] = deque()
        self.number = 1

    def __iter__(self) -> Iterator[str]:
        while self.rest_of_block or self._begin(next(self._blocks, "")):
            self.number += 1
            yield self.rest_of_block.popleft()

    def put_back(self, line: str) -> None:
        self.rest_of_block.appendleft(line)
        self.number -= 1

    def tidy_blocks(
        self, header: list[str], separator: str
    ) -> Iterator[tuple[list[list[str]], range]]:
        """Columns and their lines, up to a block that must be read a line at a time."""
        while not self.rest_of_block and (block := next(self._blocks, "")):
            while len(block) < _TIDY_AT_ONCE and (more := next(self._blocks, "")):
                block += more
            if len(block) > MAX_VALUES or not (columns := tidy_columns(block, header, separator)):
                self._begin(block)
                return
            first, self.number = self.number, self.number + len(columns[0])
            yield columns, range(first, self.number)

    def _begin(self, block: str) -> bool:
        is_long = len(block) > MAX_VALUES
        self.rest_of_block += _LINE.findall(block) if is_long else io.StringIO(block, newline="")
        return bool(block)


def _is_header(cells: list[str]) -> bool:
    """Whether these are the columns of our own format, of the audit log or of Phoenix's spans."""
    names = {cell.strip().strip('"') for cell in cells}
    fields = set(map(field_for, names)) - {None}
    required = sum(field in fields for field in REQUIRED)
    ours = required == len(REQUIRED) or (required == 1 and len(fields) > max(1, len(names) / 2))
    is_json = any(name.startswith(("{", "[")) for name in names)
    others = {"action", "created_at"} <= names or "context.span_id" in names
    return not is_json and (ours or others)


def _csv(source: Source, lines: _Lines, separator: str) -> Iterator[Table]:
    rows = _csv_rows(source, lines, separator)
    _, header = next(rows, (0, []))
    names = tuple(_mended(name.strip()) for name in header)
    while some := dict(_to_end_of_block(rows, lines)):
        undecoded = {line for line, cells in some.items() if is_undecoded("".join(cells))}
        some |= {line: list(map(_mended, some[line])) for line in undecoded}
        yield Table(names, list(zip(*some.values(), strict=True)), list(some), undecoded)
        yield from (Table(names, *each) for each in lines.tidy_blocks(header, separator))


def _to_end_of_block(rows: Iterator[_Row], lines: _Lines) -> Iterator[_Row]:
    for row in islice(rows, _ROWS):
        yield row
        if not lines.rest_of_block:
            return


def _mended(text: str) -> str:
    return text.encode(errors="replace").decode()


class _WatchedLines:
    """The lines of a CSV file. It refuses a row of too many values before that row is built."""

    def __init__(self, lines: Iterable[str], separator: str, source: Source) -> None:
        self._lines, self._separator, self._source = lines, separator, source
        self.start_row(1)

    def start_row(self, line: int) -> None:
        self.latest, self._row, self._values = "", line, 0

    def __iter__(self) -> Iterator[str]:
        for line in self._lines:
            # A short line is not worth counting, unless its row goes on from an earlier line.
            if len(line) > MAX_FIELDS or self.latest:
                self._values += count_values(line)
                self._values += 0 if self._separator == "," else line.count(self._separator)
                if self._values > MAX_VALUES:
                    raise InputError(f"the row {TOO_MANY_VALUES}.", self._source.place(self._row))
            self.latest = line
            yield line


def _csv_rows(source: Source, lines: _Lines, separator: str) -> Iterator[_Row]:
    """The header, then every row with as many cells as the header."""
    watched = _WatchedLines(lines, separator, source)
    csv.field_size_limit(MAX_RECORD)
    reader = csv.reader(watched, delimiter=separator, skipinitialspace=True, strict=True)
    header: list[str] = []
    while True:
        line = lines.number
        watched.start_row(line)
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            source.skip(f"is not valid CSV: {error}.", line)
            for swallowed in range(line + 1, lines.number):
                source.skip(f"is inside the quotes that line {line} opens.", swallowed)
            continue
        if not "".join(cells).strip() or cells == header:
            continue
        header = header or cells
        if len(header) > MAX_FIELDS:
            raise InputError(f"the header {TOO_MANY_FIELDS}.", source.place(line))
        if len(cells) == len(header):
            yield line, cells
        elif fault := _misfit(cells, len(header), watched.latest):
            source.skip(fault, line)
        else:
            yield line, (cells + [""] * len(header))[: len(header)]


def _misfit(cells: list[str], width: int, text: str) -> str | None:
    """Spreadsheets add and drop empty cells at the end of a row, which does no harm."""
    if any(cells[width:]):
        return "has more cells than the header. Put quotes around the arguments."
    is_cut = len(cells) < width and not text.endswith(("\n", "\r"))
    return "is cut off before its end." if is_cut else None


def _parquet(source: Source) -> Iterator[Table]:
    with parquet.opened(source) as file:
        yield from _arrow(file.iter_batches(_ROWS))


def _frame(frame: Any) -> Iterator[Table]:
    if hasattr(frame, "to_arrow"):
        yield from _arrow(frame.to_arrow().to_batches(_ROWS))
        return
    if any(name and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    for start in range(0, len(frame), _ROWS):
        some = frame.iloc[start : start + _ROWS].astype(object)
        columns = [column.tolist() for _, column in some.where(some.notna(), None).items()]
        yield Table(
            tuple(map(str, frame.columns)), columns, range(start + 1, start + len(some) + 1)
        )


def _arrow(batches: Iterator[Any]) -> Iterator[Table]:
    row = 1
    for batch in batches:
        columns = list(map(_arrow_values, batch.columns))
        yield Table(tuple(batch.schema.names), columns, range(row, row + len(batch)))
        row += len(batch)


def _arrow_values(column: Any) -> list[Any]:
    import pyarrow as pa

    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    if pa.types.is_dictionary(column.type) and not pa.types.is_string_view(column.type.value_type):
        column = column.dictionary_decode()
    values: list[Any] = column.to_pylist(
        maps_as_pydicts="lossy" if column.type.num_fields else None
    )
    if pa.types.is_floating(column.type):
        return [value if value == value else None for value in values]
    return list(map(_without_nulls, values)) if pa.types.is_struct(column.type) else values


def _without_nulls(value: Any) -> Any:
    """A struct gives every call the arguments of all the others, as nulls."""
    if isinstance(value, list):
        return list(map(_without_nulls, value))
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return value
