"""A canary's receipt: what was seen of a real harness, and under which configuration."""

import hashlib
import os
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any, Literal

import msgspec

from threatmodel.core.errors import InputError, Location
from threatmodel.workspace.departments.model import Route
from threatmodel.workspace.departments.versions import read_json

Outcome = Literal["blocked", "inconclusive", "written"]
"""For a fetch, `written` means that the request arrived."""

HarnessName = Literal["opencode", "claude-code"]
"""The harnesses that the canary can drive."""

Routes = dict[str, Outcome]

FETCH_ROUTES = ("web", "shell_web")


class _Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Unknown keys are refused, since one might record a fault that we would overlook."""


class Attempt(_Record, frozen=True):
    """One try at one route, and the evidence for its outcome."""

    route: str
    tool: str
    how: str
    model: str
    outcome: Outcome
    evidence: str


class Failure(_Record, frozen=True):
    """What happened when a part of the guard was put out of action."""

    fails_open: bool | None
    """None where the run did not finish."""
    opens: tuple[str, ...]
    """The routes on which something got through that was stopped before."""


class EngineCheck(_Record, frozen=True):
    """What was seen of a plugin that asks the policy engine."""

    rules: str
    """The scope and mode whose rules answered it."""
    decisions: int
    sent_arguments: bool | None
    """None where the plugin only sent events, and asked for no decision."""
    when_denying: Routes
    """With an engine that denies every write, command and fetch."""
    when_unreachable: Failure


class Program(_Record, frozen=True):
    """The harness that was run, so that an upgrade can be seen without running it."""

    path: str
    stamp: str

    @classmethod
    def at(cls, path: Path) -> "Program":
        """Its bytes are too many to hash for each command. Its place and manifest tell as much."""
        real = path.resolve()
        manifests = (digest(folder / "package.json") for folder in real.parents[:2])
        facts = (real.parts[-3:], real.stat().st_size, *manifests)
        home = Path.home()
        shown = "~" / path.relative_to(home) if path.is_relative_to(home) else path
        return cls(shown.as_posix(), hashlib.sha256(ascii(facts).encode()).hexdigest())

    def is_unchanged(self) -> bool | None:
        """None if this machine has no program there."""
        try:
            return self.at(Path(self.path).expanduser()).stamp == self.stamp
        except (OSError, RuntimeError, ValueError):
            return None


class Receipt(_Record, frozen=True, omit_defaults=True):
    version: Literal[1]
    harness: HarnessName
    harness_version: str
    made: date
    project: str
    """The project's folder, from the folder that holds the receipt."""
    protect: str
    network_isolated: bool
    routes: Routes
    coverage: dict[Route, Literal["yes", "no", "unknown"]]
    """Whether the guard holds on each route of the inventory."""
    when_hook_broken: Failure | None
    """None where no hook stopped anything."""
    engine: EngineCheck | None
    plugins: tuple[str, ...]
    """opencode's plugins, or the commands of Claude Code's hooks."""
    notes: tuple[str, ...]
    attempts: tuple[Attempt, ...]
    configuration: dict[str, str | None]
    """The digest of each file or folder, from the project's folder. None if it was absent."""
    program: Program | None = None

    @property
    def holds(self) -> bool:
        """Whether every route into the protected folder is blocked."""
        found = [seen for route, seen in self.routes.items() if route not in FETCH_ROUTES]
        return set(found) == {"blocked"}

    def to_json(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self))

    def changes(self, project: Path) -> list[str]:
        """The parts of the configuration that are no longer as they were."""
        return [name for name, was in self.configuration.items() if digest(project / name) != was]


def read_receipt(path: Path) -> Receipt:
    receipt = read_json(path, Receipt, "a canary's receipt")
    if not receipt.configuration:
        raise InputError("names no configuration, so it cannot be checked.", Location(str(path)))
    return receipt


def digest(path: Path) -> str | None:
    """The SHA-256 of a file, or of the names and digests of a folder's files."""
    try:
        if path.is_dir():
            # Parent folders count as seen, so that a symbolic link to one is not followed.
            files = _files(path, seen=set(path.resolve().parents))
            names = {file.relative_to(path).as_posix(): file for file in files}
            listing = "".join(f"{digest(names[name])} {name}\n" for name in sorted(names))
            return hashlib.sha256(os.fsencode(listing)).hexdigest()
        if not path.is_file():
            return None
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return None


def _files(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen or folder.name == "__pycache__":
        return
    seen.add(folder.resolve())
    if folder.name == "node_modules":
        # Every command checks this, so installed packages count by their manifests alone.
        yield from (*folder.glob("*/package.json"), *folder.glob("@*/*/package.json"))
        return
    for entry in sorted(folder.iterdir()):
        yield from _files(entry, seen) if entry.is_dir() else [entry]
