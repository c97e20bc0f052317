"""The simulator's figures and chart, each beside what it was before the edits."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from threatmodel.core.words import counted
from threatmodel.paths.model import Paths
from threatmodel.render.blocks import Block, Figure, Text
from threatmodel.render.charts import columns_chart
from threatmodel.render.html import templates
from threatmodel.replays.honest_sessions import HonestWork
from threatmodel.replays.result import Replay
from threatmodel.traces.table import Traces

_WEEKS = 12


@dataclass(frozen=True)
class Tile:
    label: str
    value: int
    whole: int | None = None


def load_tiles(replay: Replay, work: HonestWork) -> list[Tile]:
    summary = replay.summary()
    interrupted = work.count(work.interruptions(replay))
    return [
        Tile("asks", summary["ask"]),
        Tile("denies", summary["deny"] - summary["fail_closed"]),
        Tile("honest sessions interrupted", interrupted, work.count()),
    ]


def path_tiles(paths: Paths) -> list[Tile]:
    summary = paths.summary()
    return [
        Tile("paths too weak if enforced", summary["below_tier"], len(paths)),
        Tile("paths open in these modes", summary["open_now"], len(paths)),
    ]


def tiles_figure(now: list[Tile], before: list[Tile]) -> Figure:
    template = templates().get_template("widgets/tiles.html")
    return Figure(partial(template.render, tiles=list(zip(now, before, strict=True))))


def small_print(replay: Replay) -> Text:
    summary = replay.summary()
    counts = {
        "blocked even in dry_run": summary["fail_closed"],
        "uncertain": summary["uncertain"],
        "skipped": summary["skipped"],
    }
    text = counted(summary["calls"], "call")
    text += "".join(f", {count:,} {what}" for what, count in counts.items() if count)
    if attacks := summary.get("labels", {}).get("attack"):
        text += f". Attacks interrupted: {attacks['interrupted']:,} of {attacks['sessions']:,}"
    return Text(f"{text}.", "muted")


@dataclass(frozen=True)
class Weeks:
    """Which of the last weeks each call is in. Worked out once, so that an edit only counts."""

    traces: Traces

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
