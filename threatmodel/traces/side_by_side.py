"""Reading transcripts a family at a time, so that several processes or machines can share the work.

A family is the files that bear on each other: a session's, its sub-agents' and its forks'. It is
first guessed from how each file begins. Readers then say what each family's calls depend on, and
families that turn out to have any of that in common are read again as one.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from threatmodel.core.errors import InputError
from threatmodel.core.memory import collector_paused
from threatmodel.core.progress import progress
from threatmodel.policy.shell.workers import in_processes
from threatmodel.traces.batches import BATCH_ROWS, Call, Format, batches_of
from threatmodel.traces.detect import FORMATS, stray_format
from threatmodel.traces.notes import Notes
from threatmodel.traces.readers import SHARE_BYTES, SHARES_WORTH_A_PROCESS
from threatmodel.traces.source import Source
from threatmodel.traces.table import Stamp, stamp_of

Workers = Callable[[Callable[[Any], Any], list[Any]], AbstractContextManager[Iterable[Any]]]
"""Applies a function to each item, and gives the results in any order, to be read in the block."""


class File(NamedTuple):
    """What it takes to read a source in another process."""

    rank: int
    """Its format's place in `FORMATS`."""
    name: str
    path: Path
    stamp: Stamp
    frame: Any = None

    def source(self, notes: Notes, with_text: bool = False) -> Source:
        stray = partial(stray_format, FORMATS[self.rank])
        return Source(self.path, notes, self.frame, stray, with_text, shown_as=self.name)


Share = dict[int, list[File]]
"""Families for one worker, each under the number of its first file."""


class _Reading(NamedTuple):
    notes: dict[int, Notes]
    """For each family that was read."""
    batches: list[pl.DataFrame]


def local_processes(job: Callable[[Any], Any], shares: list[Any]) -> AbstractContextManager[Any]:
    return in_processes(job, shares, len(shares) // SHARES_WORTH_A_PROCESS)


@collector_paused()
def read_side_by_side(
    sources: Mapping[Format, Sequence[Source]],
    stamps: Mapping[str, Stamp],
    notes: Notes,
    workers: Workers,
) -> dict[Format, Iterator[pl.DataFrame]]:
    """For each format with a file a session, the batches that its `read` would give."""
    formats = [known for known in sources if known.file_a_session]
    chosen = [(known, source) for known in formats for source in sources[known]]
    families = _Families(
        [
            File(
                FORMATS.index(known), each.name, each.path.absolute(), stamps[each.name], each.frame
            )
            for known, each in chosen
        ],
        connected({number: each.kin for number, (_, each) in enumerate(chosen)}),
    )
    while unread := families.unread():
        on_disk = {n: own for n, own in unread.items() if all(f.frame is None for f in own)}
        with progress("Reading files", sum(map(len, unread.values()))) as advance:
            with workers(_read_visible, list(in_shares(on_disk))) as readings:
                for reading in readings:
                    advance(families.take(reading))
            for share in in_shares(families.unread()):
                advance(families.take(_read(share)))
        families.join_tied()
    return {known: families.batches(known, notes) for known in formats}


def _read(share: Share) -> _Reading:
    notes = {number: Notes() for number in share}

    def calls(number: int) -> Iterable[Call]:
        read = FORMATS[share[number][0].rank].with_text
        assert read
        return read([file.source(notes[number]) for file in share[number]])

    return _Reading(notes, list(batches_of(chain.from_iterable(map(calls, share)))))


@collector_paused()
def _read_visible(share: Share) -> _Reading:
    """A worker's part. The caller reads the rest, and so meets any error itself."""
    visible = {
        number: family
        for number, family in share.items()
        if all(file.stamp and file.stamp == stamp_of(file.path) for file in family)
    }
    with suppress(InputError):
        return _read(visible)
    return _Reading({}, [])


class _Families:
    def __init__(self, files: list[File], guessed: list[list[int]]) -> None:
        self._files = files
        self._members = {group[0]: group for group in guessed}
        self._notes: dict[int, Notes] = {}
        self._batches: list[pl.DataFrame] = []

    def unread(self) -> Share:
        return {
            number: [self._files[each] for each in members]
            for number, members in self._members.items()
            if number not in self._notes
        }

    def take(self, reading: _Reading) -> int:
        """Keep what was read, and say how many files that was."""
        self._notes |= reading.notes
        self._batches += reading.batches
        return sum(len(self._members[number]) for number in reading.notes)

    def join_tied(self) -> None:
        """Make one unread family of those that should not have been read apart."""
        ties = {n: zip(repeat(self._files[n].rank), self._notes[n].ties) for n in self._members}
        again = []
        for group in connected(ties):
            if len(group) > 1:
                members = sorted(chain.from_iterable(map(self._members.pop, group)))
                self._members[members[0]] = members
                again += [self._files[each].name for each in members]
                for number in group:
                    del self._notes[number]
        if again:
            self._batches = [each.filter(~pl.col("file").is_in(again)) for each in self._batches]

    def batches(self, known: Format, notes: Notes) -> Iterator[pl.DataFrame]:
        """In the order of the files, but never out of the order that a family was read in."""
        own = [n for n in sorted(self._members) if FORMATS[self._files[n].rank] is known]
        place = {self._files[each].name: each for n in own for each in self._members[n]}
        notes.absorb([self._notes.pop(number) for number in own], place)
        if not self._batches:
            return
        family = {self._files[each].name: n for n in own for each in self._members[n]}
        name = pl.col("file").cast(pl.String)
        order = name.replace_strict(place).cum_min(reverse=True).over(name.replace_strict(family))
        calls, is_own = pl.concat(self._batches), name.is_in(list(place))
        calls, self._batches = calls.filter(is_own), [calls.filter(~is_own)]
        yield from calls.sort(order, maintain_order=True).iter_slices(BATCH_ROWS)


def in_shares(families: Share) -> Iterator[Share]:
    share: Share = {}
    size = 0
    for number, family in families.items():
        share[number] = family
        size += sum(file.stamp[0] for file in family if file.stamp)
        if size >= SHARE_BYTES:
            yield share
            share, size = {}, 0
    if share:
        yield share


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
