"""The sessions in which a shell printed what outsiders wrote, and whether a mark caught it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from threatmodel.core.memory import collector_paused
from threatmodel.core.words import listed, share
from threatmodel.policy.commands.contacts import part_contacts
from threatmodel.policy.commands.mentions import may_run
from threatmodel.policy.commands.named import Named, commands_in, read_by
from threatmodel.policy.commands.parts import parts_of
from threatmodel.policy.commands.table import Added, meaning_of, names_that
from threatmodel.replays.decisions import Decisions
from threatmodel.replays.inventory_tools import uses_of
from threatmodel.replays.shell_lines import shell_lines
from threatmodel.workspace.departments.model import Inventory, Tool

_Naming = tuple[tuple[str, Named], ...]
"""A shell's outside sources that name their commands."""


class Unmarked(NamedTuple):
    sessions: int
    commands: tuple[str, ...]
    """The first such command of each session, by name, the most common first."""


class OutsideText(NamedTuple):
    unmarked: Unmarked
    sources: Mapping[str, Unmarked]
    """For each outside source that names commands: the sessions that read it, marked or not."""

    def sentences(self, sessions: int, has_marks: bool) -> list[str]:
        """Only the engine marks sessions."""
        missed = "took in outside text" + " that no mark caught," * has_marks
        said = {f"read {name}": each for name, each in self.sources.items()}
        if self.unmarked.sessions and (has_marks or not said):
            said[missed] = self.unmarked
        return [
            f"{share(each.sessions, sessions)} sessions {did} through {listed(each.commands)}."
            for did, each in said.items()
        ]


@collector_paused()
def outside_text(replay: Decisions) -> OutsideText:
    calls, taint, workspace = replay.calls, replay.taint, replay.workspace
    inventory, added = workspace.inventory, workspace.commands
    naming = _naming(inventory.tools.values(), inventory)
    named = ("brings_in", *(name for _, names in naming for name in names))
    mentions = may_run(pl.col("line"), {*names_that(named, added), *commands_in(named)})
    naming_at = _naming_by_row(replay) if naming else lambda _: ()
    unmarked = ~taint.untrusted & ~taint.sources
    brought = lru_cache(maxsize=4096)(_brought)
    first: dict[str | None, dict[int, str]] = defaultdict(dict)
    for lines in shell_lines(replay.traces, inventory, calls.ok & (unmarked | bool(naming))):
        for row, line in lines.filter(mentions).iter_rows():
            session, own = calls.session[row], naming_at(row)
            wanted = (*[None] * bool(unmarked[row]), *(source for source, _ in own))
            if any(session not in first[each] for each in wanted):
                for source, command in brought(line, own, added):
                    if source in wanted:
                        first[source].setdefault(session, command)
    sources = {name: _counted(each) for name, each in first.items() if name and each}
    most_first = sorted(sources.items(), key=lambda item: -item[1].sessions)
    return OutsideText(_counted(first[None]), dict(most_first))


def _counted(first: Mapping[int, str]) -> Unmarked:
    return Unmarked(len(first), tuple(name for name, _ in Counter(first.values()).most_common()))


def _naming(tools: Iterable[Tool], inventory: Inventory) -> _Naming:
    return tuple(each for t in tools for each in t.read_by if inventory.sources[each[0]].outside)


def _naming_by_row(replay: Decisions) -> Callable[[int], _Naming]:
    uses, places = uses_of(replay.traces, replay.workspace)
    namings = [_naming(use.entries, replay.workspace.inventory) for use in uses]
    return lambda row: namings[places[row]]


def _brought(line: str, naming: _Naming, added: Added) -> list[tuple[str | None, str]]:
    """Each source that a line reads, with the command's name. None stands for any outside text."""
    found: list[tuple[str | None, str]] = []
    for words in parts_of(line):
        sources = read_by(words, dict(naming), added)
        if sources or part_contacts(words, added).brings_in:
            name = meaning_of(words, added).name or words[0]
            found += [(each, name) for each in (*sources, None)]
    return found
