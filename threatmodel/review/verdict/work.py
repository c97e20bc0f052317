"""Would enforcing stop honest work, and do the traces show enough to tell?"""

from collections.abc import Iterator
from functools import partial

from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.review.verdict.case import Case
from threatmodel.review.verdict.load import Load, percent
from threatmodel.review.verdict.ways import asking_tools
from threatmodel.workspace.scopes import Layer

_MORE_TRACES = "Keep it in dry_run and collect more traces."


def work_findings(case: Case) -> Iterator[Finding]:
    yield from _failing_policies(case)
    yield from _unattended_asks(case)
    top, *inner = case.within
    overall = list(_judged(case, top, case.traffic.load() if case.traffic else Load()))
    yield from overall
    # What the whole lacks, every part lacks too.
    said = {each.check for each in overall} & {"too-few-sessions", "too-few-days"}
    if case.traffic and case.traffic.switched.any():
        for layer in inner:
            yield from (each for each in _inner(case, layer) if each.check not in said)
        yield from _silent_agents(case)


def _failing_policies(case: Case) -> Iterator[Finding]:
    """Another department's counts too, since it makes the paths through it look closed."""
    scopes = (case.enforced.scope_at(case.key), *map(case.enforced.scope, case.involved))
    fails = partial(Finding, "policy-fails-closed", "critical")
    remedy = "Mend it. 'threatmodel lint' says how."
    for ruleset in dict.fromkeys(scope.ruleset for scope in scopes):
        for problem in ruleset.problems:
            message = f"A broken policy denies every call, even in dry_run: {problem.message}"
            yield fails(message, (problem.message,), location=problem.location, remedy=remedy)
        for rule in ruleset.rules:
            if rule.fault:
                message = (
                    f"Rule {rule.name} is malformed, so the calls that reach it are denied, even "
                    f"in dry_run: {rule.fault.reason.rstrip('.')}."
                )
                yield fails(message, (rule.name,), rule.id, location=rule.location, remedy=remedy)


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


def _inner(case: Case, layer: Layer) -> Iterator[Finding]:
    """A busy department must not hide a quiet one, nor an easy one a hard one."""
    load = case.traffic.load(case.agents_of(layer)) if case.traffic else Load()
    limits = case.workspace.scope_at(layer.key).thresholds
    if not load.sessions:
        return
    if layer.kind == "agent" and not layer.thresholds:
        if len(case.switched) > 1 and load.fewest / load.sessions > limits.max_interrupted:
            message = f"{layer.name} alone is over the budget, with {load} sessions interrupted."
            yield Finding("uneven-load", "medium", message, scope=layer.name)
        return
    # A part needs fewer sessions than the whole, if those that it has settle the matter.
    settled = load.interval[1] <= limits.max_interrupted
    for finding in _judged(case, layer, load):
        stated = "min_sessions" in dict(layer.thresholds)
        if finding.check == "too-few-sessions" and settled and not stated:
            message = (
                f"{layer.name} has only {counted(load.sessions, 'session')}: enough to show that "
                "it is within budget, and too few to switch it alone."
            )
            yield Finding("little-traffic", "low", message, (layer.kind,), scope=layer.name)
        else:
            yield finding


def _judged(case: Case, layer: Layer, load: Load) -> Iterator[Finding]:
    limits = case.workspace.scope_at(layer.key).thresholds
    name, budget = layer.name, limits.max_interrupted
    found = partial(Finding, subject=(layer.kind,), scope=name, location=layer.location)
    if not load.sessions:
        message = f"No honest session of {name} is in the traces, so its load is unknown."
        yield found("no-traffic", "high", message, remedy=_MORE_TRACES)
        return
    interrupts = f"Enforcing would interrupt {load} honest sessions of {name}"
    if load.fewest / load.sessions > budget:
        agents = None if layer.key == case.key else case.agents_of(layer)
        cause = case.traffic and case.traffic.busiest_rule(agents)
        message = f"{interrupts}. The budget is {percent(budget)}."
        remedy = f"Start with {cause}, or try 'threatmodel suggest'."
        yield found("over-budget", "high", message, remedy=remedy)
    elif load.most / load.sessions > budget:
        message = (
            f"With its uncertain calls and skipped lines, anything from {load.fewest:,} to "
            f"{load.most:,} of {counted(load.sessions, 'session')} of {name} could be "
            f"interrupted. The budget of {percent(budget)} lies between."
        )
        remedy = "Record whole arguments, and mend what 'threatmodel traces' lists as skipped."
        yield found("load-uncertain", "medium", message, remedy=remedy)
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
            yield found(check, "medium", message, remedy=_MORE_TRACES)


def _silent_agents(case: Case) -> Iterator[Finding]:
    inventory = case.workspace.inventory
    seen = case.traffic.honest_agents if case.traffic else set()
    for agent in (inventory.agents[name] for name in case.switched if name not in seen):
        waived = not case.workspace.scope(agent.name).thresholds.min_sessions
        if agent.tools and not agent.unbound:
            yield Finding(
                "idle-agent" if waived else "no-traffic",
                "medium",
                f"No honest session of {agent.name} ({agent.department}) is in the traces, so "
                "its load is unknown.",
                (agent.name,),
                scope=agent.department,
                location=agent.location,
                remedy=None
                if waived
                else "Add its traces. If it is idle, give it 'thresholds: {min_sessions: 0}'.",
            )
