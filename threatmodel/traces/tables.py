"""Traces that come as rows and columns: CSV, Parquet and DataFrames."""

import csv
import io
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from threatmodel.core.errors import InputError
from threatmodel.traces.fields import REQUIRED, field_for
from threatmodel.traces.limits import MAX_RECORD
from threatmodel.traces.source import Source, is_undecoded

_ROWS = 5_000
_LINES_ABOVE_HEADER = 20
# What a row costs once read, however well it was compressed.
_BYTES_A_ROW = 32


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
    if start.startswith(b"PAR1"):
        return _parquet(source)
    if start.lstrip().startswith((b"{", b"[")):
        return None
    lines = (line for _, block in source.blocks() for line in io.StringIO(block, newline=""))
    for number, line in enumerate(islice(lines, _LINES_ABOVE_HEADER), 1):
        for separator in ",;\t|":
            # A line that begins with a bar is a table in somebody's Markdown notes.
            if not line.startswith("|") and _is_header(line[:10_000].split(separator)):
                return _csv(source, chain([line], lines), number, separator)
    return None


def _is_header(cells: list[str]) -> bool:
    """Whether these are the columns of our own format, or of a dump of the audit log."""
    names = {cell.strip().strip('"') for cell in cells}
    fields = set(map(field_for, names)) - {None}
    required = sum(field in fields for field in REQUIRED)
    ours = required == len(REQUIRED) or (required == 1 and len(fields) > max(1, len(names) / 2))
    is_json = any(name.startswith(("{", "[")) for name in names)
    return not is_json and (ours or {"action", "created_at"} <= names)


def _csv(source: Source, lines: Iterator[str], first: int, separator: str) -> Iterator[Table]:
    rows = _csv_rows(source, lines, first, separator)
    _, header = next(rows, (first, []))
    names = tuple(_mended(name.strip()) for name in header)
    while some := dict(islice(rows, _ROWS)):
        undecoded = {line for line, cells in some.items() if is_undecoded("".join(cells))}
        some |= {line: list(map(_mended, some[line])) for line in undecoded}
        yield Table(names, list(zip(*some.values(), strict=True)), list(some), undecoded)


def _mended(text: str) -> str:
    return text.encode(errors="replace").decode()


def _csv_rows(
    source: Source, lines: Iterator[str], first: int, separator: str
) -> Iterator[tuple[int, list[str]]]:
    """The header, then every row with as many cells as the header."""
    latest = ""

    def watched() -> Iterator[str]:
        nonlocal latest
        for line in lines:
            latest = line
            yield line

    csv.field_size_limit(MAX_RECORD)
    reader = csv.reader(watched(), delimiter=separator, skipinitialspace=True, strict=True)
    header: list[str] = []
    while True:
        line = first + reader.line_num
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            source.skip(f"is not valid CSV: {error}.", line)
            for swallowed in range(line + 1, first + reader.line_num):
                source.skip(f"is inside the quotes that line {line} opens.", swallowed)
            continue
        if not "".join(cells).strip() or cells == header:
            continue
        header = header or cells
        if len(cells) == len(header):
            yield line, cells
        elif fault := _misfit(cells, len(header), latest):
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
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    try:
        with source.binary() as stream:
            file = ParquetFile(stream if stream.seekable() else io.BytesIO(stream.read()))
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            source.limit_size(sum(g.total_byte_size + g.num_rows * _BYTES_A_ROW for g in groups))
            yield from _arrow(file.iter_batches(_ROWS))
    except (pa.ArrowException, UnicodeDecodeError) as error:
        raise InputError(f"is a damaged Parquet file: {error}", source.place()) from None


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
