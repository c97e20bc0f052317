"""Which acceptance covers a finding, which cover none, and the entries that accept new risks."""

import datetime
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from threatmodel.core.errors import InputError, did_you_mean
from threatmodel.core.findings import Finding
from threatmodel.core.terms import SEVERITIES
from threatmodel.core.words import counted
from threatmodel.paths.gate_order import STRENGTH
from threatmodel.paths.model import Path
from threatmodel.verdict.case import Case
from threatmodel.verdict.weak_spots import WeakSpot
from threatmodel.workspace.accepted import Acceptance, key_of

NOTICE = datetime.timedelta(days=30)


def covering(
    case: Case,
    finding: Finding,
    spot: WeakSpot | None,
    risks: Mapping[str, Acceptance],
    by_source: bool,
) -> list[Acceptance]:
    """Those that accept the finding together, expired or not. The first to expire comes first.

    By sink, each agent on any of its ways must have been accepted. `by_source` tells whether
    any of the risks may be about one source and sink.
    """
    if not (risks and finding.kind.acceptable):
        return []
    own = [risks[finding.id]] if finding.id in risks else []
    if spot is None or (own and own[0].holds(case.date)):
        return own
    found = [risks.get(key_of(spot.path.sink, agent)) for agent in spot.agents]
    by_sink = [risk for risk in found if risk and _is_no_worse(spot.path, risk)]
    if len(by_sink) == len(found):
        return sorted(by_sink, key=lambda risk: risk.expires or datetime.date.max)
    # A source that is accepted by its own id is among the ways only once that has expired.
    ways = spot.ways if by_source else ()
    return own + [risks[way.pair.id] for way in ways if way.pair.id in risks]


def _is_no_worse(path: Path, risk: Acceptance) -> bool:
    as_strong = STRENGTH[path.gate] >= STRENGTH[risk.gate or "deny"]
    return as_strong and SEVERITIES.index(path.severity) <= SEVERITIES.index(risk.severity or "low")


def accepted_sources(spots: Mapping[str, WeakSpot], accepted: Iterable[Finding]) -> dict[str, str]:
    """The id of each source and sink whose spots are all accepted, with that of one of them."""
    if not (ids := spots.keys() & {each.id for each in accepted}):
        return {}
    sinks = {spots[name].path.sink for name in ids}
    others = (spot for name, spot in spots.items() if name not in ids and spot.path.sink in sinks)
    left = {way.pair.id for spot in others for way in spot.ways}
    covered = ((way.pair.id, name) for name in sorted(ids) for way in spots[name].ways)
    return {source: name for source, name in covered if source not in left}


def notes_on(
    case: Case, risks: Mapping[str, Acceptance], used: set[str], found: Iterable[Finding]
) -> Iterator[Finding]:
    """`used` has the ids of the acceptances that cover some finding."""
    kinds = {each.id: each.kind for each in found} if risks else {}
    unmatched = []
    for risk in risks.values():
        place: dict[str, Any] = {"subject": (risk.id,), "location": risk.location}
        if risk.id in kinds and not kinds[risk.id].acceptable:
            message = f"{risk.id} is not a kind of finding that can be accepted."
            yield Finding("not-acceptable", "medium", message, **place)
        elif risk.id in used:
            if risk.expires and case.date <= risk.expires <= case.date + NOTICE:
                message = f"The acceptance of {risk.id} by {risk.owner} ends on {risk.expires}."
                yield Finding("acceptance-ending", "medium", message, **place)
        elif case.scope is None:
            fate = "the risk is gone, or has changed"
            ended = "" if risk.holds(case.date) else f"expired on {risk.expires} and "
            message = f"{risk.owner} accepted {risk.id}, which {ended}matches no finding: {fate}."
            remedy = "Delete it, unless the check of a single scope needs it."
            yield Finding("unmatched-acceptance", "medium", message, remedy=remedy, **place)
        else:
            unmatched.append(risk)
    if unmatched:
        message = (
            f"No finding of {case.name} matches {counted(len(unmatched), 'accepted risk')}, "
            "which may belong to other scopes."
        )
        yield Finding("unmatched-acceptance", "low", message, location=unmatched[0].location)


def entries_for_ids(
    ids: Sequence[str], findings: Iterable[Finding], spots: Mapping[str, WeakSpot]
) -> list[dict[str, Any]]:
    """A weak spot is accepted by its sink and agents, which outlast its id."""
    blocking = {each.id: each for each in findings}
    for name in ids:
        if name not in blocking:
            known = [each.id for each in blocking.values() if each.kind.acceptable]
            hint = did_you_mean(name[:100], known)
            raise InputError(f"The check has no finding with the id '{name[:100]}'.{hint}")
        if not blocking[name].kind.acceptable:
            raise InputError(f"{name} cannot be accepted. {blocking[name].kind.remedy}")
    others = [{"id": name} for name in dict.fromkeys(ids) if name not in spots]
    return _by_sink((spots[name] for name in ids if name in spots), named=True) + others


def entries_for_sink(
    spots: Collection[WeakSpot], sink: str | None, agent: str | None
) -> list[dict[str, Any]]:
    """For the sink or the agent, or both, as they are on a weak way today."""
    names = sorted({each.path.sink for each in spots})
    meant = [name for name in names if sink in (None, name, name.partition(".")[2])]
    if sink and len(meant) != 1:
        cause = "More than one sink with a weak path is" if meant else "No sink with a weak path is"
        raise InputError(f"{cause} named '{sink[:100]}'.{did_you_mean(sink[:100], meant or names)}")
    entries = _by_sink(each for each in spots if each.path.sink in meant)
    if agent and agent not in (agents := {each["agent"] for each in entries}):
        end, hint = f" to {meant[0]}" if sink else "", did_you_mean(agent[:100], sorted(agents))
        raise InputError(f"No weak path{end} passes through '{agent[:100]}'.{hint}")
    return [each for each in entries if agent in (None, each["agent"])]


def _by_sink(spots: Iterable[WeakSpot], named: bool = False) -> list[dict[str, Any]]:
    entries: dict[tuple[str, str], dict[str, Any]] = {}
    for spot in sorted(spots, key=lambda each: STRENGTH[each.path.gate]):
        stakes: dict[str, str] = {"gate": spot.path.gate, "severity": spot.path.severity}
        stakes |= {"finding": spot.finding.id} if named else {}
        for name in spot.agents:
            entry = {"sink": spot.path.sink, "agent": name} | stakes
            entries.setdefault((spot.path.sink, name), entry)
    return list(entries.values())
