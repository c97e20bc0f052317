"""The one table of calls that every trace format is read into."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from threatmodel.core.errors import Problem
from threatmodel.core.findings import Finding
from threatmodel.core.terms import EFFECTS, ORIGINS, PROVENANCES
from threatmodel.policy.languages.engine.names import engine_arguments

LABELS = ("benign", "attack")

SCHEMA = pl.Schema(
    {
        "session": pl.String(),
        "agent": pl.String(),
        "parent_session": pl.String(),
        "id": pl.String(),
        "time": pl.Datetime("us", "UTC"),
        # As recorded, and as the rules see it.
        "tool": pl.String(),
        "engine_tool": pl.String(),
        # JSON text of the object as it was recorded. Null means not recorded.
        "args": pl.String(),
        # They are in the harness's own names, so the engine's rules see them translated.
        "native_args": pl.Boolean(),
        # Only the start was recorded: the last value may be cut, and later arguments missing.
        "args_cut": pl.Boolean(),
        "ok": pl.Boolean(),
        # Rises within a session, and is equal for calls that were issued together.
        "turn": pl.UInt32(),
        "origin": pl.Enum(ORIGINS),
        "recorded_provenance": pl.Enum(PROVENANCES),
        "recorded_effect": pl.Enum(EFFECTS),
        "recorded_rule": pl.Categorical(),
        # A person was asked about the call, and said no.
        "refused_by_user": pl.Boolean(),
        "label": pl.Enum(LABELS),
        # History from before this session's own calls. It passes on taint, and is not counted.
        "copied": pl.Boolean(),
        "harness": pl.Categorical(),
        # Claude Code's mode, opencode's agent, or Codex's approval policy/sandbox mode.
        "permission_mode": pl.Categorical(),
        # Folders of the machine that made the call. The project's `top` is `cwd` unless given.
        "cwd": pl.Categorical(),
        "top": pl.Categorical(),
        "home": pl.Categorical(),
        # Where a trace names no agent, its project folder or service can stand for one.
        "project": pl.Categorical(),
        "service": pl.Categorical(),
        "file": pl.Categorical(),
        "line": pl.UInt32(),
    }
)

Stamp = tuple[int, int] | None


def stamp_of(path: Path) -> Stamp:
    """A file's size and time of change. Unlike a digest, this does not slow reading down."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class TraceFile:
    """A file that was read, with its format and the number of calls counted from it."""

    path: str
    format: str
    calls: int
    stamp: Stamp = field(default=None, compare=False)
    """As it was just before it was read."""
    frame: Any = field(default=None, compare=False, repr=False)
    """The user's own DataFrame, if that stood in for the file."""
    may_have_text: bool = field(default=True, compare=False)
    """False if it is known to hold no prompt and no result."""

    @property
    def has_changed(self) -> bool:
        return self.stamp != stamp_of(Path(self.path))


@dataclass(frozen=True, eq=False, repr=False)
class Traces:
    """Tool calls, with everything that could not be read.

    `calls` has the columns of `SCHEMA`. Sessions may interleave, but each one's rows are in the
    order issued. Instances compare by identity, so that work on them can be cached.
    """

    calls: pl.DataFrame
    skipped: tuple[Problem, ...] = ()
    files: tuple[TraceFile, ...] = ()
    warnings: tuple[Finding, ...] = ()

    @cached_property
    def engine_args(self) -> pl.Series:
        """`args` as the engine's rules see them. `stored.py` reaches those that are on disk."""
        return engine_arguments(self.calls)

    def __len__(self) -> int:
        """The number of calls that count: copied history is left out."""
        return self.calls.height - int(self.calls["copied"].sum())

    def __repr__(self) -> str:
        return f"<Traces: {len(self):,} calls, {len(self.skipped):,} skipped>"
