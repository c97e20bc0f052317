"""CSV as a database writes it, which polars reads as the csv module would, and far sooner."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import polars as pl
import re2


def tidy_columns(text: str, header: Sequence[str], separator: str) -> list[list[str]] | None:
    """The cells of these lines. None unless each is one whole row that needs no word or mending."""
    try:
        data = text.encode()
    except UnicodeEncodeError:
        return None
    if not _tidy_lines(separator, len(header)).fullmatch(data):
        return None
    # Names come first, or polars would guess at an encoding or a compression from the first cell.
    names = separator.join(map(str, range(len(header))))
    table = pl.read_csv(
        f"{names}\n".encode() + data,
        separator=separator,
        infer_schema=False,
        empty_string_is_null=False,
    )
    columns = [column.to_list() for column in table]
    is_blank_or_header = header[0] in columns[0] or not all(map(str.strip, columns[0]))
    return None if is_blank_or_header else columns


@lru_cache(maxsize=16)
def _tidy_lines(separator: str, width: int) -> Any:
    """No cell spans lines, and none has a stray quote or a space before it."""
    cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"{separator}\r\n ][^"{separator}\r\n]*|)'
    options = re2.Options()
    options.encoding, options.log_errors = re2.Options.Encoding.LATIN1, False  # type: ignore[attr-defined]
    return re2.compile(rf"(?:{cell}(?:[{separator}]{cell}){{{width - 1}}}\r?\n)+".encode(), options)
