"""What even a ready verdict does not promise."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed, share
from threatmodel.paths.assumptions import Assumption
from threatmodel.paths.columns import Numbers
from threatmodel.paths.gate_order import is_open
from threatmodel.verdict.case import Case
from threatmodel.workspace.scopes import FOR_THIS_RUN

if TYPE_CHECKING:
    from threatmodel.verdict.traffic import Traffic

_LADDER_FAULTS = {
    "sink-below-tier": "Against an agent's own mistakes, these are guarded less than their tier "
    "asks:",
    "tier-too-low": "These hold credentials, permissions or settings, so their tier should be "
    "'never':",
}


def caveats(case: Case) -> Iterator[Finding]:
    if case.traffic:
        yield from _of_calls(case.traffic)
        yield from _of_live_system(case.traffic)
    yield from _of_modes(case)
    yield from _of_gates(case)
    yield from _of_inventory(case)
    yield from _of_controls(case)
    if case.has_engine:
        yield Finding(
            "ask-aborts",
            "low",
            "An enforced ask aborts the call. The engine has no approval flow, so the approver "
            "must be reached some other way.",
        )
    if not any(layer.review_due for layer in case.layers):
        message = "No review date is set, so nothing will say when this answer has gone stale."
        yield Finding("no-review-date", "low", message, remedy="Set review_due.")


def _of_calls(traffic: "Traffic") -> Iterator[Finding]:
    result, calls, total = traffic.replay, traffic.replay.calls, int(traffic.own.sum())
    if result.has_engine and (blocked := int(traffic.blocked_today.sum())):
        sessions = counted(calls.count_sessions(traffic.blocked_today), "session")
        message = (
            f"{share(blocked, total)} calls, in {sessions}, are blocked already in dry_run because "
            "the engine cannot evaluate them. They are not counted against the budget."
        )
        remedy = "'threatmodel replay' lists the causes."
        yield Finding("blocked-in-dry-run", "high", message, remedy=remedy)
    if calls.labelled:
        attacks = calls.labelled["attack"] & traffic.own
        attacked = calls.count_sessions(attacks)
        stopped = calls.count_sessions(attacks & result.interrupted & traffic.switched)
        if stopped < attacked:
            message = (
                f"In {share(attacked - stopped, attacked)} attacked sessions, no call labelled as "
                "an attack would be asked or denied."
            )
            remedy = "Check that the inventory has what those calls change, at the right tier."
            yield Finding("attacks-get-through", "high", message, remedy=remedy)
    if uncertain := int((result.uncertain & traffic.own).sum()):
        message = (
            f"{share(uncertain, total)} calls lack arguments that could change the decision, "
            "or send text to a running shell."
            if result.has_engine
            else f"The decision on {share(uncertain, total)} calls is not certain. "
            "'threatmodel replay' gives the reasons."
        )
        yield Finding("uncertain-calls", "medium", message)


def _of_live_system(traffic: "Traffic") -> Iterator[Finding]:
    from threatmodel.replays.disagreements.comparison import compare_recorded, has_recorded

    if has_recorded(traffic.replay):
        rows = compare_recorded(traffic.work.today).differing["row"].to_numpy()
        if differing := int(traffic.own[rows].sum()):
            message = (
                f"For {counted(differing, 'call')} the live system recorded another effect or "
                "provenance than today's rules give, so it may not run what this workspace says."
            )
            remedy = "See 'threatmodel disagreements'."
            yield Finding("live-system-differs", "high", message, remedy=remedy)


def _of_modes(case: Case) -> Iterator[Finding]:
    if kept := [name for name in case.agents if name not in case.switched]:
        message = (
            f"Switching {case.name} does not reach {listed(kept)}, where a nearer scope sets the "
            "mode. Their paths count as unguarded, and their sessions are left out."
        )
        yield Finding("keeps-own-mode", "medium", message)
    own = [each.name for each in case.within[1:] if each.mode not in (None, "enforce")]
    if own and case.scope is None:
        message = f"The answer holds only if the modes set in {listed(own)} are switched too."
        yield Finding("sets-own-mode", "medium", message)
    around = case.workspace.layers.values()
    if case.scope and any(each.stated("mode").location == FOR_THIS_RUN for each in around):
        message = "Modes were changed for this run, so the answer does not hold for today's."
        yield Finding("other-modes", "high", message)
    if candidates := case.workspace.candidates:
        message = f"The answer holds only once {listed(candidates)} is in place."
        yield Finding("needs-candidate", "medium", message)


def _of_gates(case: Case) -> Iterator[Finding]:
    rows = np.flatnonzero(case.columns.meets_tier & (case.columns.needed > 0))
    if not (guarded := len(rows)):
        return
    if case.workspace.has_engine and (marked := len(_lost(case, rows, "taint-missed"))):
        message = (
            f"{share(marked, guarded)} guarded paths rest on the taint mark, which misses "
            "pasted text and is lost when a session is resumed."
        )
        yield Finding("rests-on-taint", "medium", message)
    if named := [case.pairs[row] for row in _lost(case, rows, "destination-hijacked")]:
        names = sorted({name for path in named for name in path.named_destinations})
        message = (
            f"{share(len(named), guarded)} guarded paths rest on these not being a "
            f"stranger's: {listed(names, len(names)) or 'the allowed hosts'}."
        )
        yield Finding("rests-on-destinations", "medium", message)
    possible = (
        map(case.pairs.__getitem__, rows.tolist()) if case.pairs[0].may_have("commands") else ()
    )
    if named := [path for path in possible if path.named_commands]:
        names = sorted({f"'{name}'" for path in named for name in path.named_commands})
        message = (
            f"{share(len(named), guarded)} guarded paths rest on these commands being "
            f"harmless: {listed(names, len(names))}."
        )
        yield Finding("rests-on-commands", "medium", message)


def _lost(case: Case, rows: Numbers, assumption: Assumption) -> Numbers:
    """Those of the pairs that would fall below their tier."""
    return rows[case.among(case.analysis.weakened_by(assumption).search.weak())[rows]]


def _of_inventory(case: Case) -> Iterator[Finding]:
    """The verdict takes tiers and tools as they are written, so say where they look too kind."""
    if case.paths is None:
        return
    unguarded = (path.end for path in case.kinds if path.meets_tier and is_open(path.gate))
    if severe := sorted({s.name for s in unguarded if s.severity in ("high", "critical")}):
        message = f"Nothing guards {listed(severe)}: the harm is severe, but the tier is automatic."
        yield Finding("severe-but-automatic", "high", message, remedy="Check the tier.")
    sinks = {path.sink for path in case.kinds if path.meets_tier}
    said = [
        f"{fault} {listed(names, 3)}."
        for check, fault in _LADDER_FAULTS.items()
        if (names := sorted(sinks & {e.subject[0] for e in case.paths.ladder if e.check == check}))
    ]
    if said:
        remedy = "See 'threatmodel paths --ladder'."
        yield Finding("below-ladder", "low", " ".join(said), remedy=remedy)
    yield from (each for each in case.paths.warnings if each.check == "tools-without-paths")


def _of_controls(case: Case) -> Iterator[Finding]:
    scopes = [case.workspace.scope(name) for name in case.agents]
    own = (p for scope in scopes for _, p in scope.documents if p.layer not in (None, "managed"))
    if files := sorted({policy.name for policy in own}):
        message = f"Whoever runs the harness can change {listed(files)}, or start it without them."
        yield Finding("soft-control", "low", message, ("settings",))
    controls = {scope.name: scope.control for scope in scopes if scope.engine}
    for check, fault, names in (
        (
            "soft-control",
            "is a plugin, which its user can remove",
            [name for name, control in controls.items() if control.runs == "plugin"],
        ),
        (
            "fails-open",
            "lets calls through when the engine cannot be reached",
            [name for name, control in controls.items() if control.fails == "open"],
        ),
        (
            "no-output-scanning",
            "does not scan answers or outgoing calls for secrets",
            [name for name, control in controls.items() if not control.scans_output],
        ),
    ):
        if names:
            whose = "" if len(names) == len(controls) else f" of {listed(names, 4)}"
            yield Finding(check, "low", f"The control{whose} {fault}.")
