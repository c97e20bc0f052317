"""The calls that carried a credential."""

import polars as pl

from threatmodel.core.errors import Location
from threatmodel.core.words import counted, share
from threatmodel.render.blocks import Block, Callout, Heading, Table, Text
from threatmodel.replays.credentials.carried import Carried


def describe(carried: Carried, calls: int) -> list[Block]:
    """Empty if none was found: our patterns can miss one, so we do not say there are none."""
    summary = carried.summary()
    if not summary["calls"]:
        return []
    blocks: list[Block] = [Heading("Credentials")]
    if summary["outward"]:
        by_tool = carried.outward.group_by("tool", maintain_order=True).agg(
            pl.len(), pl.n_unique("session"), pl.first("file", "line")
        )
        rows = [
            (tool, count, sessions, str(Location(file, line)))
            for tool, count, sessions, file, line in by_tool.rows()
        ]
        blocks += [
            Callout(
                f"{share(summary['outward'], calls)} calls carried a credential to an outward "
                f"tool, in {counted(summary['outward_sessions'], 'session')}. "
                "The engine does not scan what goes out."
            ),
            Table(("Tool", "Calls", "Sessions", "First"), sorted(rows, key=lambda row: -row[1])),
        ]
    if local := summary["calls"] - summary["outward"]:
        blocks.append(Text(f"{share(local, calls)} calls gave a credential to a local tool."))
    return blocks
