"""How many processes some files are worth. A command asks this before it has imported much."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from threatmodel.policy.shell.workers import processes_for, start_early

SHARE_BYTES = 16 * 1024 * 1024
SHARES_WORTH_A_PROCESS = 3


def start_readers(names: Iterable[str]) -> None:
    """Start the workers that reading these files and folders is likely to need."""
    size = 0
    # A fault in a name is reported when the files are read.
    with suppress(OSError, ValueError):
        for file in (file for name in names for file in _files(name)):
            shares, size = size // SHARE_BYTES, size + file.stat().st_size
            if size // SHARE_BYTES > shares:
                worth = size // SHARE_BYTES // SHARES_WORTH_A_PROCESS
                start_early("threatmodel.traces.side_by_side", worth)
                if processes_for(worth) < worth:
                    return


def _files(name: str) -> Iterator[Path]:
    if Path(name).is_file():
        yield Path(name)
    for folder, _, files in os.walk(name):
        yield from (Path(folder, file) for file in files)
