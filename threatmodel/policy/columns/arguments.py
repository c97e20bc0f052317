"""The arguments of a table of calls, as the text that globs are matched against."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np
import polars as pl

from threatmodel.core.json_text import decode_json
from threatmodel.policy.call import hidden_on_backend
from threatmodel.policy.columns.arrays import (
    Mask,
    Numbers,
    Runs,
    fitting,
    fitting_each,
    text_column,
)
from threatmodel.policy.globs import Globs

_BATCH = 4_000
# Decoded JSON can take thirty times the memory of its text.
_BATCH_BYTES = 4 * 1024 * 1024


class Arguments:
    """The distinct values of each argument of each tool, and the calls that have them.

    Values are sorted by name and tool, so a condition reads only those that it can reach.
    """

    def __init__(self, args: pl.Series | pl.DataFrame, tools: Numbers) -> None:
        if isinstance(args, pl.Series):
            args = pl.concat([_decoded(args[at:end], at) for at, end in _batch_bounds(args)])
        values = (
            args.with_columns(tool=tools[args["call"].to_numpy()])
            .group_by("name", "tool", "null", "text", maintain_order=True)
            .agg("call")
            .sort("name", "tool", "null", maintain_order=True)
        )
        slots = values.group_by("name", "tool", "null", maintain_order=True).len()
        self._names = slots["name"].cast(pl.String)
        self._tools = slots["tool"].to_numpy()
        self._is_command = ((self._names == "command") & ~slots["null"]).to_numpy()
        self._values_of_slot = Runs(slots["len"].to_numpy())
        self._texts = values["text"].rechunk()
        self._calls_of_value = Runs(values["call"].list.len().to_numpy())
        self._calls = values["call"].explode().to_numpy()

    @cached_property
    def hidden(self) -> Mask:
        """Which of the names the backend leaves out."""
        return np.array(list(map(hidden_on_backend, self._names)), np.bool_)

    def calls_fitting(
        self, name: str, wanted: list[Globs], tools: Mask, on_backend: bool = False
    ) -> Iterator[Numbers]:
        """For each of `wanted`, the calls of these tools whose argument `name` fits it."""
        slots = fitting(self._names, (name,)) & tools[self._tools]
        values = self._values(slots & ~self.hidden if on_backend else slots)
        texts = self._texts if len(values) == len(self._texts) else self._texts.gather(values)
        for found in fitting_each(texts, wanted):
            yield self._calls[self._calls_of_value.members(values[found])]

    def commands(self) -> tuple[pl.Series, Numbers, Numbers]:
        """The texts of `command`, the calls that have one, and which text each of those has."""
        values = self._values(self._is_command)
        calls = self._calls[self._calls_of_value.members(values)]
        which = np.repeat(np.arange(len(values)), self._calls_of_value.lengths[values])
        return self._texts.gather(values), calls, which

    def _values(self, slots: Mask) -> Numbers:
        return self._values_of_slot.members(np.flatnonzero(slots))


def decode(texts: list[str]) -> list[dict[str, Any]]:
    """The objects that these JSON texts hold."""
    return list(decode_json(f"[{','.join(texts)}]"))


def _batch_bounds(args: pl.Series) -> Iterator[tuple[int, int]]:
    batch = args.str.len_bytes().fill_null(0).cast(pl.Int64).cum_sum().to_numpy() // _BATCH_BYTES
    starts = {0, *range(0, len(args), _BATCH), *(np.flatnonzero(np.diff(batch)) + 1).tolist()}
    return pairwise([*sorted(starts), len(args)])


def entries(
    sizes: Sequence[int], names: pl.Series, texts: pl.Series, first: int = 0
) -> pl.DataFrame:
    """A row for each argument of some calls. `sizes` says how many each call has."""
    calls = np.repeat(np.arange(first, first + len(sizes), dtype=np.uint32), sizes)
    return pl.DataFrame({"call": calls, "name": names, "text": texts}).with_columns(null=False)


def _decoded(args: pl.Series, first_call: int) -> pl.DataFrame:
    objects = decode(args.fill_null("{}").to_list())
    values = list(chain.from_iterable(map(dict.values, objects)))
    names, texts = list(chain.from_iterable(objects)), list(map(str, values))
    found = entries(list(map(len, objects)), text_column(names), text_column(texts), first_call)
    return found.with_columns(null=pl.Series([each is None for each in values], dtype=pl.Boolean))
