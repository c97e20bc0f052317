"""What the rules would have decided for each recorded call."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self, cast

import numpy as np
import polars as pl

from threatmodel.core.errors import InputError
from threatmodel.core.findings import Finding, worst_first
from threatmodel.core.terms import EFFECTS, PROVENANCES
from threatmodel.core.words import listed, share
from threatmodel.policy.columns.answers import CallColumns
from threatmodel.policy.columns.arrays import Mask, Numbers, text_column, to_bits, to_mask
from threatmodel.policy.conditions import ArgumentFits
from threatmodel.policy.evaluate import Decision
from threatmodel.policy.running_shell import TYPED_TEXT, can_poll, is_typing_tool
from threatmodel.replays.both_ways import BothWays, Circumstances, decide_both_ways, kind_of
from threatmodel.replays.calls import NEVER, Calls, calls_of
from threatmodel.replays.cluster import Scheduler, on_cluster
from threatmodel.replays.native_calls import INCOMPLETE
from threatmodel.replays.partitions import decide_in_partitions, in_this_process
from threatmodel.replays.placement import Placement, place, unknown_agents
from threatmodel.replays.taint import Taint, settle_taint
from threatmodel.traces.stored import StoredTraces
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace

_ONLY_FOR_TAINT = "call-without-result"


@dataclass(frozen=True, eq=False, repr=False)
class Decisions:
    """Arrays have an entry for each row of `traces.calls`. Tables are built when asked for."""

    traces: Traces
    workspace: Workspace
    recorded_provenance: bool
    calls: Calls
    placement: Placement
    taint: Taint
    outcomes: tuple[Decision, ...]
    outcome: Numbers
    """Each call's decision, as a place in `outcomes`."""
    uncertain: Mask
    too_complex: Mask
    unchecked_text: Mask
    """The calls that are allowed to send text to a running shell, where no rule sees it."""

    @classmethod
    def of(
        cls,
        traces: Traces,
        workspace: Workspace,
        recorded_provenance: bool = False,
        scheduler: Scheduler | None = None,
    ) -> Self:
        """Decide every call. With `recorded_provenance`, use the provenance in the traces."""
        if not len(traces):
            raise InputError("The traces hold no tool calls, so there is nothing to replay.")
        calls = calls_of(traces)
        placement = place(calls, workspace)
        both = _decide(traces, placement.circumstances(calls), scheduler)
        taint = settle_taint(calls, placement, both, workspace, recorded_provenance)
        outcome = np.where(taint.untrusted, both.untrusted.decision, both.trusted.decision)
        if (typed := _typed_into_shell(calls, placement.under_engine)).any():
            typed &= np.array([each.effect == "allow" for each in both.decisions]).take(outcome)
        return cls(
            traces,
            workspace,
            recorded_provenance,
            calls,
            placement,
            taint,
            both.decisions,
            outcome,
            _uncertain(both, taint) | typed,
            both.too_complex,
            typed,
        )

    @property
    def warnings(self) -> tuple[Finding, ...]:
        """What was wrong with the workspace or the traces, and what that leaves in doubt."""
        return worst_first(
            [
                *self.workspace.warnings,
                *(w for w in self.traces.warnings if self.has_engine or w.check != _ONLY_FOR_TAINT),
                *unknown_agents(self.calls, self.placement, self.workspace),
                *(_unrecorded(self.calls) if self.recorded_provenance else ()),
                *_unchecked_text(self.calls, self.unchecked_text),
            ]
        )

    @cached_property
    def has_engine(self) -> bool:
        """False if only harnesses' own rules decide, so that taint and dry_run play no part."""
        return bool(self.placement.under_engine.any())

    @cached_property
    def per_call(self) -> Mask:
        """The counted calls of the scopes whose budget is in prompts per hundred calls."""
        scopes = np.array([scope.thresholds.per_call for scope in self.placement.scopes])
        return np.asarray(scopes.take(self.placement.under) & self.calls.counted)

    def where(self, test: Callable[[Decision], bool]) -> Mask:
        """The counted calls whose decision passes the test."""
        passes = np.array([test(decision) for decision in self.outcomes])
        return np.asarray(passes.take(self.outcome) & self.calls.counted)

    @cached_property
    def interrupted(self) -> Mask:
        """The counted calls that were asked or denied."""
        return self.where(lambda decision: decision.effect != "allow")

    @cached_property
    def totals(self) -> list[tuple[Decision, int]]:
        """How many counted calls got each decision."""
        counts = np.bincount(self.outcome[self.calls.counted], minlength=len(self.outcomes))
        return [each for each in zip(self.outcomes, counts.tolist(), strict=True) if each[1]]

    def summary(self) -> dict[str, Any]:
        """The totals. `deny` includes `fail_closed`, so the three effects add up to `calls`."""
        calls = self.calls
        summary: dict[str, Any] = {
            "calls": sum(total for _, total in self.totals),
            "sessions": calls.sessions,
            **{
                effect: sum(total for each, total in self.totals if each.effect == effect)
                for effect in EFFECTS
            },
            "fail_closed": sum(total for each, total in self.totals if each.fail_closed),
            "uncertain": int(np.count_nonzero(self.uncertain & calls.counted)),
            "skipped": len(self.traces.skipped),
        }
        return summary | calls.by_label("interrupted", self.interrupted)

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The counted calls with their decisions, unmasked. `row` is a call's row in the traces."""
        calls, taint, outcomes = self.calls, self.taint, self.outcomes
        scopes = self.placement.scopes

        def decided(values: Sequence[Any], dtype: Any) -> pl.Series:
            return pl.Series(values, dtype=dtype).gather(self.outcome)

        enforced = np.array([each.enforced for each in outcomes]).take(self.outcome)
        blocks = np.array([each.blocks for each in outcomes]).take(self.outcome)
        tainted_by = np.where(taint.untrusted, taint.tainted_by.take(calls.session), NEVER)
        table = calls.table.with_row_index("row").select(
            "row",
            "session",
            "agent",
            "tool",
            "engine_tool",
            pl.Series("provenance", PROVENANCES, pl.Enum(PROVENANCES)).gather(
                taint.untrusted.view(np.uint8)
            ),
            effect=decided([each.effect for each in outcomes], pl.Enum(EFFECTS)),
            rule=_categories([each.rule_id for each in outcomes], self.outcome),
            enforced=pl.Series(enforced),
            fail_closed=decided([each.fail_closed for each in outcomes], pl.Boolean),
            certain=pl.Series(~self.uncertain),
            doubt=self._doubts(),
            sandboxed=decided([each.sandboxed for each in outcomes], pl.Boolean),
            reason=_categories([each.reason for each in outcomes], self.outcome),
            after_block=pl.Series(calls.after(calls.first_rows(blocks))),
            tainted_by=pl.Series(tainted_by).replace(int(NEVER), None),
            department=_categories([scope.department for scope in scopes], self.placement.under),
            id="id",
            time="time",
            label="label",
            file="file",
            line="line",
        )
        return table if calls.counted.all() else table.filter(calls.counted)

    def _doubts(self) -> pl.Series:
        """Why each uncertain call is so: the first reason that fits."""
        own = [each.doubt for each in self.outcomes]
        reasons = {
            INCOMPLETE: self.calls.incomplete,
            "the call sends text to a running shell, which no rule here sees": self.unchecked_text,
            "the command is too complex to follow": self.too_complex,
            "the session's taint depends on an earlier call that is uncertain": self.uncertain,
        }
        rows = np.flatnonzero(self.uncertain)
        places = np.zeros(self.calls.size, np.uint32)
        other = np.argmax([each[rows] for each in reasons.values()], axis=0) + 1
        outcome = self.outcome[rows].astype(np.uint32)
        is_own = np.array(list(map(bool, own))).take(outcome)
        places[rows] = np.where(is_own, outcome + len(reasons) + 1, other)
        return _categories([None, *reasons, *own], places)


def optional_texts(texts: Sequence[str | None]) -> pl.Series:
    """Like `text_column`, where None becomes null."""
    missing = [place for place, text in enumerate(texts) if text is None]
    return text_column([text or "" for text in texts]).scatter(missing, None)


def _categories(texts: Sequence[str | None], places: Numbers) -> pl.Series:
    return optional_texts(texts).cast(pl.Categorical).gather(places)


def _decide(traces: Traces, given: Circumstances, scheduler: Scheduler | None) -> BothWays:
    if scheduler is not None:
        return decide_in_partitions(traces, given, partial(on_cluster, scheduler))
    if isinstance(traces, StoredTraces):
        return decide_in_partitions(traces, given, in_this_process)
    calls = calls_of(traces)
    return decide_both_ways(lambda: cast(CallColumns, calls.columns), lambda: calls.native, given)


def _uncertain(both: BothWays, taint: Taint) -> Mask:
    trusted, untrusted = both.trusted, both.untrusted
    uncertain = (untrusted.uncertain & taint.untrusted) | (trusted.uncertain & ~taint.untrusted)
    rows = np.flatnonzero(taint.in_doubt)
    kinds = np.array([kind_of(decision) for decision in both.decisions])
    differs = kinds[trusted.decision[rows]] != kinds[untrusted.decision[rows]]
    uncertain[rows] = differs | trusted.uncertain[rows] | untrusted.uncertain[rows]
    return uncertain


def _typed_into_shell(calls: Calls, among: Mask) -> Mask:
    """Those calls that send text to a running program, or whose record does not rule that out."""
    typed = np.zeros(calls.size, bool)
    for number, (_, tool) in enumerate(calls.tool_names):
        if is_typing_tool(tool) and (own := among & (calls.tool == number)).any():
            if can_poll(tool):
                with_text = calls.columns.holds(ArgumentFits(TYPED_TEXT, ("?*",)), to_bits(own))
                own &= to_mask(with_text, calls.size) | calls.incomplete
            typed |= own
    return typed


def _unchecked_text(calls: Calls, typed: Mask) -> list[Finding]:
    if not (number := int(np.count_nonzero(typed & calls.counted))):
        return []
    message = (
        f"{share(number, int(calls.counted.sum()))} calls are allowed to send text to a running "
        "shell. No rule on commands sees that text, so these allows are uncertain."
    )
    tools = listed(sorted(calls.table["engine_tool"].filter(typed).unique()))
    remedy = f"Add a rule that asks for {tools}."
    return [Finding("text-to-running-shell", "medium", message, remedy=remedy)]


def _unrecorded(calls: Calls) -> list[Finding]:
    missing = calls.counted & ~calls.recorded_trusted & ~calls.recorded_untrusted
    if not missing.any():
        return []
    message = (
        f"{share(int(missing.sum()), int(calls.counted.sum()))} calls have no recorded provenance, "
        "so theirs was worked out from the taint sources."
    )
    return [Finding("no-recorded-provenance", "medium", message)]
