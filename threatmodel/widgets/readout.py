"""The simulator's figures and chart, each beside what it was before the edits."""

from dataclasses import dataclass
from datetime import date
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
from threatmodel.widgets.calls.compared import Kind, interrupting, is_broken

_WEEKS = 12


@dataclass(frozen=True)
class Tile:
    label: str
    value: float
    whole: int | None = None
    is_alarm: bool = False
    """An alarm is shown only while it is, or was, above zero."""
    calls: Kind | None = None
    """Those that it leads to. With None, it leads to the paths."""


def tiles_of(results: Results) -> list[Tile]:
    tiles = []
    if replay := results.replay:
        summary, work = replay.summary(), replay.honest
        interrupted = work.count(interrupting(replay))
        tiles += [
            Tile("asks", summary["ask"], calls="ask"),
            Tile("denies", summary["deny"], calls="deny"),
            Tile(
                "blocked by an error",
                summary["fail_closed"],
                summary["calls"],
                is_alarm=True,
                calls="error",
            ),
        ]
        if replay.per_call.sum() < summary["calls"]:
            tiles += [
                Tile("honest sessions interrupted", interrupted, work.count(), calls="honest")
            ]
        if prompts := replay.prompts:
            rates = {
                "prompts per 100 calls": prompts.per_100_calls,
                "per 100 shell calls": prompts.per_100_shell_calls,
                "prompts a session": prompts.per_session,
            }
            tiles += [Tile(label, round(rate, 1), calls="honest") for label, rate in rates.items()]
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
    if not is_broken(results.workspace):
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


def small_print(replay: Replay) -> Figure:
    summary, template = replay.summary(), templates().get_template("widgets/small_print.html")
    calls, attacks = counted(summary["calls"], "call"), summary.get("labels", {}).get("attack")
    return Figure(partial(template.render, summary=summary, calls=calls, attacks=attacks))


@dataclass(frozen=True)
class Weeks:
    """Which of the last weeks each call is in. Worked out once, so that an edit only counts."""

    traces: Traces

    @cached_property
    def tools(self) -> list[str]:
        return self.traces.calls["tool"].unique().to_list()

    @cached_property
    def _placed(self) -> tuple[list[date], np.ndarray]:
        monday = self.traces.calls["time"].dt.truncate("1w").dt.date()
        if monday.null_count() == len(monday):
            return [], np.empty(0)
        ago = (-(monday - monday.max()).dt.total_days() // 7).fill_null(_WEEKS).clip(0, _WEEKS)
        span = int(ago.filter(ago < _WEEKS).to_numpy().max())
        last = pl.lit(monday.max())
        days = pl.select(pl.date_range(last - pl.duration(weeks=span), last, "1w")).to_series()
        return days.to_list(), ago.to_numpy()

    @property
    def mondays(self) -> list[date]:
        return self._placed[0]

    def counts(self, replay: Replay) -> tuple[list[str], list[int], list[int]]:
        """Each week's Monday, its asks and denies that are only logged, and those enforced."""
        labels, ago = [f"{monday:%b %d}" for monday in self.mondays], self._placed[1]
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
