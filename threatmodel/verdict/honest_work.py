"""Would enforcing stop honest work, and do the traces show enough to tell?"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.policy.languages.whose_rules import native_of
from threatmodel.verdict.case import Case
from threatmodel.verdict.interrupted_share import Load, percent
from threatmodel.verdict.recency import old_traces, recent_overload
from threatmodel.verdict.weak_routes import asking_tools
from threatmodel.workspace.scopes import Layer

_MORE_TRACES = "Collect more traces first."
_THRESHOLD_OF = {
    "over-budget": "max_interrupted",
    "recent-over-budget": "max_interrupted",
    "load-uncertain": "max_interrupted",
    "too-few-sessions": "min_sessions",
    "too-few-days": "min_days",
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
    findings = {each.check: each for each in _judged(case, layer, load)}
    for check, threshold in _THRESHOLD_OF.items():
        if check in findings and threshold in own:
            yield findings.pop(check)
    if load == whole:
        return
    department = layer.kind == "department"
    note = partial(Finding, subject=(layer.kind,), scope=layer.name)
    if over := findings.get("over-budget"):
        message = f"{layer.name} alone is over the budget, with {load} sessions interrupted."
        yield note("uneven-load", "high" if department else "medium", message, remedy=over.remedy)
    elif department and findings.keys() & _THRESHOLD_OF:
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


def _judged(case: Case, layer: Layer, load: Load) -> Iterator[Finding]:
    limits = case.workspace.scope_at(layer.key).thresholds
    name, budget = layer.name, limits.max_interrupted
    found = partial(Finding, subject=(layer.kind,), scope=name, location=layer.location)
    binds = layer.key == case.key or "max_interrupted" in dict(layer.thresholds)
    interrupts = f"{case.change.capitalize()} would interrupt {load} honest sessions of {name}"
    if load.fewest / load.sessions > budget:
        agents = None if layer.key == case.key else case.agents_of(layer)
        cause = case.traffic and case.traffic.busiest_rule(agents)
        message = f"{interrupts}. The budget is {percent(budget)}."
        # A candidate may be a suggestion already, and suggest writes only the engine's rules.
        untried = case.has_engine and not case.workspace.candidates
        other = "try 'threatmodel suggest'" if untried else "raise 'max_interrupted'"
        remedy = f"Start with {cause}, or {other}."
        yield found("over-budget", "high", message, remedy=remedy)
    elif load.most / load.sessions > budget:
        message = (
            f"With its uncertain calls and skipped lines, anything from {load.fewest:,} to "
            f"{load.most:,} of {counted(load.sessions, 'session')} of {name} could be "
            f"interrupted. The budget of {percent(budget)} lies between."
        )
        remedy = "Record whole arguments, and mend what 'threatmodel traces' lists as skipped."
        yield found("load-uncertain", "medium", message, remedy=remedy)
    elif binds and (recent := list(recent_overload(case, layer))):
        yield from recent
    elif load.interval[1] > budget and load.sessions >= limits.min_sessions:
        message = f"{interrupts}, so the true share may be over the budget of {percent(budget)}."
        yield found("near-budget", "low", message)
    for check, unit, has, needs in (
        ("too-few-sessions", "honest session", load.sessions, limits.min_sessions),
        ("too-few-days", "day", load.days, limits.min_days),
    ):
        if has < needs:
            cover = f"cover {counted(has, unit)}" if has else "have no times"
            message = f"The traces of {name} {cover}, and the check needs {counted(needs, unit)}."
            if check == "too-few-sessions" and case.traffic and case.traffic.replay.calls.parents:
                message += " A sub-agent's session counts as part of its parent's."
            yield found(check, "medium", message, remedy=_MORE_TRACES)
