"""Remembers the files that a run has read, so that no result is saved over one of them.

A run is one command, or else a whole Python session.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from threatmodel.core.errors import InputError, Location, Problem


@dataclass
class _Run:
    inputs: set[Path] = field(default_factory=set)
    results: set[tuple[int, ...]] = field(default_factory=set)
    """The identity, size and time of each file that the run saved."""


_runs = [_Run()]


@contextmanager
def separate_run() -> Iterator[None]:
    """What is read in the block counts as an input only there."""
    _runs.append(_Run())
    try:
        yield
    finally:
        _runs.pop()


def note_input(path: Path) -> None:
    _runs[-1].inputs.add(path.absolute())


def note_result(path: Path) -> None:
    """The run may read this file back and still save it again, unless someone has edited it."""
    _runs[-1].results.add(_stamp(path.stat()))


def refuse_inputs(*paths: Path, also: Collection[Path] = ()) -> None:
    """Raises `InputError` for each of the files that the run has read, under whatever name.

    Those in `also` are refused even if the run saved them itself.
    """
    message = "is one of this run's inputs, so it is not replaced. Name another file."
    if read := [Location(str(path)) for path in paths if _is_input(path, also)]:
        raise InputError(Problem(message, place) for place in read)


def same_file(one: Path, other: Path) -> bool:
    with suppress(OSError, ValueError):
        return one.samefile(other)
    return False


def _is_input(path: Path, also: Collection[Path]) -> bool:
    run = _runs[-1]
    try:
        # Saving resolves the path, and so reaches a file even through `absent/..`.
        target = path.resolve()
        own = _stamp(target.stat()) in run.results
    except OSError:
        return False
    return any(same_file(target, each) for each in (*also, *(() if own else run.inputs)))


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
