"""The drafts that Undo and Redo step through, and the files that keep them over a reload."""

import hashlib
import secrets
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import replace_file
from threatmodel.widgets.bench.draft import Draft
from threatmodel.widgets.bench.on_disk import stamps

FOLDER = ".threatmodel"
MOST_STEPS = 200
_MOST_KEPT_BYTES = 4_000_000


class Step(NamedTuple):
    label: str
    """What was done, as in `remove the rule ask-pay`."""
    draft: Draft
    typing_in: str | None = None
    """Further typing in the same box is part of this step, and so is applying it."""


class Saved(NamedTuple):
    digest: str | None
    """The file's, when it was last opened or saved."""
    text: str
    """What saving the draft would have written then."""


@dataclass
class History:
    steps: list[Step]
    at: int = 0
    saved: dict[str, Saved] = field(default_factory=dict)

    @property
    def now(self) -> Step:
        return self.steps[self.at]

    def push(self, step: Step, ends_typing_in: str | None = None) -> None:
        box = step.typing_in or ends_typing_in
        goes_on = box and self.now.typing_in == box and self.at == len(self.steps) - 1
        self.steps = [*self.steps[: self.at + (not goes_on)], step][-MOST_STEPS:]
        if len(self.steps) > 1 and self.steps[-2].draft == step.draft:
            self.steps.pop()
        self.at = len(self.steps) - 1

    def rename(self, name: str) -> None:
        """Undo then stays in the newly named candidate, back to where it was opened."""
        old = self.now.draft.name
        for way in (range(self.at, -1, -1), range(self.at + 1, len(self.steps))):
            for at in way:
                if (step := self.steps[at]).draft.name != old:
                    break
                self.steps[at] = step._replace(draft=replace(step.draft, name=name))


class Shelf:
    """Each window writes a file of its own, so that two windows never write over each other."""

    def __init__(self, home: Path, subject: str) -> None:
        self._folder = home / FOLDER
        self._prefix = f"draft-{hashlib.sha256(subject.encode(errors='replace')).hexdigest()[:8]}-"
        self._own = self._folder / f"{self._prefix}{secrets.token_hex(4)}.json"
        self._taken: dict[Path, tuple[int, int]] = {}

    @property
    def in_use(self) -> bool:
        return bool(self._taken) or self._own.exists()

    def others(self) -> dict[Path, int]:
        """The drafts of other windows, the newest first, each with its time in nanoseconds."""
        found = stamps(self._folder.glob(f"{self._prefix}*.json"))
        new = (p for p, stamp in found.items() if p != self._own and self._taken.get(p) != stamp)
        return {path: found[path][0] for path in sorted(new, key=found.__getitem__, reverse=True)}

    def take(self, path: Path) -> History:
        """The file goes once its content is in this window's own, unless it is written again."""
        stamp = stamps([path])
        try:
            history = msgspec.json.decode(path.read_bytes(), type=History)
        except (OSError, msgspec.DecodeError) as error:
            raise InputError(f"cannot be read as a draft: {error}.", Location(str(path))) from None
        if not 0 <= history.at < len(history.steps):
            raise InputError("cannot be read as a draft: it has no steps.", Location(str(path)))
        self._taken |= stamp
        return history

    def keep(self, history: History) -> None:
        while len(content := msgspec.json.encode(history)) > _MOST_KEPT_BYTES and history.at:
            oldest = (history.at + 1) // 2
            history = replace(history, steps=history.steps[oldest:], at=history.at - oldest)
        try:
            self._folder.mkdir(exist_ok=True)
            if not (ignore := self._folder / ".gitignore").exists():
                ignore.write_text("*\n", encoding="utf-8")
            self._own.touch(0o600)  # Rules can hold credentials.
        except OSError as error:
            place = Location(str(self._folder))
            raise InputError(f"cannot be written: {error.strerror}.", place) from None
        replace_file(self._own, content)
        for path, stamp in stamps(self._taken).items():
            if self._taken[path] == stamp:
                with suppress(OSError):
                    path.unlink()
        self._taken.clear()
