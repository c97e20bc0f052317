"""Whether the traces show today's work: their age, and the load on the latest sessions."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import date, timedelta

from threatmodel.core.findings import Finding
from threatmodel.core.words import counted
from threatmodel.verdict.budgets import Budget
from threatmodel.verdict.case import Case
from threatmodel.verdict.interrupted_share import Load, wilson
from threatmodel.workspace.scopes import Layer

_STRAYS_ONE_IN, _MOST_STRAYS = 50, 10
_FEWEST_FOR_A_SHARE, _FEWEST_FOR_AN_INTERVAL = 30, 10


def old_traces(case: Case) -> Iterator[Finding]:
    yield from list(_by_department(case)) or _mostly_old(case)


def _mostly_old(case: Case) -> Iterator[Finding]:
    """A handful of new sessions must not stand for all the old ones that reach the minimum."""
    top = case.within[0]
    stretches = _stretches(case, None)
    days = 2 * max(
        case.workspace.scope_at(each.key).thresholds.max_age_days for each in case.within
    )
    fresh = [load for day, load in stretches if (case.date - day).days <= days]
    needed = min(case.sessions_needed(top), _FEWEST_FOR_A_SHARE)
    if fresh and fresh[-1].sessions < needed <= stretches[-1][1].sessions:
        message = (
            f"Only {counted(fresh[-1].sessions, 'session')} of {top.name} began in the last "
            f"{counted(days, 'day')}, and the check needs {needed}."
        )
        yield Finding("old-traces", "high", message, (top.kind,), None, top.name, top.location)


def _by_department(case: Case) -> Iterator[Finding]:
    """Each department answers for its own agents, and an agent with its own limit for itself."""
    layers, groups = case.workspace.layers, defaultdict(list)
    for name in case.switched:
        own = layers["agent", name]
        alone = own.key == case.key or "max_age_days" in dict(own.thresholds)
        groups[own if alone else layers["department", own.department or ""]].append(name)
    for layer, agents in groups.items():
        has_sessions = case.traffic and case.traffic.load(agents).sessions
        if has_sessions and (message := _why_old(case, layer, agents)):
            place = layer.location
            yield Finding("old-traces", "high", message, (layer.kind,), None, layer.name, place)


def _why_old(case: Case, layer: Layer, agents: list[str]) -> str | None:
    limits = case.workspace.scope_at(layer.key).thresholds
    if not (stretches := _stretches(case, agents)):
        if case.traffic and case.traffic.load(agents).days:
            return f"The traces of {layer.name} are dated after {case.date}, the day of this check."
        # With min_days: 0 no times are asked for. If none has any, too-few-days says so.
        unknown = limits.min_days and case.load_of(case.within[0]).days
        return (
            f"The traces of {layer.name} have no times, so may be of any age." if unknown else None
        )
    total = stretches[-1][1].sessions
    strays = min(max(total // _STRAYS_ONE_IN, 1), _MOST_STRAYS, total - 1)
    last = next(day for day, load in stretches if load.sessions > strays)
    if (age := (case.date - last).days) <= limits.max_age_days:
        return None
    later = max((load.sessions for day, load in stretches if day > last), default=0)
    apart = f", apart from {counted(later, 'later session')}" if later else ""
    return (
        f"The traces of {layer.name} end on {last}{apart}. That is {counted(age, 'day')} ago, and "
        f"the limit is {limits.max_age_days:,}: the work may have changed since."
    )


def recent_overload(case: Case, layer: Layer, budget: Budget) -> Iterator[Finding]:
    """For a scope whose sessions, all taken together, are within the budget."""
    enough = max(case.sessions_needed(layer), _FEWEST_FOR_A_SHARE)

    def is_over(recent: Budget, interrupted: int) -> bool:
        """A few sessions can be over by chance, so then their whole interval must be.

        The calls of one session are alike, so for a load per call it is still sessions that count.
        """
        sessions, rate = recent.load.sessions, interrupted / recent.size
        if sessions >= enough:
            return rate > budget.limit
        lowest, _ = wilson(rate * sessions, sessions)
        return sessions >= _FEWEST_FOR_AN_INTERVAL and lowest > budget.limit

    loads = _stretches(case, case.narrowed_to(layer), per_call=bool(budget.load.prompts))
    stretches = [(day, replace(budget, load=load)) for day, load in loads]
    if over := [(day, each) for day, each in stretches if is_over(each, each.counts.fewest)]:
        day, worst = max(over, key=lambda stretch: stretch[1].surely_above)
        check, remedy = "recent-over-budget", f"See 'threatmodel replay --since {day}'."
        message = (
            f"Since {day}, {case.change} would {worst.effect_on(layer.name)}. The budget is "
            f"{budget}, and only older sessions bring the share within it."
        )
    elif over := [(day, each) for day, each in stretches if is_over(each, each.counts.most)]:
        (day, worst), check, remedy = over[0], "load-uncertain", budget.if_uncertain
        message = (
            f"Since {day}, uncertain calls could interrupt up to {worst.counts.most:,} of "
            f"{worst.whole} of {layer.name}. The budget is {budget}."
        )
    else:
        return
    subject = budget.subject(layer)
    yield Finding(check, "high", message, subject, None, layer.name, layer.location, remedy)


def _stretches(
    case: Case, agents: Collection[str] | None, per_call: bool | None = None
) -> list[tuple[date, Load]]:
    """Sessions dated after the check are left out, with a day's grace for time zones."""
    until = min(case.date, date.max - timedelta(days=1)) + timedelta(days=1)
    return case.traffic.loads_since(agents, until, per_call) if case.traffic else []
