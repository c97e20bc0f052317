"""The sessions in which a shell printed what outsiders wrote, and whether a mark caught it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import polars as pl

from threatmodel.core.memory import collector_paused
from threatmodel.core.words import listed, share
from threatmodel.policy.commands.mentions import may_run
from threatmodel.policy.commands.named import Naming, brought_by_each, commands_in
from threatmodel.policy.commands.table import names_that
from threatmodel.policy.shell.workers import in_processes
from threatmodel.replays.decisions import Decisions
from threatmodel.replays.inventory_tools import uses_of
from threatmodel.replays.shell_lines import shell_lines
from threatmodel.workspace.departments.model import Inventory, Tool

_BATCH, _WORTH_A_PROCESS = 200, 3_000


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
    first: dict[str | None, dict[int, tuple[int, str]]] = defaultdict(dict)

    def wanted(row: int) -> list[str | None]:
        """What the row's session is not yet known to have read, and this call can tell."""
        every = (*[None] * bool(unmarked[row]), *(source for source, _ in naming_at(row)))
        session = int(calls.session[row])
        return [each for each in every if session not in first[each]]

    for lines in shell_lines(replay.traces, inventory, calls.ok & (unmarked | bool(naming))):
        likely = lines.filter(mentions)
        # Every session's first line, then its second: most are settled before their next is due.
        session = pl.Series(calls.session[likely["row"].to_numpy()])
        nth = session.to_frame("session").select(pl.int_range(pl.len()).over("session"))
        likely = likely.sort(nth.to_series(), maintain_order=True)
        asked = ((row, line, naming_at(row)) for row, line in likely.iter_rows() if wanted(row))
        batches = iter(partial(_batch, asked), [])
        job, worth = partial(brought_by_each, added=added), likely.height // _WORTH_A_PROCESS
        with in_processes(job, batches, worth) as found:
            for row, source, command in chain.from_iterable(found):
                if source in wanted(row):
                    first[source][int(calls.session[row])] = row, command
    sources = {name: _counted(each) for name, each in first.items() if name and each}
    most_first = sorted(sources.items(), key=lambda item: -item[1].sessions)
    return OutsideText(_counted(first[None]), dict(most_first))


def _batch(asked: Iterator[tuple[int, str, Naming]]) -> list[tuple[int, str, Naming]]:
    return list(islice(asked, _BATCH))


def _counted(first: Mapping[int, tuple[int, str]]) -> Unmarked:
    commands = Counter(command for _, command in sorted(first.values()))
    return Unmarked(len(first), tuple(name for name, _ in commands.most_common()))


def _naming(tools: Iterable[Tool], inventory: Inventory) -> Naming:
    return tuple(each for t in tools for each in t.read_by if inventory.sources[each[0]].outside)


def _naming_by_row(replay: Decisions) -> Callable[[int], Naming]:
    uses, places = uses_of(replay.traces, replay.workspace)
    namings = [_naming(use.entries, replay.workspace.inventory) for use in uses]
    return lambda row: namings[places[row]]
