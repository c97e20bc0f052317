"""Whether the engine's own audit log shows it receiving each agent's arguments."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from threatmodel.core.errors import InputError

if TYPE_CHECKING:
    from threatmodel.traces.table import Traces

_HEAD_BYTES = 256 * 1024
# A compressed or binary file has a zero byte, and only its reader can tell what it holds.
_SIGNS_OF_A_LOG = (b"policy_decision", b"tool_event", b"\0")

Stamped = tuple[Path, int, int]
"""A file, with its size and its time of change."""


def logged_arguments(traces: "Traces") -> Mapping[str, bool]:
    """For each agent in an audit log, whether its arguments arrived. "" is for unnamed agents."""
    import polars as pl

    from threatmodel.traces.formats.audit_log import FORMAT
    from threatmodel.traces.stored import lacks_arguments

    if not (logs := [file.path for file in traces.files if file.format == FORMAT.name]):
        return {}
    # A backend call leaves no arguments in the log, whatever the engine saw.
    logged = pl.col("file").cast(pl.String).is_in(logs) & pl.col("origin").ne_missing("backend")
    calls = traces.calls.with_columns(arrived=~lacks_arguments(traces)).filter(logged)
    arrived = calls.group_by(pl.col("agent").fill_null("")).agg(pl.col("arrived").any())
    blind = any(each.check == "engine-received-no-arguments" for each in traces.warnings)
    return {agent: seen for agent, seen in arrived.iter_rows() if seen or blind}


def audit_logs_in(folder: Path) -> "Traces | None":
    """The audit logs in a folder of traces, without the cost of reading the other files."""
    files = (path for path in sorted(folder.rglob("[!.]*")) if path.is_file())
    stamped = ((path, path.stat().st_size, path.stat().st_mtime_ns) for path in files)
    possible = tuple(filter(_may_be_a_log, stamped))
    return _read_logs(possible) if possible else None


@lru_cache(maxsize=1 << 14)
def _may_be_a_log(file: Stamped) -> bool:
    with suppress(OSError), file[0].open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
        return any(sign in head for sign in _SIGNS_OF_A_LOG)
    return False


@lru_cache(maxsize=2)
def _read_logs(files: tuple[Stamped, ...]) -> "Traces | None":
    """A file that cannot be read confirms nothing. Whatever replays it says what is wrong."""
    from threatmodel.traces.detect import detect
    from threatmodel.traces.formats.audit_log import FORMAT
    from threatmodel.traces.notes import Notes
    from threatmodel.traces.read import read_traces
    from threatmodel.traces.source import Source

    logs = []
    for path, _, _ in files:
        with suppress(InputError):
            logs += [path] if detect(Source(path, Notes()))[0] is FORMAT else []
    with suppress(InputError):
        return read_traces(logs) if logs else None
    return None
