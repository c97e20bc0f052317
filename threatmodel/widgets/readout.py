"""The simulator's figures and chart, each beside what it was before the edits."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from threatmodel.core.words import counted
from threatmodel.render.blocks import Block, Callout, Figure, Text
from threatmodel.render.charts import columns_chart
from threatmodel.render.html import templates
from threatmodel.replays.result import Replay
from threatmodel.traces.table import Traces
from threatmodel.widgets.bench.results import Results

_WEEKS = 12


@dataclass(frozen=True)
class Tile:
    label: str
    value: int
    whole: int | None = None
    is_alarm: bool = False
    """An alarm is shown only while it is, or was, above zero."""


def tiles_of(results: Results) -> list[Tile]:
    tiles = []
    if replay := results.replay:
        summary, work = replay.summary(), replay.honest
        # Other commands leave out what fails closed today, but under a broken rule that is all.
        chosen = work.interruptions(replay)
        interrupted = work.count(chosen | replay.interrupted if _is_broken(results) else chosen)
        tiles += [
            Tile("asks", summary["ask"]),
            Tile("denies", summary["deny"]),
            Tile("blocked by an error", summary["fail_closed"], summary["calls"], is_alarm=True),
            Tile("honest sessions interrupted", interrupted, work.count()),
        ]
    if (paths := results.paths) is not None:
        counts = paths.summary()
        tiles += [
            Tile("paths too weak if enforced", counts["below_tier"], len(paths)),
            Tile("paths open in these modes", counts["open_now"], len(paths)),
        ]
    return tiles


def tiles_figure(now: list[Tile], before: list[Tile]) -> Figure:
    was = {tile.label: tile for tile in before}
    pairs = [(tile, was.get(tile.label, tile)) for tile in now]
    shown = [(new, old) for new, old in pairs if new.value or old.value or not new.is_alarm]
    return Figure(partial(templates().get_template("widgets/tiles.html").render, tiles=shown))


def broken_rules(results: Results) -> list[Block]:
    """A broken rule blocks calls, so asks and open paths fall as if the rules were better."""
    if not _is_broken(results):
        return []
    text = "A rule or a file is broken, so a lower figure here is no improvement."
    if (replay := results.replay) and replay.summary()["fail_closed"]:
        summary, work = replay.summary(), replay.honest
        sessions = work.count(replay.where(lambda decision: decision.fail_closed))
        text += (
            f" Errors block {summary['fail_closed']:,} of {counted(summary['calls'], 'call')}, in "
            f"{sessions:,} of {counted(work.count(), 'honest session')}, whatever the mode."
        )
    return [Callout(text, "bad")]


def _is_broken(results: Results) -> bool:
    policies = results.workspace.policies
    return any(each.problems or any(rule.fault for rule in each.rules) for each in policies)


def small_print(replay: Replay) -> Text:
    summary = replay.summary()
    text = counted(summary["calls"], "call")
    text += "".join(f", {summary[k]:,} {k}" for k in ("uncertain", "skipped") if summary[k])
    if attacks := summary.get("labels", {}).get("attack"):
        text += f". Attacks interrupted: {attacks['interrupted']:,} of {attacks['sessions']:,}"
    return Text(f"{text}.", "muted")


@dataclass(frozen=True)
class Weeks:
    """Which of the last weeks each call is in. Worked out once, so that an edit only counts."""

    traces: Traces

    @cached_property
    def tools(self) -> list[str]:
        return self.traces.calls["tool"].unique().to_list()

    @cached_property
    def _placed(self) -> tuple[list[str], np.ndarray]:
        monday = self.traces.calls["time"].dt.truncate("1w").dt.date()
        if monday.null_count() == len(monday):
            return [], np.empty(0)
        ago = (-(monday - monday.max()).dt.total_days() // 7).fill_null(_WEEKS).clip(0, _WEEKS)
        span = int(ago.filter(ago < _WEEKS).to_numpy().max())
        last = pl.lit(monday.max())
        days = pl.select(pl.date_range(last - pl.duration(weeks=span), last, "1w")).to_series()
        return days.dt.strftime("%b %d").to_list(), ago.to_numpy()

    def counts(self, replay: Replay) -> tuple[list[str], list[int], list[int]]:
        """Each week's Monday, its asks and denies that are only logged, and those enforced."""
        labels, ago = self._placed
        enforced = replay.where(lambda decision: decision.enforced)
        logged, stopped = (
            np.bincount(ago[chosen], minlength=_WEEKS)[: len(labels)][::-1].tolist()
            for chosen in (replay.interrupted & ~enforced, enforced)
        )
        return labels, logged, stopped

    def chart(self, replay: Replay) -> Block:
        if not self._placed[0]:
            return Text("The traces have no times, so there is no chart by week.", "muted")
        labels, logged, stopped = self.counts(replay)
        title = "Asks and denies by week" + f" (last {_WEEKS})" * (len(labels) == _WEEKS)
        series = {"Only logged": logged, "Stopped": stopped}
        return columns_chart(title, labels, series, size=(330, 112))
