"""The lines that recorded calls gave to a shell, and the hosts that they contact."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from threatmodel.policy.columns.arguments import decode
from threatmodel.policy.columns.arrays import Mask, text_column
from threatmodel.policy.commands.contacts import Contacts, contacts_of_each, online_names
from threatmodel.policy.commands.mentions import may_run
from threatmodel.policy.commands.table import Added
from threatmodel.policy.shell.workers import parsing
from threatmodel.replays.call_filters import on_route
from threatmodel.replays.calls import calls_of
from threatmodel.traces.stored import slices
from threatmodel.traces.table import Traces
from threatmodel.workspace.departments.model import Inventory


def shell_lines(
    traces: Traces, inventory: Inventory, among: Mask | None = None
) -> Iterator[pl.DataFrame]:
    """Each counted shell call's `row` and `line`, in parts. The line is null if not recorded."""
    every = calls_of(traces)
    wanted = every.of_tools(on_route(inventory, "shell")) & every.counted
    if among is not None:
        wanted &= among
    for part in slices(traces) if wanted.any() else ():
        calls = part.select("row", "args").filter(wanted[part["row"].to_numpy()])
        given = [each.get("command") for each in decode(calls["args"].fill_null("{}").to_list())]
        is_recorded = pl.Series([each is not None for each in given], dtype=pl.Boolean)
        yield calls.select(
            "row", line=pl.when(is_recorded).then(text_column(list(map(str, given))))
        )


def contacts_in(lines: pl.DataFrame, added: Added) -> Iterator[tuple[Contacts, list[int]]]:
    """What each distinct line contacts, with its rows. Most that contact nothing are left out."""
    distinct = lines.group_by("line", maintain_order=True).agg("row")
    chosen = distinct.filter(may_run(pl.col("line"), online_names(added), ["://"]))
    with parsing(partial(contacts_of_each, added=added), chosen["line"], chosen.height) as found:
        yield from zip(found, chosen["row"].to_list(), strict=True)
