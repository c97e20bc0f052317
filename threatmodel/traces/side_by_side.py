"""Reading transcripts a family at a time, so that several processes or machines can share the work.

A family is the files that bear on each other: a session's, its sub-agents' and its forks'. It is
first guessed from how each file begins. Readers then say what each family's calls depend on, and
families that turn out to have any of that in common are read again as one.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from threatmodel.core.errors import InputError
from threatmodel.core.memory import collector_paused
from threatmodel.core.progress import progress
from threatmodel.policy.shell.workers import in_processes
from threatmodel.traces.batches import BATCH_ROWS, Format, batches_of
from threatmodel.traces.detect import FORMATS, stray_format
from threatmodel.traces.notes import Notes
from threatmodel.traces.records import records
from threatmodel.traces.source import Source
from threatmodel.traces.table import Stamp, stamp_of

Workers = Callable[[Callable[[Any], Any], list[Any]], AbstractContextManager[Iterable[Any]]]
"""Applies a function to each item, and gives the results in any order, to be read in the block."""

SHARE_BYTES = 24 * 1024 * 1024
_SHARES_WORTH_A_PROCESS = 3
_RECORDS_TRIED = 20


class File(NamedTuple):
    """What it takes to read a source in another process."""

    name: str
    path: Path
    stamp: Stamp
    frame: Any = None

    def source(self, known: Format, notes: Notes, with_text: bool = False) -> Source:
        stray = partial(stray_format, known)
        return Source(self.path, notes, self.frame, stray, with_text, shown_as=self.name)


Family = tuple[File, ...]


@dataclass(frozen=True)
class Share:
    """Families of one format, for one worker."""

    rank: int
    """The format's place in `FORMATS`."""
    families: dict[int, Family]


class _Reading(NamedTuple):
    rank: int
    notes: dict[int, Notes]
    """For each family that was read, by its number."""
    batches: list[pl.DataFrame]


def local_processes(job: Callable[[Any], Any], shares: list[Any]) -> AbstractContextManager[Any]:
    return in_processes(job, shares, len(shares) // _SHARES_WORTH_A_PROCESS)


def read_side_by_side(
    sources: Mapping[Format, Sequence[Source]], stamps: Mapping[str, Stamp], workers: Workers
) -> dict[Format, Iterator[pl.DataFrame]]:
    """For each format that has families, the batches that its `read` would give."""
    readers = {
        FORMATS.index(known): _Families(known, own, stamps)
        for known, own in sources.items()
        if known.kin
    }
    while shares := [share for reader in readers.values() for share in reader.unread()]:
        total = sum(len(family) for share in shares for family in share.families.values())
        with progress("Reading files", total) as advance:
            with workers(_read_visible, list(map(_without_frames, shares))) as readings:
                for reading in readings:
                    advance(readers[reading.rank].take(reading))
            for reader in readers.values():
                for share in reader.unread():
                    advance(reader.take(_read(share)))
                reader.join_tied()
    return {reader.known: reader.batches() for reader in readers.values()}


@collector_paused()
def _read(share: Share) -> _Reading:
    known, notes = FORMATS[share.rank], {number: Notes() for number in share.families}
    assert known.with_text
    calls = chain.from_iterable(
        known.with_text([file.source(known, notes[number]) for file in family])
        for number, family in share.families.items()
    )
    return _Reading(share.rank, notes, list(batches_of(calls)))


def _without_frames(share: Share) -> Share:
    families = share.families.items()
    return replace(share, families={n: f for n, f in families if all(e.frame is None for e in f)})


def _read_visible(share: Share) -> _Reading:
    """A worker's part. The caller reads the rest, and so meets any error itself."""
    visible = {
        number: family
        for number, family in share.families.items()
        if all(file.stamp and file.stamp == stamp_of(file.path) for file in family)
    }
    with suppress(InputError):
        return _read(replace(share, families=visible))
    return _Reading(share.rank, {}, [])


class _Families:
    """One format's files. A family has the number of its first file."""

    def __init__(
        self, known: Format, sources: Sequence[Source], stamps: Mapping[str, Stamp]
    ) -> None:
        self.known, self._all_notes = known, sources[0].notes
        self._files = [File(s.name, s.path.absolute(), stamps[s.name], s.frame) for s in sources]
        guesses = {n: _first_kin(known, source) for n, source in enumerate(sources)}
        self._members = {group[0]: group for group in connected(guesses)}
        self._notes: dict[int, Notes] = {}
        self._batches: list[pl.DataFrame] = []

    def unread(self) -> list[Share]:
        families = {
            number: tuple(self._files[each] for each in members)
            for number, members in self._members.items()
            if number not in self._notes
        }
        return list(shares_of(self.known, families))

    def take(self, reading: _Reading) -> int:
        """Keep what was read, and say how many files that was."""
        self._notes |= reading.notes
        self._batches += reading.batches
        return sum(len(self._members[number]) for number in reading.notes)

    def join_tied(self) -> None:
        """Make one unread family of those that should not have been read apart."""
        again = []
        for group in connected({n: self._notes[n].ties for n in self._members}):
            if len(group) > 1:
                members = sorted(chain.from_iterable(map(self._members.pop, group)))
                self._members[members[0]] = members
                again += [self._files[each].name for each in members]
                for number in group:
                    del self._notes[number]
        if again:
            self._batches = [each.filter(~pl.col("file").is_in(again)) for each in self._batches]

    def batches(self) -> Iterator[pl.DataFrame]:
        """In the order of the files, but never out of the order that a family was read in."""
        place = {file.name: number for number, file in enumerate(self._files)}
        self._all_notes.absorb([self._notes.pop(n) for n in sorted(self._members)], place)
        if not self._batches:
            return
        family = {self._files[each].name: n for n, own in self._members.items() for each in own}
        name = pl.col("file").cast(pl.String)
        order = name.replace_strict(place).cum_min(reverse=True).over(name.replace_strict(family))
        calls, self._batches = pl.concat(self._batches), []
        yield from calls.sort(order, maintain_order=True).iter_slices(BATCH_ROWS)


def shares_of(known: Format, families: Mapping[int, Family]) -> Iterator[Share]:
    some: dict[int, Family] = {}
    size = 0
    for number, family in families.items():
        some[number] = family
        size += sum(file.stamp[0] for file in family if file.stamp)
        if size >= SHARE_BYTES:
            yield Share(FORMATS.index(known), some)
            some, size = {}, 0
    if some:
        yield Share(FORMATS.index(known), some)


def _first_kin(known: Format, source: Source) -> list[Hashable]:
    assert known.kin
    first = islice(records(replace(source, notes=Notes(), stray=None)), _RECORDS_TRIED)
    return next(filter(None, (list(filter(None, known.kin(each.value))) for each in first)), [])


def connected(keys: Mapping[int, Iterable[Hashable]]) -> list[list[int]]:
    """The smallest groups of these numbers that have no key in common, each in the order given."""
    above = {number: number for number in keys}

    def top(number: int) -> int:
        while above[number] != number:
            above[number] = number = above[above[number]]
        return number

    holder: dict[Hashable, int] = {}
    for number, own in keys.items():
        for other in {holder.setdefault(key, number) for key in own}:
            above[top(number)] = top(other)
    groups: defaultdict[int, list[int]] = defaultdict(list)
    for number in keys:
        groups[top(number)].append(number)
    return list(groups.values())
