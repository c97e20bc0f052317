"""What was read from the traces, and what of it the inventory does not know."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from threatmodel.core.findings import Finding
from threatmodel.policy.columns.arrays import text_column
from threatmodel.replays.calls import calls_of
from threatmodel.replays.credentials.carried import Carried, carried_credentials
from threatmodel.replays.inventory_tools import RecordedTool, uses_of
from threatmodel.replays.overview.input_schemas import broken_schemas
from threatmodel.traces.stored import lacks_arguments
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace


@dataclass(frozen=True, eq=False)
class Overview:
    """Its tables are unmasked."""

    traces: Traces
    has_inventory: bool
    sessions: int
    start: datetime | None
    end: datetime | None
    untimed: int
    formats: pl.DataFrame
    agents: pl.DataFrame
    tools: pl.DataFrame
    """Its `inventory` is listed, missing, 'not listed for its agent', or null if there is none."""
    credentials: Carried
    findings: tuple[Finding, ...]

    @property
    def unlisted(self) -> pl.DataFrame:
        return self.tools.filter(pl.col("inventory") != "listed")

    def summary(self) -> dict[str, Any]:
        return {
            "calls": len(self.traces),
            "sessions": self.sessions,
            "start": self.start and self.start.isoformat(),
            "end": self.end and self.end.isoformat(),
            "without_time": self.untimed,
            "without_arguments": self.tools["without_arguments"].sum(),
            "cut_arguments": self.tools["cut_arguments"].sum(),
            "skipped": len(self.traces.skipped),
        }

    def to_json(self) -> dict[str, Any]:
        return {
            **self.summary(),
            "formats": self.formats.to_dicts(),
            "agents": self.agents.to_dicts(),
            "tools": self.tools.to_dicts(),
            "unlisted_tools": self.unlisted["tool"].unique(maintain_order=True).to_list(),
            "credentials": self.credentials.summary(),
            "skipped_places": skipped_table(self.traces).to_dicts(),
            "findings": [each.to_json() for each in (*self.traces.warnings, *self.findings)],
        }


def overview(traces: Traces, workspace: Workspace) -> Overview:
    calls = calls_of(traces)
    has_inventory = workspace.root is not None
    uses, places = uses_of(traces, workspace)
    standing = [_standing(use, workspace) if has_inventory else None for use in uses]
    table = (
        traces.calls.select("agent", "tool", "engine_tool", "time", "args_cut", "file")
        .with_columns(
            session=calls.session,
            bare=lacks_arguments(traces),
            inventory=pl.Series(standing, dtype=pl.String).gather(places),
        )
        .filter(calls.counted)
    )
    known = pl.col("agent").is_in(list(workspace.inventory.agents)).fill_null(False)
    agents = table.group_by("agent").agg(sessions=pl.n_unique("session"), calls=pl.len())
    tools = table.group_by("tool", "engine_tool", "inventory").agg(
        calls=pl.len(), without_arguments=pl.sum("bare"), cut_arguments=pl.sum("args_cut")
    )
    start, end = table.select(pl.min("time"), end=pl.max("time")).row(0)
    return Overview(
        traces,
        has_inventory,
        calls.sessions,
        start,
        end,
        table["time"].null_count(),
        _formats(traces, dict(table["file"].value_counts().iter_rows())),
        _busiest_first(agents.with_columns(in_inventory=known if has_inventory else None)),
        _busiest_first(tools),
        carried_credentials(traces, workspace),
        broken_schemas(traces, workspace),
    )


def skipped_table(traces: Traces) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "place": text_column([str(each.location or "") for each in traces.skipped]),
            "reason": text_column([each.message for each in traces.skipped]),
        }
    )


def _standing(use: RecordedTool, workspace: Workspace) -> str:
    if not use.entries:
        return "missing"
    known = use.agent in workspace.inventory.agents
    return "not listed for its agent" if known and not use.listed else "listed"


def _formats(traces: Traces, calls_in: dict[str, int]) -> pl.DataFrame:
    files = Counter(file.format for file in traces.files)
    calls: Counter[str] = Counter()
    for file in traces.files:
        calls[file.format] += calls_in.get(file.path, 0)
    rows = [(name, files[name], calls[name]) for name in files]
    return _busiest_first(pl.DataFrame(rows, ["format", "files", "calls"], orient="row"))


def _busiest_first(table: pl.DataFrame) -> pl.DataFrame:
    names = table.select(pl.col(pl.String)).columns
    order = table.sort(names, nulls_last=True)
    return order.sort("calls", descending=True, maintain_order=True)
