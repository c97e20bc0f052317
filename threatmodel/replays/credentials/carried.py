"""The calls that carried a credential, and those that carried it outward."""

import re
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import polars as pl

from threatmodel.core.json_text import with_credentials
from threatmodel.core.masking import may_hold_credentials
from threatmodel.policy.commands.contacts import online_names
from threatmodel.policy.shell.workers import in_processes
from threatmodel.replays.inventory_tools import RecordedTool, uses_of
from threatmodel.runtimes.local_tools import LOCAL_TOOLS
from threatmodel.traces.stored import slices
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace

_BATCH, _WORTH_A_PROCESS = 500, 1_500
_FOUND: WeakKeyDictionary[Traces, pl.DataFrame] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Carried:
    calls: pl.DataFrame
    """The counted calls with a credential: row, session, agent, tool, outward, file and line."""

    @property
    def outward(self) -> pl.DataFrame:
        return self.calls.filter("outward")

    def summary(self) -> dict[str, int]:
        return {
            "calls": self.calls.height,
            "outward": self.outward.height,
            "outward_sessions": self.outward["session"].n_unique(),
        }


def carried_credentials(traces: Traces, workspace: Workspace) -> Carried:
    if traces not in _FOUND:
        _FOUND[traces] = pl.concat(map(_carrying, slices(traces))).sort("row")
    found = _FOUND[traces]
    outward = []
    if found.height:
        uses, places = uses_of(traces, workspace)
        sends = [_sends_out(use, workspace) for use in uses]
        each = zip(places[found["row"].to_numpy()].tolist(), found["networked"], strict=True)
        outward = [networked if sends[use] is None else sends[use] for use, networked in each]
    return Carried(
        found.drop("networked").with_columns(outward=pl.Series(outward, dtype=pl.Boolean))
    )


def _carrying(calls: pl.DataFrame) -> pl.DataFrame:
    """A call carries a credential if masking would hide something in its arguments."""
    likely = calls.filter(may_hold_credentials(calls["args"]) & ~calls["copied"])
    distinct = likely["args"].unique().to_list()
    batches = (distinct[at : at + _BATCH] for at in range(0, len(distinct), _BATCH))
    with in_processes(with_credentials, batches, len(distinct) // _WORTH_A_PROCESS) as found:
        texts = [text for some in found for text in some]
    return likely.filter(pl.col("args").is_in(texts)).select(
        *("row", "session", "agent", "tool", "file", "line"),
        networked=pl.col("args").str.contains(_network()),
    )


def _network() -> str:
    """Fits a line with an address, or with the words of a command that uses the network."""
    names = "|".join(r"\b.*\b".join(map(re.escape, name.split())) for name in online_names())
    pattern = rf"(?i)://|/dev/(?:tcp|udp)/|(?:\b|\\n)(?:{names}|push|publish|login)\b"
    # Unicode's word boundaries are many times slower in Rust.
    return pattern.replace(r"\b", r"(?-u:\b)")


def _sends_out(use: RecordedTool, workspace: Workspace) -> bool | None:
    """None for a shell, where it depends on the command. A tool that nobody lists may send."""
    if use.engine_tool == "bash" or any(tool.shell for tool in use.entries):
        return None
    if not use.entries:
        return use.engine_tool not in LOCAL_TOOLS
    sinks = workspace.inventory.sinks
    return any(
        tool.route == "web"
        or any(write.destination or sinks[write.sink].sends_out for write in tool.writes)
        for tool in use.entries
    )
