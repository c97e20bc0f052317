"""Our decisions beside those that the live system recorded."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from threatmodel.core.findings import Finding
from threatmodel.render.result import Result
from threatmodel.replays.decision_table import for_users, with_arguments
from threatmodel.replays.decisions import Decisions

if TYPE_CHECKING:
    import pandas as pd

_RECORDED = ("recorded_effect", "recorded_rule", "recorded_provenance")
_EFFECT_DIFFERS = (pl.col("effect") != pl.col("recorded_effect")).fill_null(False)
_TAINT_DIFFERS = (pl.col("provenance") != pl.col("recorded_provenance")).fill_null(False)
_LIVE_STRICTER = pl.col("recorded_effect").to_physical() > pl.col("effect").to_physical()
_SHOWN = (
    *("row", "session", "agent", "tool", "engine_tool", "effect", "rule", "provenance"),
    *(*_RECORDED, "cause", "tainted_by", "file", "line"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    replay: Decisions
    decided: int
    """How many calls have a recorded effect."""
    marked: int
    """How many have a recorded provenance."""
    differing: pl.DataFrame
    """The calls whose effect or provenance differs, unmasked. Effects come first."""

    @property
    def warnings(self) -> tuple[Finding, ...]:
        return self.replay.warnings

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each call that differs, with its arguments and the likely cause."""
        return for_users(with_arguments(self.replay, self.differing))

    disagreements = table

    def summary(self) -> dict[str, int]:
        counts = self.differing.select(
            disagree=_EFFECT_DIFFERS.sum(),
            live_stricter=_LIVE_STRICTER.sum(),
            provenance_differs=_TAINT_DIFFERS.sum(),
        ).row(0, named=True)
        return {
            "calls": len(self.replay.traces),
            "skipped": len(self.replay.traces.skipped),
            "compared": self.decided,
            "agree": self.decided - counts["disagree"],
            **counts,
        }

    def to_json(self) -> dict[str, Any]:
        rows = self.differing.drop("row", "tainted_by")
        return {**self.summary(), "disagreements": rows.to_dicts()}


def has_recorded(replay: Decisions) -> bool:
    recorded = _comparable(replay)
    return bool(recorded["recorded_effect"].count() or recorded["recorded_provenance"].count())


def why_nothing_to_compare(replay: Decisions) -> str:
    if replay.traces.calls["recorded_effect"].count():
        return (
            "The decisions in these traces were made by another program than the one whose rules "
            "these are. Name its own rules with --policy."
        )
    if not replay.has_engine:
        return "The traces record no decision to compare with: no approval and no refusal."
    return (
        "The traces record no decision or provenance to compare with. The engine's audit "
        "log does, and so do recorded_effect and recorded_provenance in our own format."
    )


def _comparable(replay: Decisions) -> pl.DataFrame:
    """What the counted calls record, less the decisions of programs whose rules we do not have."""
    scopes, under = replay.placement.scopes, replay.placement.under
    harness = pl.col("harness").cast(pl.String)
    by_engine = harness.is_null() | pl.col("recorded_provenance").is_not_null()
    ours = by_engine & pl.lit(pl.Series(replay.placement.under_engine))
    for name in {language.name for scope in scopes for language, _ in scope.native}:
        has_rules = np.array([any(own.name == name for own, _ in s.native) for s in scopes])
        ours |= pl.lit(pl.Series(has_rules.take(under))) & ~by_engine & harness.eq_missing(name)
    return replay.traces.calls.select(pl.when(ours).then(name) for name in _RECORDED).filter(
        replay.calls.counted
    )


def compare_recorded(replay: Decisions) -> Comparison:
    both = replay.rows.with_columns(_comparable(replay))
    differing = (
        both.filter(_EFFECT_DIFFERS | _TAINT_DIFFERS)
        .sort(_EFFECT_DIFFERS, descending=True, maintain_order=True)
        .with_columns(cause=_cause(replay))
        .select(_SHOWN)
    )
    decided, marked = both["recorded_effect"].count(), both["recorded_provenance"].count()
    return Comparison(replay, decided, marked, differing)


def _cause(replay: Decisions) -> pl.Expr:
    """The first of the usual reasons that fits."""
    rules = {
        rule for scope in replay.placement.scopes for each in scope.rulesets for rule in each.rules
    }
    ours = [rule.id for rule in rules if isinstance(rule.id, str)]
    blind = any(each.check == "engine-received-no-arguments" for each in replay.traces.warnings)
    natively = pl.lit(pl.Series(~replay.placement.under_engine)).gather(pl.col("row"))
    before_doubt = {
        "the live system did not mark the session": _TAINT_DIFFERS
        & (pl.col("provenance") == "untrusted"),
        "the live system marked the session, and our taint sources do not": _TAINT_DIFFERS,
        "the live rule is not among ours": ~pl.col("recorded_rule").cast(pl.String).is_in(ours),
        "the live engine received no arguments": pl.lit(blind),
    }
    after_doubt = {
        "the call fails closed here": pl.col("fail_closed"),
        "the harness had a stricter rule or a hook that is not in these files": natively
        & _LIVE_STRICTER,
        "the harness had an allow that is not in these files, such as a saved approval": natively
        & (pl.col("effect") == "ask"),
        "the harness did not have this rule at the time": natively,
    }

    def fitting(causes: dict[str, pl.Expr]) -> list[pl.Expr]:
        return [pl.when(test).then(pl.lit(cause)) for cause, test in causes.items()]

    return pl.coalesce(
        *fitting(before_doubt),
        pl.col("doubt").cast(pl.String),
        *fitting(after_doubt),
        pl.lit("the live rules, mode or default effect differ from ours"),
    )
