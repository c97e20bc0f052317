"""What the traces record of permissions: the modes that sessions ran in, and people's refusals."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from threatmodel.core.words import counted, share
from threatmodel.policy.columns.arrays import Mask
from threatmodel.render.blocks import Block, Heading, Table, Text
from threatmodel.traces.table import Traces


@dataclass(frozen=True)
class Permissions:
    sessions: int
    refusals: int
    """The calls that a person was asked about and refused."""
    refusing_sessions: int
    modes: tuple[tuple[str | None, int, int, int], ...]
    """Each mode with its sessions, calls and refusals. A session counts in each mode it used."""

    def to_json(self) -> dict[str, Any]:
        keys = ("mode", "sessions", "calls", "refused_by_user")
        modes = [dict(zip(keys, row, strict=True)) for row in self.modes]
        return {"refused_by_user": self.refusals, "permission_modes": modes}

    def blocks(self) -> list[Block]:
        """Nothing if the traces record neither modes nor refusals."""
        if not self.refusals and not any(mode for mode, *_ in self.modes):
            return []
        rows = [
            (mode or Text("(not recorded)", "muted"), share(sessions, self.sessions), *counts)
            for mode, sessions, *counts in self.modes
        ]
        refused = (
            f"People refused {counted(self.refusals, 'call')} that they were asked about, in "
            f"{share(self.refusing_sessions, self.sessions)} sessions."
            if self.refusals
            else "No call is recorded as refused by a person."
        )
        title = "By permission mode. A session counts in each mode that it used."
        columns = ("Mode", "Sessions", "Calls", "Refused")
        return [Heading("Permissions"), Text(refused), Table(columns, rows, title)]


def recorded_permissions(traces: Traces, chosen: Mask | None = None) -> Permissions:
    refused = pl.col("refused_by_user").fill_null(False)
    calls = (traces.calls if chosen is None else traces.calls.filter(chosen)).lazy()
    calls = calls.filter(~pl.col("copied"))
    modes = (
        calls.group_by(pl.col("permission_mode").cast(pl.String))
        .agg(pl.n_unique("session"), pl.len(), refused.sum())
        .sort("len", "permission_mode", descending=[True, False])
    )
    sessions = pl.col("session")
    totals = calls.select(sessions.n_unique(), refused.sum(), n=sessions.filter(refused).n_unique())
    total, refusals, refusing = totals.collect().row(0)
    return Permissions(total, refusals, refusing, tuple(modes.collect().rows()))
