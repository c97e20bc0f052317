"""Reading traces again for their prompts and results, which the table of calls never holds."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Set
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

import polars as pl

from threatmodel.core.errors import InputError
from threatmodel.policy.shell.workers import processes_for
from threatmodel.traces.batches import Call
from threatmodel.traces.detect import FORMATS
from threatmodel.traces.notes import Notes
from threatmodel.traces.side_by_side import File, connected, in_shares
from threatmodel.traces.table import Traces

_CALLS_WORTH_A_PROCESS = 25_000


class Said(NamedTuple):
    """What the user typed before a call, and what the call returned. None if not recorded."""

    prompt: str | None = None
    result: str | None = None


@dataclass(frozen=True, eq=False)
class Rereading:
    """Some whole families, with the files that hold them. Another process can do it."""

    calls: pl.DataFrame
    """Each one's `row` in the traces, `family`, `file`, `line`, `session` and `id`."""
    groups: list[list[File]]
    """Files that must be read together."""

    def texts(self) -> Iterator[dict[int, Said]]:
        """Each family's rows with their texts, once it is complete, so that few are in memory.

        A row that is no longer in its file comes without text.
        """
        rows, families, *keys = (column.to_list() for column in self.calls)
        # Calls that are alike in all four wait in line, each pointing to the next.
        waiting: dict[Hashable, int | None] = {}
        following: list[int | None] = [None] * len(rows)
        for place, key in zip(
            reversed(range(len(rows))), zip(*map(reversed, keys), strict=True), strict=True
        ):
            following[place], waiting[key] = waiting.get(key), place
        missing = Counter(families)
        found: defaultdict[int, dict[int, Said]] = defaultdict(dict)
        for call in chain.from_iterable(map(_calls, self.groups)):
            key = call.source.name, call.line, call.session, call.id
            if (at := waiting.get(key)) is not None:
                waiting[key], family = following[at], families[at]
                found[family][rows[at]] = Said(call.prompt, call.result)
                if len(found[family]) == missing[family]:
                    del missing[family]
                    yield found.pop(family)
        for row, family in zip(rows, families, strict=True) if missing else ():
            if family in missing:
                found[family].setdefault(row, Said())
        yield from found.values()


def rereadings(traces: Traces, family: list[int], only: Set[int] | None = None) -> list[Rereading]:
    """The work in shares. With `only`, just the families with those rows and some text.

    `family` numbers each row's session together with its sub-agents.
    """
    calls = traces.calls.select(
        pl.int_range(pl.len(), dtype=pl.UInt32).alias("row"),
        pl.Series("family", family, pl.Int64),
        *(pl.col("file").cast(pl.String), "line", "session", "id"),
    )
    with_text = {file.path for file in traces.files if file.may_have_text}
    if only is not None:
        for chosen in (pl.col("row").is_in(list(only)), pl.col("file").is_in(list(with_text))):
            calls = calls.filter(pl.col("family").is_in(pl.col("family").filter(chosen).implode()))
    shares = list(in_shares(dict(enumerate(_by_family(traces, calls)))))
    share_of = {f.name: n for n, share in enumerate(shares) for own in share.values() for f in own}
    number = pl.col("file").replace_strict(share_of, default=None, return_dtype=pl.UInt32)
    parts = calls.with_columns(share=number).partition_by("share", as_dict=True, include_key=False)
    found = []
    # The largest go first, so that the processes end together.
    for n, share in sorted(enumerate(shares), key=lambda each: -parts[each[0],].height):
        groups = [[file for file in own if file.name in with_text] for own in share.values()]
        # A file of very many calls is read by several processes, each for some of its families.
        count = max(processes_for(parts[n,].height // _CALLS_WORTH_A_PROCESS), 1)
        pieces = parts[n,].group_by(pl.col("family").hash().alias("piece") % count)
        found += [Rereading(piece, groups) for _, piece in pieces]
    return found


def _calls(files: list[File]) -> Iterator[Call]:
    for rank, own in groupby(files, lambda file: file.rank):
        if read := FORMATS[rank].with_text:
            # The calls of a file that has gone are counted among those with no result.
            with suppress(InputError):
                yield from read([file.source(Notes(), with_text=True) for file in own])


def _by_family(traces: Traces, calls: pl.DataFrame) -> list[list[File]]:
    """The smallest groups of files that keep each family together."""
    held = dict(calls.group_by("file").agg(pl.col("family").unique()).iter_rows())
    of_session = dict(calls.select("session", "family").unique().iter_rows())
    ranks = {known.name: rank for rank, known in enumerate(FORMATS)}
    files = [File(ranks[f.format], f.path, Path(f.path), f.stamp, f.frame) for f in traces.files]

    def ties(file: File) -> list[Hashable]:
        own = held.get(file.name, [])
        if not FORMATS[file.rank].file_a_session:
            return [*own, FORMATS[file.rank].name]
        # A sub-agent's file may only repeat calls, yet have their results. Its folder says whose.
        return [*own, *(of_session[part] for part in file.path.parts if part in of_session)]

    groups = connected({number: ties(file) for number, file in enumerate(files)})
    every = ([files[number] for number in group] for group in groups)
    return [group for group in every if any(file.name in held for file in group)]
