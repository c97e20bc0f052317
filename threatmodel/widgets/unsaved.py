"""The form's edits, kept on disk until they are saved, so that a reload or a crash loses none."""

import json
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

from threatmodel.core.files import replace_file
from threatmodel.core.locks import locked

FOLDER = ".unsaved"
Edit = list[Any]
"""An action's name and its arguments, as JSON can hold them."""


class Unsaved:
    """Each open form writes a list of its own, so that two people never overwrite each other's."""

    def __init__(self, root: Path, department: Path) -> None:
        self._root, self._department = root, department
        self._own = root / FOLDER / f"{department.name}.{secrets.token_hex(4)}"
        self._continued: Path | None = None

    def read(self) -> list[Edit]:
        """The newest edits that any form has left for this department."""
        for file, department in _lists(self._root).items():
            with suppress(OSError, ValueError, TypeError):
                if department.name == self._department.name:
                    edits = list(json.loads(file.read_bytes()))
                    self._continued = file
                    return edits
        return []

    def write(self, edits: list[Edit]) -> None:
        if edits:
            with locked(self._own):
                replace_file(self._own, json.dumps(edits).encode())
        else:
            self._own.unlink(missing_ok=True)
        if self._continued:
            self._continued.unlink(missing_ok=True)
            self._continued = None


def with_unsaved_edits(root: Path) -> set[Path]:
    """The departments' files, some of which may never have been saved."""
    return set(_lists(root).values())


def _lists(root: Path) -> dict[Path, Path]:
    """Each list of edits, the newest first, with the file that it is for."""
    times = {}
    for file in (root / FOLDER).glob("[!.]*"):
        with suppress(OSError):
            times[file] = file.stat().st_mtime_ns
    newest = sorted(times, key=times.__getitem__, reverse=True)
    return {file: root / "departments" / file.stem for file in newest}
