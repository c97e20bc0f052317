"""Whether the traces show today's work: their age, and the load on the latest sessions."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta

from threatmodel.core.findings import Finding
from threatmodel.core.words import counted
from threatmodel.verdict.case import Case
from threatmodel.verdict.interrupted_share import Load, percent
from threatmodel.workspace.scopes import Layer

_STRAYS_ONE_IN, _MOST_STRAYS = 50, 10
_FEWEST_FOR_A_SHARE, _FEWEST_FOR_AN_INTERVAL = 30, 10


def old_traces(case: Case) -> Iterator[Finding]:
    yield from list(_by_department(case)) or _mostly_old(case)


def _mostly_old(case: Case) -> Iterator[Finding]:
    """A handful of new sessions must not stand for all the old ones that reach the minimum."""
    top, limits = case.within[0], case.workspace.scope_at(case.key).thresholds
    stretches = _stretches(case, None)
    days = 2 * max(
        case.workspace.scope_at(each.key).thresholds.max_age_days for each in case.within
    )
    fresh = [load for day, load in stretches if (case.date - day).days <= days]
    needed = min(limits.min_sessions, _FEWEST_FOR_A_SHARE)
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


def recent_overload(case: Case, layer: Layer) -> Iterator[Finding]:
    """For a scope whose sessions, all taken together, are within the budget."""
    limits = case.workspace.scope_at(layer.key).thresholds
    budget, enough = limits.max_interrupted, max(limits.min_sessions, _FEWEST_FOR_A_SHARE)

    def is_over(sessions: int, interrupted: int) -> bool:
        """A few sessions can be over by chance, so then their whole interval must be."""
        if sessions >= enough:
            return interrupted / sessions > budget
        lowest, _ = Load(sessions, interrupted=interrupted).interval
        return sessions >= _FEWEST_FOR_AN_INTERVAL and lowest > budget

    stretches = _stretches(case, None if layer.key == case.key else list(case.agents_of(layer)))
    if over := [(day, load) for day, load in stretches if is_over(load.sessions, load.fewest)]:
        day, load = max(over, key=lambda stretch: stretch[1].interval[0])
        check, remedy = "recent-over-budget", f"See 'threatmodel replay --since {day}'."
        message = (
            f"Since {day}, {case.change} would interrupt {load} honest sessions of {layer.name}. "
            "The "
            f"budget is {percent(budget)}, and only older sessions bring the share within it."
        )
    elif over := [(day, load) for day, load in stretches if is_over(load.sessions, load.most)]:
        (day, load), check, remedy = over[0], "load-uncertain", None
        message = (
            f"Since {day}, uncertain calls could interrupt up to {load.most:,} of "
            f"{counted(load.sessions, 'session')} of {layer.name}. The budget is {percent(budget)}."
        )
    else:
        return
    yield Finding(check, "high", message, (layer.kind,), None, layer.name, layer.location, remedy)


def _stretches(case: Case, agents: list[str] | None) -> list[tuple[date, Load]]:
    """Sessions dated after the check are left out, with a day's grace for time zones."""
    until = min(case.date, date.max - timedelta(days=1)) + timedelta(days=1)
    return case.traffic.loads_since(agents, until) if case.traffic else []
