"""Moving between sets of calls, arrays and columns of text."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from threatmodel.policy import globs as glob

Mask = NDArray[np.bool_]
Numbers = NDArray[np.integer[Any]]

_SURROGATE = re.compile("[\ud800-\udfff]")
_WORTH_THREADS = 20_000


def to_bits(mask: Mask) -> int:
    """The set of calls that `mask` marks: bit i is call i."""
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def to_mask(bits: int, size: int) -> Mask:
    packed = np.frombuffer(bits.to_bytes((size + 7) // 8, "little"), np.uint8)
    return np.unpackbits(packed, count=size, bitorder="little").view(np.bool_)


def marked(positions: Numbers, size: int) -> Mask:
    mask = np.zeros(size, np.bool_)
    mask[positions] = True
    return mask


def numbered(column: pl.Series) -> tuple[pl.Series, Numbers]:
    """A column's distinct values in order of appearance, and each row's place among them."""
    first = (
        column.to_frame("value")
        .with_row_index()
        .select(pl.col("index").first().over("value"))
        .to_series()
        .to_numpy()
    )
    is_first = first == np.arange(len(first), dtype=first.dtype)
    places = np.cumsum(is_first, dtype=np.int32) - 1
    return column.gather(np.flatnonzero(is_first)), places[first]


class Runs:
    """Groups whose members lie side by side in one long array, in the groups' order."""

    def __init__(self, lengths: Numbers) -> None:
        self.lengths = lengths.astype(np.int32, copy=False)
        self._ends = np.cumsum(lengths, dtype=np.int64)

    def members(self, groups: Numbers) -> Numbers:
        """The positions of all that these groups hold."""
        lengths = self.lengths[groups]
        shifts = self._ends[groups] - np.cumsum(lengths, dtype=np.int64)
        positions = np.repeat(shifts, lengths)
        positions += np.arange(len(positions))
        return positions

    def owners(self, positions: Numbers) -> Numbers:
        return np.searchsorted(self._ends, positions, side="right")


def text_column(texts: Sequence[str]) -> pl.Series:
    try:
        return pl.Series(texts, dtype=pl.String)
    except (UnicodeEncodeError, TypeError):
        # UTF-8 cannot hold a lone surrogate. Its stand-in is one character too, as globs count.
        return pl.Series([_SURROGATE.sub("\ufffd", text) for text in texts], dtype=pl.String)


def fitting(texts: pl.Series, globs: tuple[str, ...]) -> Mask:
    """Which of the texts some glob fits."""
    test = pl.first().str.contains(glob.regex(globs))
    try:
        if len(texts) < _WORTH_THREADS:
            return texts.to_frame().select(test).to_series().to_numpy()
        return texts.to_frame().lazy().select(test).collect(engine="streaming")[:, 0].to_numpy()
    except pl.exceptions.ComputeError:
        # Polars limits the size of a pattern, and the engine does not.
        return np.array([glob.fits(globs, text) for text in texts], np.bool_)
