"""Our decisions beside those that the live system recorded."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from threatmodel.core.findings import Finding
from threatmodel.policy.columns.arrays import Mask
from threatmodel.render.result import Result
from threatmodel.replays.decision_table import for_users, with_arguments
from threatmodel.replays.decisions import Decisions

if TYPE_CHECKING:
    import pandas as pd

# A harness's record of what its own rules decided says nothing about the engine's.
_BY_ENGINE = pl.col("harness").is_null() | pl.col("recorded_provenance").is_not_null()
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
    recorded = pl.any_horizontal(pl.col("recorded_effect", "recorded_provenance").is_not_null())
    return bool((replay.calls.where(recorded & _BY_ENGINE) & replay.calls.counted).any())


def compare_recorded(replay: Decisions) -> Comparison:
    recorded = replay.traces.calls.select(pl.when(_BY_ENGINE).then(pl.col(_RECORDED)))
    both = replay.rows.with_columns(recorded.filter(replay.calls.counted))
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
    rules = {rule for scope in replay.placement.scopes for rule in scope.ruleset.rules}
    ours = [rule.id for rule in rules if isinstance(rule.id, str)]
    blind = any(each.check == "engine-received-no-arguments" for each in replay.traces.warnings)
    uncertain = ~pl.col("certain")

    def of_row(facts: Mask) -> pl.Expr:
        return pl.lit(pl.Series(facts)).gather(pl.col("row"))

    causes = {
        "the live system did not mark the session": _TAINT_DIFFERS
        & (pl.col("provenance") == "untrusted"),
        "the live system marked the session, and our taint sources do not": _TAINT_DIFFERS,
        "the live rule is not among ours": ~pl.col("recorded_rule").cast(pl.String).is_in(ours),
        "the live engine received no arguments": pl.lit(blind),
        "the trace lacks all or part of the arguments": uncertain & of_row(replay.calls.incomplete),
        "the call sends text to a running shell, which no rule here sees": of_row(
            replay.unchecked_text
        ),
        "the command is too complex to follow": uncertain & of_row(replay.too_complex),
        "the session's taint depends on an earlier call that is uncertain": uncertain,
        "the call fails closed here": pl.col("fail_closed"),
    }
    fitting = (pl.when(test).then(pl.lit(cause)) for cause, test in causes.items())
    return pl.coalesce(*fitting, pl.lit("the live rules, mode or default effect differ from ours"))
