"""Which sessions a ceiling on calls, or on repeats of one call, would have stopped."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec
import polars as pl

from threatmodel.core.errors import InputError
from threatmodel.core.findings import Finding
from threatmodel.core.json_text import decode_json
from threatmodel.core.words import share
from threatmodel.policy.columns.arrays import marked
from threatmodel.render.result import Result
from threatmodel.replays.calls import calls_of
from threatmodel.replays.decision_table import for_users
from threatmodel.replays.selection import made_in_session
from threatmodel.traces.stored import slices
from threatmodel.traces.table import Traces

if TYPE_CHECKING:
    import pandas as pd

_TRIED = {"calls": (2, 5, 10, 25, 50, 100, 250, 500, 1000), "repeats": (1, 2, 3, 5, 10, 25)}
_sorted_json = msgspec.json.Encoder(order="sorted").encode


@dataclass(frozen=True, eq=False, repr=False)
class Budget(Result):
    traces: Traces
    ceilings: dict[str, int]
    """On `calls`, on `repeats`, on both or on neither."""
    counts: pl.DataFrame
    """Each counted call, with how many `calls` and `repeats` its session had reached with it."""
    warnings: tuple[Finding, ...]

    @cached_property
    def stops(self) -> pl.DataFrame:
        """Each stopped session's first call past a ceiling, unmasked. The biggest loss is first."""
        over = [
            pl.when(pl.col(kind) > most).then(pl.lit(kind)) for kind, most in self.ceilings.items()
        ]
        return (
            self.counts.with_columns(
                ceiling=pl.coalesce(*over, pl.lit(None, pl.String)),
                calls_lost=pl.int_range(pl.len(), 0, -1).over("number"),
            )
            .drop_nulls("ceiling")
            .unique("number", keep="first", maintain_order=True)
            .sort("calls_lost", descending=True, maintain_order=True)
            .select("session", "agent", "ceiling", "tool", "calls_lost", at_call="calls")
        )

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each session that would have been stopped."""
        return for_users(self.stops)

    stopped = table

    def trials(self) -> list[tuple[str, int, int]]:
        """Round ceilings and the sessions that each would have stopped, until one stops none."""
        kinds = [kind for kind in _TRIED if kind in self.counts]
        reached = self.counts.group_by("number").agg(pl.max(*kinds))
        trials = []
        for kind in kinds:
            for most in _TRIED[kind]:
                trials.append((kind, most, stopped := int((reached[kind] > most).sum())))
                if not stopped:
                    break
        return trials

    def summary(self) -> dict[str, Any]:
        calls = calls_of(self.traces)
        summary: dict[str, Any] = {
            "calls": len(self.traces),
            "sessions": calls.sessions,
            "skipped": len(self.traces.skipped),
            **{f"max_{kind}": most for kind, most in self.ceilings.items()},
        }
        if not self.ceilings:
            return summary
        summary |= {"stopped": self.stops.height, "calls_lost": self.stops["calls_lost"].sum()}
        if not calls.labelled:
            return summary
        over = pl.any_horizontal(pl.col(kind) > most for kind, most in self.ceilings.items())
        lost = self.counts.filter(over.fill_null(False).cum_max().over("number"))["row"]
        return summary | calls.by_label("stopped", marked(lost.to_numpy(), calls.size))

    def to_json(self) -> dict[str, Any]:
        trials = [{f"max_{kind}": most, "stopped": count} for kind, most, count in self.trials()]
        return {**self.summary(), "stops": self.stops.to_dicts(), "trials": trials}


def budget(traces: Traces, max_calls: int | None = None, max_repeats: int | None = None) -> Budget:
    """A session may make `max_calls` calls, and any one call `max_repeats` times in all."""
    given = {"calls": max_calls, "repeats": max_repeats}
    ceilings = {kind: most for kind, most in given.items() if most is not None}
    for kind, most in ceilings.items():
        if most < 1:
            raise InputError(f"A ceiling on {kind} is 1 or more, not {most}.")
    nth = pl.int_range(1, pl.len() + 1)
    counts = (
        traces.calls.select("session", "agent", "tool", "label", "copied")
        .with_row_index("row")
        .with_columns(number=calls_of(traces).session)
        .filter(made_in_session(traces))
        .with_columns(calls=nth.over("number"))
    )
    warnings = list(traces.warnings)
    if "repeats" in ceilings or not ceilings:
        same = _fingerprints(traces).gather(counts["row"])
        counts = counts.with_columns(same=same).with_columns(
            repeats=pl.when(pl.col("same").is_not_null()).then(nth.over("number", "tool", "same"))
        )
        warnings += _incomplete(traces)
    return Budget(traces, ceilings, counts.filter(~pl.col("copied")), tuple(warnings))


def _fingerprints(traces: Traces) -> pl.Series:
    """Equal for equal arguments, whatever their order and spacing. Null where there are none."""
    parts = [
        part.select(
            "row", same=pl.Series(map(_fingerprint, part["args"].to_list()), dtype=pl.Int64)
        )
        for part in slices(traces)
    ]
    return pl.concat(parts).sort("row")["same"]


def _fingerprint(text: str | None) -> int | None:
    if text is None:
        return None
    arguments = decode_json(text)
    try:
        return hash(_sorted_json(arguments))
    except UnicodeEncodeError:
        return hash(json.dumps(arguments, sort_keys=True))


def _incomplete(traces: Traces) -> list[Finding]:
    calls = calls_of(traces)
    if not (unknown := int((calls.incomplete & calls.counted).sum())):
        return []
    message = (
        f"{share(unknown, len(traces))} calls have missing or cut arguments. A missing one is "
        "never taken for a repeat, so a ceiling on repeats may stop more sessions than shown."
    )
    return [Finding("repeats-unknown", "medium", message)]
