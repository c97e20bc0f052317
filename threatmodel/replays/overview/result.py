"""Traces, from Python."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from threatmodel.core.findings import Finding
from threatmodel.core.json_text import decode_json
from threatmodel.core.masked_frames import masked_cell
from threatmodel.core.masking import ACTIVE, may_hold_credentials
from threatmodel.render.blocks import Block
from threatmodel.render.result import Result
from threatmodel.replays.budgets import ceilings as budgets
from threatmodel.replays.decision_table import for_users
from threatmodel.replays.overview.contents import Overview, overview, skipped_table
from threatmodel.replays.overview.view import describe
from threatmodel.replays.selection import When, select
from threatmodel.traces import read, table
from threatmodel.traces.stored import arguments
from threatmodel.workspace.load import standalone
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Traces(Result):
    """What was read. Credentials are masked in all that it shows."""

    model: table.Traces
    """The real values, which the rules see."""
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
        """A row for each call, in order. `args` is what the rules see, or None if not recorded."""
        rows = (~self.model.calls["copied"]).arg_true()
        shown = [name for name in table.SCHEMA if name not in ("args", "copied")]
        frame = for_users(self.model.calls.select(shown)[rows]).set_index(rows.to_numpy())
        frame.insert(shown.index("args_cut"), "args", _masked_arguments(self.model, rows))
        return frame.rename_axis("row")

    @property
    def agents(self) -> "pd.DataFrame":
        """Sessions and calls for each agent."""
        return for_users(self._overview.agents)

    @property
    def tools(self) -> "pd.DataFrame":
        """Calls for each tool, and whether the inventory lists it."""
        return for_users(self._overview.tools)

    @property
    def credentials(self) -> "pd.DataFrame":
        """The calls that carried a credential, and whether to an outward tool."""
        carried = self._overview.credentials.calls
        return for_users(carried.drop("row")).set_index(carried["row"].to_numpy())

    @property
    def skipped(self) -> "pd.DataFrame":
        """Each line or file that could not be read, with the reason."""
        return for_users(skipped_table(self.model))

    def summary(self) -> dict[str, Any]:
        return self._overview.summary()

    def to_json(self) -> dict[str, Any]:
        return self._overview.to_json()

    def budget(
        self, max_calls: int | None = None, max_repeats: int | None = None
    ) -> budgets.Budget:
        """Which sessions a ceiling on calls, or on repeats of one call, would have stopped."""
        return budgets.budget(self.model, max_calls, max_repeats)

    @cached_property
    def _overview(self) -> Overview:
        return overview(self.model, self._workspace)

    def blocks(self) -> list[Block]:
        return describe(self._overview)


Given = Traces | table.Traces | str | PathLike[str] | Iterable[Any]
"""Traces that have been read, or whatever `read_traces` takes."""


def read_traces(*sources: "read.TraceSource | Iterable[read.TraceSource]") -> Traces:
    """Read files, folders, globs and DataFrames, in any mix of the formats that we know."""
    return Traces(read.read_traces(*sources), standalone([]))


def as_traces(
    given: Given,
    workspace: Workspace,
    agent: str | None = None,
    since: When | None = None,
    until: When | None = None,
) -> table.Traces:
    """What a user passed as traces, ready for any question about this workspace."""
    found = given.model if isinstance(given, Traces) else given
    if not isinstance(found, table.Traces):
        found = read.read_traces(found)
    return select(found, workspace, agent, since, until)


def traces(
    given: Given,
    workspace: Workspace,
    agent: str | None = None,
    since: When | None = None,
    until: When | None = None,
) -> Traces:
    """The traces as this workspace sees them."""
    return Traces(as_traces(given, workspace, agent, since, until), workspace)


def _masked_arguments(traces: table.Traces, rows: pl.Series) -> list[Any]:
    texts = arguments(traces, rows)
    likely = (may_hold_credentials(texts) | texts.str.contains(rf"{ACTIVE}|\\[ubfnr]")).to_list()
    decoded = (text and decode_json(text) for text in texts.to_list())
    return [masked_cell(each) if clue else each for each, clue in zip(decoded, likely, strict=True)]
