"""The files that the user's paths and patterns name, each once and in a steady order."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.findings import Finding
from threatmodel.traces.notes import Notes

_BOOKKEEPING = re.compile(r"\.(git|gitkeep|gitignore|DS_Store)|.*\.db-(wal|shm)")
# What harnesses keep beside their transcripts. None of it records a call.
_BESIDE_TRANSCRIPTS = re.compile(
    r"""/agent-[^/]+\.meta\.json$ | /subagents/workflows/[^/]+/journal\.jsonl$
    | /projects/-[^/]*/(sessions-index\.json$ | memory/.*\.md$ | [0-9a-f-]{36}/workflows/)
    | /session-state/(\.[^/]+/ | [0-9a-f-]{36}/(?!events\.jsonl))""",
    re.VERBOSE,
)
# Folders whose files may look like traces, and are not.
_PASSED_OVER = {
    ".ipynb_checkpoints": "Jupyter keeps stale copies of files there",
    "tool-results": "Claude Code keeps what tools returned there",
}


class Found(NamedTuple):
    path: Path
    # Named by the user, and not merely inside a folder or fitting a pattern.
    named: bool


def find_files(names: Iterable[str | os.PathLike[str]], notes: Notes) -> list[Found]:
    found: dict[Path, Found] = {}
    missing = []
    real_folder = cache(_real)
    for name in (os.fspath(name) for name in names):
        path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path's raises for an unknown user
        named = os.path.lexists(path)
        matches = [path] if named else _matches(str(path))
        if not (name and matches):
            missing.append(Problem("no such file or folder.", Location(name or "''")))
            continue
        for match in matches:
            for file in _walk(match, notes, set()) if match.is_dir() else [match]:
                real = _real(file) if file.is_symlink() else real_folder(file.parent) / file.name
                if not (named and file == path) and _BESIDE_TRANSCRIPTS.search(real.as_posix()):
                    continue
                if real not in found or (named and file == path):
                    found[real] = Found(file, named and file == path)
    if missing:
        raise InputError(missing)
    return list(found.values())


def _real(path: Path) -> Path:
    """Unlike `Path.resolve`, this does not raise for a loop of links."""
    return Path(os.path.realpath(path))


def _matches(pattern: str) -> list[Path]:
    paths = glob.glob(pattern, recursive=True)  # noqa: PTH207 - Path.glob takes no absolute pattern
    return sorted(map(Path, paths), key=_natural)


def _walk(folder: Path, notes: Notes, seen: set[Path]) -> Iterator[Path]:
    """Files first, so that a session's own file comes before those of its sub-agents."""
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    try:
        entries = [entry for entry in folder.iterdir() if not _BOOKKEEPING.fullmatch(entry.name)]
        entries.sort(key=lambda entry: (entry.is_dir(), _natural(entry)))
    except OSError as error:
        notes.skip(f"cannot be read: {error.strerror}.", Location(str(folder)))
        return
    for entry in entries:
        if why := _PASSED_OVER.get(entry.name):
            message = f"This folder was not read, as {why}."
            place = Location(str(entry))
            notes.warn(Finding("folder-not-read", "low", message, (entry.name,), location=place))
        elif entry.is_dir():
            yield from _walk(entry, notes, seen)
        else:
            yield entry


def _natural(path: Path) -> tuple[list[str | int], str]:
    """Puts part-2 before part-10."""
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if n % 2 else piece for n, piece in enumerate(pieces)], str(path)
