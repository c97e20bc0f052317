"""The sessions in which a shell printed what outsiders wrote, and no mark caught it."""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from threatmodel.policy.commands.contacts import contacts
from threatmodel.policy.commands.table import meanings
from threatmodel.replays.call_filters import arguments_by_row, on_route
from threatmodel.replays.decisions import Decisions


class Unmarked(NamedTuple):
    sessions: int
    commands: tuple[str, ...]
    """The first such command of each session, by name, the most common first."""


def unmarked_text(replay: Decisions) -> Unmarked:
    calls, taint, added = replay.calls, replay.taint, replay.workspace.commands
    names = (name for name, each in meanings(added).items() if "brings_in" in each.does)
    programs = "|".join(sorted({re.escape(name.split()[0]) for name in names}))
    # Parsing is slow, so only commands that have such a program's name in them get that far.
    mentions = pl.col("args").str.contains(rf"(\b|\\[nt])({programs})( |\\t)")
    unmarked = calls.ok & ~taint.untrusted & ~taint.sources
    chosen = mentions & on_route(replay.workspace.inventory, "shell")
    brought = lru_cache(maxsize=4096)(lambda line: contacts(line, added).brings_in)
    first: dict[int, str] = {}
    for row, arguments in arguments_by_row(replay.traces, chosen):
        is_open = unmarked[row] and calls.session[row] not in first
        if is_open and (found := brought(str((arguments or {}).get("command", "")))):
            first[calls.session[row]] = found[0]
    return Unmarked(len(first), tuple(name for name, _ in Counter(first.values()).most_common()))
