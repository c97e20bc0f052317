"""Moving between sets of calls, arrays and columns of text."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from threatmodel.policy.globs import Globs, Star, fits, parse, regex

Mask = NDArray[np.bool_]
Numbers = NDArray[np.integer[Any]]

_SURROGATE = re.compile("[\ud800-\udfff]")
_WORTH_THREADS = 20_000
_WORTH_ONE_SEARCH = 4
_SHORTEST_CLUE = 3
_WORTH_SORTING = 16
_START = re.compile(r"([^*?[\x80-\U0010ffff]+)(\*?)")
"""A glob that is ASCII text, perhaps with a star at its end."""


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


def fitting(texts: pl.Series, globs: Globs) -> Mask:
    """Which of the texts some glob fits."""
    match [parse(glob) for glob in globs]:
        case []:
            return np.zeros(len(texts), np.bool_)
        case [(str(start), Star())] if start.isascii():
            return _tested(texts, pl.first().str.starts_with(start))
    try:
        return _tested(texts, pl.first().str.contains(regex(globs)))
    except pl.exceptions.ComputeError:
        # Polars limits the size of a pattern, and the engine does not.
        return np.array([fits(globs, text) for text in texts], np.bool_)


def fitting_each(texts: pl.Series, wanted: list[Globs]) -> Iterator[Numbers]:
    """For each of `wanted`, the positions of the texts that it fits."""
    starts = [globs for globs in wanted if globs and all(map(_START.fullmatch, globs))]
    found = dict(_by_sorting(texts, starts)) if len(starts) >= _WORTH_SORTING else {}
    others = _by_clues(texts, [globs for globs in wanted if globs not in found])
    return (found[globs] if globs in found else next(others) for globs in wanted)


def _by_sorting(texts: pl.Series, wanted: list[Globs]) -> Iterator[tuple[Globs, Numbers]]:
    """In sorted texts, those with one start lie together, so no glob has to read them all."""
    every = tuple(dict.fromkeys(chain.from_iterable(wanted)))
    likely = np.flatnonzero(fitting(texts, every))
    order = likely[texts.gather(likely).arg_sort().to_numpy()]
    firsts = [glob.removesuffix("*") for glob in every]
    beyond = [g[:-2] + chr(ord(g[-2]) + 1) if g[-1] == "*" else f"{g}\0" for g in every]
    bounds = (texts.gather(order).search_sorted(pl.Series(e), "left") for e in (firsts, beyond))
    runs = {glob: order[start:end] for glob, start, end in zip(every, *bounds, strict=True)}
    return ((globs, np.unique(np.concatenate([runs[each] for each in globs]))) for globs in wanted)


def _by_clues(texts: pl.Series, wanted: list[Globs]) -> Iterator[Numbers]:
    """A glob that starts with a star has to read every text to its end.

    Where there are several such, or lists of globs, one search for all their literal parts first
    sets aside the texts that have none.
    """
    slow = (glob for globs in wanted for glob in globs if glob[:1] == "*" or len(globs) > 1)
    clues = {glob: clue for glob in slow if (clue := _clue(glob))}
    if len(clues) < _WORTH_ONE_SEARCH:
        yield from (np.flatnonzero(fitting(texts, globs)) for globs in wanted)
        return
    likely = np.flatnonzero(_tested(texts, pl.first().str.contains_any(list(clues.values()))))
    few = texts.gather(likely)
    for globs in wanted:
        found = fitting(texts, tuple(glob for glob in globs if glob not in clues)).copy()
        found[likely[fitting(few, tuple(glob for glob in globs if glob in clues))]] = True
        yield np.flatnonzero(found)


def _clue(glob: str) -> str | None:
    """Text that every match holds, if the glob has enough of it."""
    longest = max((token for token in parse(glob) if isinstance(token, str)), key=len, default="")
    usable = len(longest) >= _SHORTEST_CLUE
    return longest if usable and not _SURROGATE.search(longest) else None


def _tested(texts: pl.Series, test: pl.Expr) -> Mask:
    query = texts.to_frame().lazy().select(test)
    found = query.collect(engine="in-memory" if len(texts) < _WORTH_THREADS else "streaming")
    return found.to_series().to_numpy()
