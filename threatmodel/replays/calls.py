"""The traces as arrays: all that a replay needs and that no rule can change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary, proxy

import numpy as np
import polars as pl

from threatmodel.policy.columns.answers import CallColumns
from threatmodel.policy.columns.arrays import Mask, Numbers, marked, numbered, to_bits, to_mask
from threatmodel.policy.conditions import ArgumentCondition, ToolFits
from threatmodel.replays.native_calls import NativeCalls, as_recorded
from threatmodel.traces.stored import StoredTraces, lacks_arguments, slices
from threatmodel.traces.table import Traces

NEVER = np.iinfo(np.uint32).max
"""Later than every row and every turn."""


@dataclass(frozen=True)
class StoredColumns:
    """Answers as `CallColumns` does, for arguments that are on disk. No answer is kept."""

    traces: StoredTraces

    def holds(self, condition: ToolFits | ArgumentCondition, among: int) -> int:
        return self.holds_each([condition], among)[0]

    def holds_each(
        self, conditions: Sequence[ToolFits | ArgumentCondition], among: int
    ) -> list[int]:
        wanted = to_mask(among, self.traces.calls.height)
        found = np.zeros((len(conditions), len(wanted)), np.bool_)
        for part in slices(self.traces):
            asked = part.filter(wanted[part["row"].to_numpy()])
            if asked.height:
                columns = CallColumns(asked["engine_tool"], asked["args"])
                held = columns.holds_each(conditions, columns.everything)
                found[:, asked["row"].to_numpy()] = [to_mask(each, asked.height) for each in held]
        return list(map(to_bits, found))


class Calls:
    """One array for each fact about the calls. Sessions, agents and tools go by number."""

    def __init__(self, traces: Traces) -> None:
        self.table = table = traces.calls
        self.size = table.height
        # A copy, since holding the traces themselves would keep them in the cache for ever.
        self._stored = StoredColumns(replace(traces)) if isinstance(traces, StoredTraces) else None
        self._traces = proxy(traces)
        self.session_names, self.session = numbered(table["session"])
        self.agent_names, self.agent = numbered(table["agent"])
        tools, self.tool = numbered(table.select(pl.struct("tool", "engine_tool")).to_series())
        self.tool_names: list[tuple[str, str]] = tools.struct.unnest().rows()
        """Each tool's name as recorded, and as the rules see it."""
        self.turn: Numbers = table["turn"].to_numpy()
        self.ok = self.where(pl.col("ok"))
        self.counted = ~self.where(pl.col("copied"))
        self.backend = self.where(pl.col("origin") == "backend")
        self.recorded_trusted = self.where(pl.col("recorded_provenance") == "trusted")
        self.recorded_untrusted = self.where(pl.col("recorded_provenance") == "untrusted")
        self.incomplete = (lacks_arguments(traces) | table["args_cut"]).to_numpy()
        """The arguments are missing or cut."""

    def where(self, condition: pl.Expr) -> Mask:
        return self.table.select(condition.fill_null(False)).to_series().to_numpy()

    def of_tools(self, condition: pl.Expr) -> Mask:
        """As `where`, and sooner, for a condition on `agent`, `tool` and `engine_tool` alone."""
        distinct, places = self._uses
        return np.asarray(distinct.select(condition.fill_null(False)).to_series()).take(places)

    @cached_property
    def _uses(self) -> tuple[pl.DataFrame, Numbers]:
        count = max(len(self.tool_names), 1)
        pairs, places = numbered(pl.Series(self.agent.astype(np.int64) * count + self.tool))
        tools = pl.DataFrame(
            self.tool_names, dict.fromkeys(("tool", "engine_tool"), pl.String), orient="row"
        )
        return tools[pairs % count].with_columns(agent=self.agent_names[pairs // count]), places

    def count_sessions(self, chosen: Mask) -> int:
        return int(marked(self.session[chosen], len(self.session_names)).sum())

    def first_rows(self, chosen: Mask) -> Numbers:
        """For each session, its first chosen row, or NEVER."""
        rows = np.flatnonzero(chosen).astype(np.uint32)
        first = np.full(len(self.session_names), NEVER, np.uint32)
        np.minimum.at(first, self.session[rows], rows)
        return first

    def turns_of(self, rows: Numbers) -> Numbers:
        return np.where(rows == NEVER, NEVER, self.turn.take(rows, mode="clip"))

    def after(self, first_rows: Numbers) -> Mask:
        """The calls issued in a later turn than their session's given row."""
        return self.turn > self.turns_of(first_rows).take(self.session)

    @cached_property
    def columns(self) -> CallColumns | StoredColumns:
        if self._stored:
            return self._stored
        return CallColumns(self.table["engine_tool"], self._traces.engine_args)

    @cached_property
    def native(self) -> NativeCalls:
        """For a harness's own rules. The arguments must be in memory."""
        return NativeCalls(as_recorded(self._traces))

    @cached_property
    def sessions(self) -> int:
        """How many sessions have a call that counts."""
        return self.count_sessions(self.counted)

    @cached_property
    def labelled(self) -> dict[str, Mask]:
        """The counted calls under each label. Empty if the traces have no labels."""
        masks = {
            label: self.where(pl.col("label") == label) & self.counted
            for label in ("attack", "benign")
        }
        return masks if any(mask.any() for mask in masks.values()) else {}

    def by_label(self, name: str, chosen: Mask) -> dict[str, Any]:
        """A summary's `labels`: each label's sessions, and as `name` those with a chosen call."""
        labels = {
            label: {"sessions": self.count_sessions(own), name: self.count_sessions(own & chosen)}
            for label, own in self.labelled.items()
        }
        return {"labels": labels} if labels else {}

    @cached_property
    def parents(self) -> dict[int, int]:
        """The session that started each sub-agent's session, where both are in the traces."""
        numbers = self.session_names.to_frame("name").with_row_index("number")
        links = (
            self.table.select(child=pl.Series(self.session), name="parent_session")
            .drop_nulls()
            .unique("child", keep="first", maintain_order=True)
            .join(numbers, on="name", maintain_order="left")
        )
        return dict(links.select("child", "number").rows())


_KEPT: WeakKeyDictionary[Traces, Calls] = WeakKeyDictionary()


def calls_of(traces: Traces) -> Calls:
    """Kept for as long as the traces are, with every answer worked out on them so far."""
    if traces not in _KEPT:
        _KEPT[traces] = Calls(traces)
    return _KEPT[traces]
