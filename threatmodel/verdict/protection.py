"""Would enforcing protect: the weak paths, and what the strong ones need to be true."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from threatmodel.core.findings import Finding
from threatmodel.core.words import listed
from threatmodel.paths.caveats import unconfirmed_arguments
from threatmodel.paths.columns import Listed
from threatmodel.paths.gate_order import NEEDS
from threatmodel.paths.model import Path
from threatmodel.paths.steps import Ruling
from threatmodel.verdict.case import Case
from threatmodel.verdict.weak_routes import SUGGEST
from threatmodel.workspace.departments.model import Sink

KINDS = ("path-below-tier", "unbound-path")
"""Of the findings about a weak path: without a stand-in on it, and with one."""


def weak_paths(case: Case) -> Listed["WeakPair"]:
    rows = np.flatnonzero(~(case.columns.meets_tier | case.awaiting_arguments))
    return Listed(case.columns.only(rows), lambda at: WeakPair(case, case.pairs[rows.data[at]]))


@dataclass(frozen=True, eq=False)
class WeakPair:
    case: Case
    path: Path

    @cached_property
    def finding(self) -> Finding:
        """About the source and the sink, by whichever agent. The exports list these."""
        return weak_path(self.case, self.path, self.case.weak_ways.of(self.path))

    @cached_property
    def id(self) -> str:
        """That of `finding`, which takes far longer to put in words."""
        return _unworded(self.path, self.case.weak_ways.of(self.path)).id


def kind_of(path: Path) -> str:
    return KINDS[path.has_stand_in]


def weak_path(case: Case, path: Path, ways: tuple[str, ...]) -> Finding:
    step, stand_in = path.deciding_step, path.has_stand_in
    witness = None
    if step and step.witness is not None:
        witness = {"tool": step.engine_tool, "args": step.witness, "provenance": step.provenance}
    return replace(
        _unworded(path, ways),
        message=path.sentence,
        location=path.end.location,
        remedy="Ask IT to name the tools that do this." if stand_in else _remedy(case, path),
        witness=witness,
    )


def _unworded(path: Path, ways: tuple[str, ...]) -> Finding:
    # These go into the id, so that an acceptance lapses when the risk changes.
    stakes = json.dumps([path.gate, path.severity, path.tier, path.start.written_by])
    subject = path.source, path.sink, stakes, *sorted(path.can_leave), *ways
    return Finding(kind_of(path), path.severity, "", subject, scope=path.end.department)


def _remedy(case: Case, path: Path) -> str:
    last = next(step for step in reversed(path.steps) if step.kind != "feed")
    if not last.ruling:
        return "No rule sees an agent's answer. Guard it where it is used, or accept the risk."
    if agent := case.unenforced_on(path):
        return f"{agent.name} would not be enforced. Switch it too, or accept the risk."
    if last.ruling.harness:
        return _under_own_rules(case, last.ruling)
    if last.ruling.reason:
        return f"On its last call, {last.ruling.reason}. Mend that, or accept the risk."
    attended = case.workspace.inventory.agents[last.under or last.agent or ""].attended
    verb = "Ask before" if attended and NEEDS[path.tier] == "ask" else "Deny"
    return f"{verb} {last.engine_tool} for {last.agent}, or accept the risk."


def _under_own_rules(case: Case, ruling: Ruling) -> str:
    """A coding agent cannot do without its shell, so to deny the tool is no advice."""
    cause = ""
    if ruling.reason:
        cause = f" The weak point: {ruling.reason}."
    elif ruling.rule and not ruling.built_in:
        cause = f" It is let through by {ruling.rule}."
    if case.workspace.candidates:
        return f"Guard it in the candidate, or accept the risk.{cause}"
    return f"Get settings that guard it with '{SUGGEST}', or accept the risk.{cause}"


def protection_findings(case: Case) -> Iterator[Finding]:
    yield from _missing_approvers(case)
    yield from unconfirmed_arguments(case.columns.only(np.flatnonzero(case.awaiting_arguments)))
    for layer in case.layers:
        if layer.review_due and layer.review_due < case.date:
            yield Finding(
                "review-overdue",
                "high",
                f"The review of {layer.label} was due on {layer.review_due}.",
                (layer.kind,),
                scope=layer.name,
                location=layer.stated("review_due").location,
                remedy="Go through its inventory and rules, and then set the next review_due.",
            )


def _missing_approvers(case: Case) -> Iterator[Finding]:
    sinks = [path.end for path in case.kinds if path.gate == "ask" and path.tier != "automatic"]
    sinkless = set()
    if traffic := case.traffic:
        for use, _ in traffic.count_uses(traffic.asked_by_engine):
            sinks += _to_answer_for(written := traffic.sinks_of(use))
            if use.listed and not written:
                sinkless.add(use.tool)
    for sink in dict.fromkeys(sinks):
        if not sink.approver:
            yield Finding(
                "no-approver",
                "high",
                f"An ask guards {sink.name}, and nobody is named to answer it.",
                (sink.name,),
                scope=sink.department,
                location=sink.location,
                remedy="Name a role as its approver, or decide the call with an allow or a deny.",
            )
    if sinkless:
        message = (
            f"Recorded calls of {listed(sorted(sinkless))} would be asks. They change no sink, so "
            "the inventory names nobody to answer them."
        )
        yield Finding("asks-without-sink", "medium", message)


def _to_answer_for(written: list[Sink]) -> list[Sink]:
    """Of the sinks that an asked tool writes, those that need an approver."""
    if confirmed := [sink for sink in written if sink.tier == "confirm"]:
        return confirmed
    if any(sink.approver for sink in written):
        return []
    return [sink for sink in written if sink.tier == "automatic"] or written
