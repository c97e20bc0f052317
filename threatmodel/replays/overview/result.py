"""What was read from the traces, and what of it the inventory does not know."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from threatmodel.core.findings import Finding
from threatmodel.policy.columns.arrays import text_column
from threatmodel.render.result import Result
from threatmodel.replays.budgets import ceilings as budgets
from threatmodel.replays.calls import calls_of
from threatmodel.replays.cluster import Scheduler, readers_of
from threatmodel.replays.credentials.carried import Carried, carried_credentials
from threatmodel.replays.decision_table import for_users, masked_arguments
from threatmodel.replays.inventory_tools import RecordedTool, uses_of
from threatmodel.replays.overview.input_schemas import broken_schemas
from threatmodel.replays.overview.permissions import recorded_permissions
from threatmodel.replays.selection import When, select
from threatmodel.traces import read
from threatmodel.traces.stored import arguments, lacks_arguments
from threatmodel.traces.table import SCHEMA
from threatmodel.traces.table import Traces as Model
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Traces(Result):
    """What was read. Credentials are masked in all that it shows, but not in `*_counts`."""

    model: Model
    """The real values, unmasked."""
    _workspace: Workspace

    def __len__(self) -> int:
        return len(self.model)

    @property
    def warnings(self) -> tuple[Finding, ...]:
        return self.model.warnings

    def select(
        self, agent: str | None = None, since: When | None = None, until: When | None = None
    ) -> Self:
        """One agent's calls, or one period's. Earlier calls still taint their sessions."""
        return replace(self, model=select(self.model, self._workspace, agent, since, until))

    @cached_property
    def calls(self) -> "pd.DataFrame":
        """A row for each call, in order.

        `args` is what the rules see, and `recorded_args` what the trace says. None if it has none.
        """
        rows = (~self.model.calls["copied"]).arg_true()
        shown = [name for name in SCHEMA if name not in ("args", "native_args", "copied")]
        frame = for_users(self.model.calls.select(shown)[rows]).set_index(rows.to_numpy())
        seen = masked_arguments(arguments(self.model, rows))
        recorded = seen.copy()
        native = self.model.calls["native_args"].gather(rows).arg_true()
        texts = arguments(self.model, rows.gather(native), recorded=True)
        for place, each in zip(native.to_list(), masked_arguments(texts), strict=True):
            recorded[place] = each
        frame.insert(shown.index("args_cut"), "args", seen)
        frame["recorded_args"] = recorded
        return frame.rename_axis("row")

    @property
    def agents(self) -> "pd.DataFrame":
        """Sessions and calls for each agent."""
        return for_users(self.agent_counts)

    @property
    def table(self) -> "pd.DataFrame":
        """Calls for each tool, and whether the inventory lists it."""
        return for_users(self.tool_counts)

    tools = table

    @property
    def credentials(self) -> "pd.DataFrame":
        """The calls that carried a credential, and whether to an outward tool."""
        carried = self.carried.calls
        return for_users(carried.drop("row")).set_index(carried["row"].to_numpy())

    @property
    def skipped(self) -> "pd.DataFrame":
        """Each line or file that could not be read, with the reason."""
        return for_users(self._skipped())

    def summary(self) -> dict[str, Any]:
        start, end = self.period
        return {
            "calls": len(self),
            "sessions": calls_of(self.model).sessions,
            "start": start and start.isoformat(),
            "end": end and end.isoformat(),
            "without_time": self._counted["time"].null_count(),
            "without_arguments": self.tool_counts["without_arguments"].sum(),
            "cut_arguments": self.tool_counts["cut_arguments"].sum(),
            "skipped": len(self.model.skipped),
        }

    def to_json(self) -> dict[str, Any]:
        return {
            **self.summary(),
            "formats": self.format_counts.to_dicts(),
            "agents": self.agent_counts.to_dicts(),
            "tools": self.tool_counts.to_dicts(),
            "unlisted_tools": self.unlisted_counts["tool"].unique(maintain_order=True).to_list(),
            **recorded_permissions(self.model).to_json(),
            "credentials": self.carried.summary(),
            "skipped_places": self._skipped().to_dicts(),
            "findings": [each.to_json() for each in (*self.warnings, *self.schema_findings)],
        }

    def budget(
        self, max_calls: int | None = None, max_repeats: int | None = None
    ) -> budgets.Budget:
        """Which sessions a ceiling on calls, or on repeats of one call, would have stopped."""
        return budgets.budget(self.model, max_calls, max_repeats)

    @property
    def has_inventory(self) -> bool:
        return self._workspace.root is not None

    @property
    def period(self) -> tuple[datetime | None, ...]:
        """The times of the first call and the last."""
        return self._counted.select(pl.min("time"), end=pl.max("time")).row(0)

    @cached_property
    def format_counts(self) -> pl.DataFrame:
        calls_in = dict(self._counted["file"].value_counts().iter_rows())
        files = Counter(file.format for file in self.model.files)
        calls: Counter[str] = Counter()
        for file in self.model.files:
            calls[file.format] += calls_in.get(file.path, 0)
        rows = [(name, files[name], calls[name]) for name in files]
        return _busiest_first(pl.DataFrame(rows, ["format", "files", "calls"], orient="row"))

    @cached_property
    def agent_counts(self) -> pl.DataFrame:
        known = pl.col("agent").is_in(list(self._workspace.inventory.agents)).fill_null(False)
        counts = self._counted.group_by("agent").agg(
            sessions=pl.n_unique("session"), calls=pl.len()
        )
        return _busiest_first(
            counts.with_columns(in_inventory=known if self.has_inventory else None)
        )

    @cached_property
    def tool_counts(self) -> pl.DataFrame:
        """Its `inventory` is listed, missing, 'not listed for its agent', or null without one."""
        counts = self._counted.group_by("tool", "engine_tool", "inventory").agg(
            calls=pl.len(), without_arguments=pl.sum("bare"), cut_arguments=pl.sum("args_cut")
        )
        return _busiest_first(counts)

    @property
    def unlisted_counts(self) -> pl.DataFrame:
        return self.tool_counts.filter(pl.col("inventory") != "listed")

    @cached_property
    def carried(self) -> Carried:
        return carried_credentials(self.model, self._workspace)

    @cached_property
    def schema_findings(self) -> tuple[Finding, ...]:
        """The calls that break their tool's input schema."""
        return broken_schemas(self.model, self._workspace)

    @cached_property
    def _counted(self) -> pl.DataFrame:
        calls = calls_of(self.model)
        uses, places = uses_of(self.model, self._workspace)
        standing = [_standing(use, self._workspace) if self.has_inventory else None for use in uses]
        return (
            calls.table.select("agent", "tool", "engine_tool", "time", "args_cut", "file")
            .with_columns(
                session=calls.session,
                bare=lacks_arguments(self.model),
                inventory=pl.Series(standing, dtype=pl.String).gather(places),
            )
            .filter(calls.counted)
        )

    def _skipped(self) -> pl.DataFrame:
        places = text_column([str(each.location or "") for each in self.model.skipped])
        reasons = text_column([each.message for each in self.model.skipped])
        return pl.DataFrame({"place": places, "reason": reasons})


Given = Traces | Model | str | PathLike[str] | Iterable[Any]
"""Traces that have been read, or whatever `read_traces` takes."""


def as_traces(
    given: Given,
    workspace: Workspace,
    agent: str | None = None,
    since: When | None = None,
    until: When | None = None,
    scheduler: Scheduler | None = None,
) -> Model:
    """What a user passed as traces, ready for any question about this workspace."""
    found = given.model if isinstance(given, Traces) else given
    if not isinstance(found, Model):
        found = read.read_traces(found, workers=readers_of(scheduler))
    return select(found, workspace, agent, since, until)


def _standing(use: RecordedTool, workspace: Workspace) -> str:
    if not use.entries:
        return "missing"
    known = use.agent in workspace.inventory.agents
    return "not listed for its agent" if known and not use.listed else "listed"


def _busiest_first(table: pl.DataFrame) -> pl.DataFrame:
    names = table.select(pl.col(pl.String)).columns
    order = table.sort(names, nulls_last=True)
    return order.sort("calls", descending=True, maintain_order=True)
