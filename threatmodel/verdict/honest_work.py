"""Would enforcing stop honest work, and do the traces show enough to tell?"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.policy.languages.whose_rules import native_of
from threatmodel.verdict.budgets import LONG_SESSIONS_NEEDED, MANY_CALLS, Budget
from threatmodel.verdict.case import Case
from threatmodel.verdict.interrupted_share import Load
from threatmodel.verdict.recency import old_traces, recent_overload
from threatmodel.verdict.weak_routes import SUGGEST, asking_tools
from threatmodel.workspace.scopes import Layer
from threatmodel.workspace.settings import PER_CALL, PER_SESSION

_MORE_TRACES = "Collect more traces first."
_BUDGETS = {PER_CALL, PER_SESSION}
_THRESHOLDS_OF = {
    "over-budget": _BUDGETS,
    "recent-over-budget": _BUDGETS,
    "load-uncertain": _BUDGETS,
    "too-few-sessions": {"min_sessions"},
    "too-few-days": {"min_days"},
}


def work_findings(case: Case) -> Iterator[Finding]:
    yield from _failing_policies(case)
    yield from _unattended_asks(case)
    top, *parts = case.within
    whole = case.load_of(top)
    if not whole.sessions:
        yield _no_traffic(top)
        return
    yield from _judged(case, top, whole)
    yield from old_traces(case)
    for layer in parts:
        load = case.load_of(layer)
        yield from _part(case, layer, load, whole) if load.sessions else _silent(case, layer)


def _failing_policies(case: Case) -> Iterator[Finding]:
    """A broken policy counts in any department on a path, since it makes the path look closed."""
    scopes = (case.enforced.scope_at(case.key), *map(case.enforced.scope, case.involved))
    fails = partial(Finding, "policy-fails-closed", "critical")
    remedy = "Mend it. 'threatmodel lint' says how."
    for ruleset in dict.fromkeys(each for scope in scopes for each in scope.rulesets):
        for problem in ruleset.problems:
            message = f"A broken policy denies every call, even in dry_run: {problem.message}"
            if own := native_of(ruleset):
                message = f"A broken file stops {own.title} from working: {problem.message}"
            yield fails(message, (problem.message,), location=problem.location, remedy=remedy)
        for rule in ruleset.rules:
            if rule.fault:
                reason = rule.fault.reason.rstrip(".")
                message = (
                    f"{f'Rule {rule.id}' if rule.id else 'A rule'} is malformed, so the calls that "
                    f"reach it are denied, even in dry_run: {reason}."
                )
                yield fails(message, (reason,), rule.id, location=rule.location, remedy=remedy)


def _unattended_asks(case: Case) -> Iterator[Finding]:
    agents = case.workspace.inventory.agents
    if not (alone := [agents[name] for name in case.switched if not agents[name].attended]):
        return
    asked = asking_tools(case.analysis.enforced)
    for use, _ in case.traffic.count_uses(case.traffic.asked) if case.traffic else ():
        asked[use.agent or ""].add(use.engine_tool)
    for agent in alone:
        if tools := sorted(asked[agent.name]):
            yield Finding(
                "unattended-ask",
                "high",
                f"{agent.name} runs unattended, so nobody can answer its asks on {listed(tools)}.",
                (agent.name,),
                scope=agent.department,
                location=agent.location,
                remedy="Decide each of these calls with an allow or a deny.",
            )


def _part(case: Case, layer: Layer, load: Load, whole: Load) -> Iterator[Finding]:
    """A department or agent inside the scope is held only to the thresholds that it sets."""
    own = dict(layer.thresholds)
    findings = []
    for each in _judged(case, layer, load):
        if own.keys() & _THRESHOLDS_OF.get(each.check, ()):
            yield each
        elif each.check in _THRESHOLDS_OF:
            findings.append(each)
    if load == whole:
        return
    department = layer.kind == "department"
    note = partial(Finding, subject=(layer.kind,), scope=layer.name)
    if over := next((each for each in findings if each.check == "over-budget"), None):
        loads = listed(each.figures() for each in case.budgets_of(layer) if each.is_over)
        message = f"{layer.name} alone is over the budget, with {loads}."
        yield note("uneven-load", "high" if department else "medium", message, remedy=over.remedy)
    elif department and findings:
        message = (
            f"The traces of {layer.name} ({counted(load.sessions, 'session')} over "
            f"{counted(load.days, 'day')}) would not be enough to switch it alone."
        )
        yield note("little-traffic", "medium", message)


def _silent(case: Case, layer: Layer) -> Iterator[Finding]:
    """An agent may well be idle. A whole department more likely has traces that nobody brought."""
    agents = (case.workspace.inventory.agents[name] for name in case.agents_of(layer))
    working = {a.name for a in agents if a.tools and not a.unbound}.intersection(case.switched)
    if not working or not case.traffic or working & case.traffic.honest_agents:
        return
    left_out = any(each.check == "other-agents" for each in case.traffic.traces.warnings)
    expected = layer.kind == "department" or left_out or "min_sessions" in dict(layer.thresholds)
    if expected and case.workspace.scope_at(layer.key).thresholds.min_sessions:
        remedy = "Add its traces. If it is idle, give it 'thresholds: {min_sessions: 0}'."
        yield replace(_no_traffic(layer), remedy=remedy)
    elif layer.kind == "agent":
        yield replace(_no_traffic(layer), check="idle-agent", severity="medium", remedy=None)


def _no_traffic(layer: Layer) -> Finding:
    message = f"No honest session of {layer.name} is in the traces, so its load is unknown."
    return Finding(
        "no-traffic", "high", message, (layer.kind,), None, layer.name, layer.location, _MORE_TRACES
    )


def _over_budget(case: Case, layer: Layer, budget: Budget) -> Iterator[Finding]:
    load, name = budget.load, layer.name
    found = partial(Finding, subject=budget.subject(layer), scope=name, location=layer.location)
    binds = layer.key == case.key or _BUDGETS & dict(layer.thresholds).keys()
    effect = f"{case.change.capitalize()} would {budget.effect_on(name)}"
    if budget.is_over:
        cause = case.traffic and case.traffic.busiest_rule(case.narrowed_to(layer))
        # A candidate may be a suggestion already.
        other = f"raise '{budget.name}'" if case.workspace.candidates else f"try '{SUGGEST}'"
        message = f"{effect}. The budget is {budget}."
        yield found("over-budget", "high", message, remedy=f"Start with {cause}, or {other}.")
    elif budget.may_be_over:
        counts = budget.counts
        message = (
            f"With its uncertain calls and skipped lines, anything from {counts.fewest:,} to "
            f"{counts.most:,} of {budget.whole} of {name} could be interrupted. "
            f"The budget of {budget} lies between."
        )
        yield found("load-uncertain", "medium", message, remedy=budget.if_uncertain)
    elif binds and (recent := list(recent_overload(case, layer, budget))):
        yield from recent
    elif budget.is_near and load.sessions >= budget.limits.min_sessions:
        message = f"{effect}, so the true share may be over the budget of {budget}."
        yield found("near-budget", "low", message)


def _judged(case: Case, layer: Layer, load: Load) -> Iterator[Finding]:
    for budget in case.budgets_of(layer):
        yield from _over_budget(case, layer, budget)
    name, limits = layer.name, case.workspace.scope_at(layer.key).thresholds
    found = partial(Finding, subject=(layer.kind,), scope=name, location=layer.location)
    for check, unit, has, needs in (
        ("too-few-sessions", "honest session", load.sessions, case.sessions_needed(layer)),
        ("too-few-days", "day", load.days, limits.min_days),
    ):
        if has < needs:
            cover = f"cover {counted(has, unit)}" if has else "have no times"
            message = f"The traces of {name} {cover}, and the check needs {counted(needs, unit)}."
            if check == "too-few-sessions" and load.prompts and needs > LONG_SESSIONS_NEEDED:
                message += (
                    f" Unless min_sessions is set, {LONG_SESSIONS_NEEDED} will do if they hold "
                    f"{MANY_CALLS:,} calls."
                )
            if check == "too-few-sessions" and case.traffic and case.traffic.replay.calls.parents:
                message += " A sub-agent's session counts as part of its parent's."
            yield found(check, "medium", message, remedy=_MORE_TRACES)
