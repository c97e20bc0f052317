"""Opens a Parquet file, and finds out how large it would be in memory before it is read."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

from threatmodel.core.errors import InputError
from threatmodel.traces.limits import MAX_FIELDS, TOO_MANY_FIELDS
from threatmodel.traces.source import Source

MAGIC = b"PAR1"
# What a row costs once read, however well it was compressed.
_BYTES_A_ROW = 32
# Each text is stored as what it adds to the one before, so only reading it tells its size.
_BY_PREFIX = "DELTA_BYTE_ARRAY"
_ROWS_BY_PREFIX = 16


@contextmanager
def opened(source: Source, as_dictionaries: Sequence[str] = ()) -> Iterator[Any]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    try:
        with source.binary() as stream:
            whole = stream if stream.seekable() else io.BytesIO(stream.read())
            yield ParquetFile(whole, read_dictionary=as_dictionaries)
    except (pa.ArrowException, UnicodeDecodeError) as error:
        raise InputError(f"is a damaged Parquet file: {error}", source.place()) from None


def check_size(source: Source) -> None:
    """A text that many rows repeat is stored once, and the file's own figures count it once."""
    with opened(source) as file:
        if len(file.schema_arrow) > MAX_FIELDS:
            raise InputError(f"{TOO_MANY_FIELDS}.", source.place())
        groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
        chunks = [group.column(place) for group in groups for place in range(group.num_columns)]
    nested = sum(chunk.num_values for chunk in chunks if "." in chunk.path_in_schema)
    source.limit_size(sum(g.total_byte_size + g.num_rows * _BYTES_A_ROW for g in groups), nested)
    texts = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"}
    by_prefix = {chunk.path_in_schema for chunk in chunks if _BY_PREFIX in chunk.encodings}
    others = sorted(texts - by_prefix)
    size = 0
    with opened(source, as_dictionaries=others) as file:
        for number, group in enumerate(groups):
            whole = file.iter_batches(max(group.num_rows, 1), [number], others)
            in_steps = file.iter_batches(_ROWS_BY_PREFIX, [number], sorted(by_prefix))
            for batch in chain(whole, in_steps if by_prefix else ()):
                size += sum(map(_expanded_bytes, batch.columns))
                source.limit_size(size)


def _expanded_bytes(column: Any) -> int:
    import pyarrow as pa
    from pyarrow import compute

    if pa.types.is_dictionary(column.type):
        lengths = compute.binary_length(column.dictionary.cast(pa.large_binary()))
        return int(compute.sum(lengths.take(column.indices)).as_py() or 0)
    if pa.types.is_struct(column.type):
        return sum(map(_expanded_bytes, column.flatten()))
    return _expanded_bytes(column.values) if column.type.num_fields else int(column.nbytes)
