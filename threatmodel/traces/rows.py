"""Rows in our own format, from any kind of file, checked a column at a time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import compress, islice, repeat
from operator import attrgetter
from types import NoneType
from typing import Any

import msgspec
import polars as pl

from threatmodel.core.findings import Finding
from threatmodel.core.json_text import decode_json
from threatmodel.traces.batches import BATCH_ROWS, BATCH_SCHEMA, batch
from threatmodel.traces.fields import FIELDS, REQUIRED, SCALARS, TEXTS, fields_for, is_blank, shown
from threatmodel.traces.limits import MAX_NESTING, MAX_VALUES
from threatmodel.traces.own_names import with_engine_names
from threatmodel.traces.source import NOT_UTF8, Source
from threatmodel.traces.tables import Table
from threatmodel.traces.times import iso_column, microseconds
from threatmodel.traces.values import encode_arguments

_NULL = msgspec.Raw(b"null")
_MAX_IGNORED = 100
_check_json = msgspec.json.Decoder(msgspec.Raw).decode


def row_type(ignored: Iterable[str] = ()) -> type[Any]:
    """A row whose arguments stay JSON text, and whose only other fields are the `ignored`."""
    extra = {f"ignored_{number}": name for number, name in enumerate(ignored)}
    fields: list[tuple[str, Any, Any]] = [
        *((name, Any, None) for name in FIELDS if name != "args"),
        *((name, msgspec.Raw, _NULL) for name in ("args", *extra)),
        *((name, msgspec.Raw, None) for name in TEXTS),
    ]
    return msgspec.defstruct("Row", fields, rename=extra, forbid_unknown_fields=True, gc=False)


_Row = row_type()


class Rows:
    """Gathers rows, from one file or several, until there are enough for a batch."""

    def __init__(self) -> None:
        self.ignored: set[str] = set()
        self._clear()

    def _clear(self) -> None:
        self._rows: list[Any] = []
        self._lines: list[int] = []
        self._sources: list[Source] = []
        self._bad: dict[int, str] = {}

    def extend(self, source: Source, rows: list[Any], lines: Iterable[int]) -> None:
        self._rows += rows
        self._lines += lines
        self._sources += [source] * len(rows)

    def add(self, source: Source, table: Table) -> None:
        """Add rows whose names may be spelled another way. Raises ValueError for a bad name."""
        columns: dict[str, Iterable[Any]] = {}
        for name, field, values in zip(
            table.names, fields_for(table.names), table.columns, strict=True
        ):
            if field in TEXTS:
                source.notes.with_text.add(source.name)
            elif field:
                columns[field] = values
            elif name and name not in self.ignored:
                self._ignore(name, source, table.lines[0])
        for index, line in enumerate(table.lines if table.undecoded else (), len(self._rows)):
            if line in table.undecoded:
                self._bad[index] = NOT_UTF8
        given = enumerate(columns.pop("args", repeat(None)), len(self._rows))
        arguments = (self._raw(index, value) for index, value in given)
        absent = repeat(None)
        in_order = (columns.get(name, absent) for name in FIELDS if name != "args")
        rows = list(islice(map(_Row, *in_order, arguments), len(table.lines)))
        self.extend(source, rows, table.lines)

    def skip_last(self, reason: str) -> None:
        """Treat the last row as one with a bad field: it is not counted, but it still taints."""
        self._bad[len(self._rows) - 1] = reason

    def _raw(self, index: int, arguments: Any) -> msgspec.Raw:
        if isinstance(arguments, str):
            with suppress(ValueError, RecursionError):
                return _check_json(arguments)
        text = self._encode(index, arguments)
        return msgspec.Raw(text) if text else _NULL

    def _ignore(self, name: str, source: Source, line: int) -> None:
        if len(self.ignored) < _MAX_IGNORED:
            self.ignored.add(name)
            message = f"The field {shown(name)} is not part of the trace format, and was ignored."
            place = source.place(line)
            source.notes.warn(
                Finding("unknown-trace-field", "low", message, (name,), location=place)
            )

    def take(self, at_least: int = BATCH_ROWS) -> Iterator[pl.DataFrame]:
        """A batch of the rows so far, if there are enough. Those with a bad field are skipped."""
        if len(self._rows) < at_least:
            return
        for name in TEXTS:
            for source in set(compress(self._sources, map(attrgetter(name), self._rows))):
                source.notes.with_text.add(source.name)
        columns = {name: self._scalars(name) for name in SCALARS}
        for name in REQUIRED:
            for index in columns[name].is_null().arg_true():
                self._bad.setdefault(index, f"'{name}' is missing.")
        frame = batch(
            with_engine_names(columns | {"time": self._times(), "args": self._arguments()})
            | {"file": [source.name for source in self._sources], "line": self._lines}
        )
        for index, reason in self._bad.items():
            self._sources[index].skip(reason, self._lines[index])
        if self._bad:
            # A skipped call is not counted, but what it read still taints its session.
            is_bad = pl.int_range(pl.len()).is_in(list(self._bad))
            frame = frame.with_columns(copied=pl.col("copied") | is_bad).drop_nulls(REQUIRED)
        self._clear()
        yield frame

    def _scalars(self, name: str) -> pl.Series:
        values = list(map(attrgetter(name), self._rows))
        kind, read = BATCH_SCHEMA[name], SCALARS[name]
        try:
            distinct = set(values)
            meaning = {value: None if value is None else read(value) for value in distinct}
            if kind != pl.Boolean and distinct & {0, 1} and bool in set(map(type, values)):
                raise TypeError("a set cannot tell true from 1")
        except (ValueError, TypeError):
            values = [self._read(name, read, index, value) for index, value in enumerate(values)]
            return pl.Series(values, dtype=kind)
        if len(meaning) == 1:
            return pl.Series(list(meaning.values()), dtype=kind).new_from_index(0, len(values))
        return pl.Series(list(map(meaning.__getitem__, values)), dtype=kind)

    def _times(self) -> pl.Series:
        values = list(map(attrgetter("time"), self._rows))
        if set(map(type, values)) <= {str, NoneType} and all(
            map(str.isascii, filter(None, values))
        ):
            times = iso_column(values)
        else:
            times = pl.Series([None] * len(values), dtype=pl.Int64)
        if times.null_count() == values.count(None):
            return times
        unread = times.is_null().arg_true()
        read = [self._read("time", microseconds, index, values[index]) for index in unread]
        return times.scatter(unread, pl.Series(read, dtype=pl.Int64))

    def _arguments(self) -> pl.Series:
        raw = list(map(bytes, map(attrgetter("args"), self._rows)))
        texts = pl.Series("args", raw, pl.Binary).cast(pl.String)
        texts = pl.select(pl.when(texts != "null").then(texts)).to_series()
        # Only a long text can exceed a limit, so only those that look too large are decoded.
        long = pl.select(pl.when(texts.str.len_bytes() > 2 * MAX_NESTING).then(texts)).to_series()
        deep = long.str.count_matches(r"[\[{]") > MAX_NESTING
        deep |= long.str.len_bytes() > MAX_VALUES
        indexes = (~texts.str.starts_with("{") | deep | long.str.contains("[0-9]{99}")).arg_true()
        if indexes.is_empty():
            return texts
        read = [self._encode(index, _unquoted(raw[index].decode())) for index in indexes]
        return texts.scatter(indexes, pl.Series(read, dtype=pl.String))

    def _encode(self, index: int, arguments: Any) -> str | None:
        try:
            return None if is_blank(arguments) else encode_arguments(arguments)
        except ValueError as error:
            self._bad.setdefault(index, _sentence(str(error)))
            return None

    def _read(self, name: str, read: Callable[[Any], Any], index: int, value: Any) -> Any:
        try:
            return None if value is None else read(value)
        except ValueError as error:
            if is_blank(value):
                return None
            self._bad.setdefault(index, _sentence(f"{name}: {shown(value)} {error}"))
            return None


def _unquoted(text: str) -> Any:
    """Arguments are often saved as a JSON string that holds their JSON."""
    return decode_json(text) if text.startswith('"') else text


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."
