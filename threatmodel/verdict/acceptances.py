"""Which acceptance covers a finding, which cover none, and the entries that accept new risks."""

import datetime
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from threatmodel.core.errors import InputError, did_you_mean
from threatmodel.core.findings import Finding
from threatmodel.core.terms import SEVERITIES
from threatmodel.core.words import counted
from threatmodel.paths.gate_order import STRENGTH
from threatmodel.paths.model import Path
from threatmodel.verdict.case import Case
from threatmodel.workspace.accepted import Acceptance, key_of

NOTICE = datetime.timedelta(days=30)


def covering(
    case: Case, finding: Finding, path: Path | None, risks: Mapping[str, Acceptance]
) -> list[Acceptance]:
    """Those that accept the finding together, expired or not. The first to expire comes first.

    By sink, each agent on any way that is too weak must have been accepted.
    """
    if not (risks and finding.kind.acceptable):
        return []
    own = [risks[finding.id]] if finding.id in risks else []
    if path is None or (own and own[0].holds(case.date)):
        return own
    found = [risks.get(key_of(path.sink, agent)) for agent in case.weak_ways.agents(path)]
    by_sink = [risk for risk in found if risk and _is_no_worse(path, risk)]
    if not found or len(by_sink) < len(found):
        return own
    return sorted(by_sink, key=lambda risk: risk.expires or datetime.date.max)


def _is_no_worse(path: Path, risk: Acceptance) -> bool:
    as_strong = STRENGTH[path.gate] >= STRENGTH[risk.gate or "deny"]
    return as_strong and SEVERITIES.index(path.severity) <= SEVERITIES.index(risk.severity or "low")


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


def entries_for_ids(ids: Sequence[str], findings: Iterable[Finding]) -> list[dict[str, Any]]:
    blocking = {each.id: each for each in findings}
    for name in ids:
        if name not in blocking:
            known = [each.id for each in blocking.values() if each.kind.acceptable]
            hint = did_you_mean(name[:100], known)
            raise InputError(f"The check has no finding with the id '{name[:100]}'.{hint}")
        if not blocking[name].kind.acceptable:
            raise InputError(f"{name} cannot be accepted. {blocking[name].kind.remedy}")
    return [{"id": name} for name in ids]


def entries_for_sink(case: Case, sink: str, agent: str | None) -> list[dict[str, Any]]:
    """One for the agent, or else for each that is on a weak way to the sink today."""
    weak = [path for path in case.pairs if not path.meets_tier]
    names = sorted({path.sink for path in weak})
    meant = [name for name in names if sink in (name, name.partition(".")[2])]
    if len(meant) != 1:
        cause = "More than one sink with a weak path is" if meant else "No sink with a weak path is"
        raise InputError(f"{cause} named '{sink[:100]}'.{did_you_mean(sink[:100], meant or names)}")
    entries: dict[str, dict[str, Any]] = {}
    for path in sorted(weak, key=lambda each: STRENGTH[each.gate]):
        for name in case.weak_ways.agents(path) if path.sink in meant else ():
            entry = {"sink": path.sink, "agent": name, "gate": path.gate, "severity": path.severity}
            entries.setdefault(name, entry)
    if agent and agent not in entries:
        hint = did_you_mean(agent[:100], entries)
        raise InputError(f"No weak path to {meant[0]} passes through '{agent[:100]}'.{hint}")
    return [entries[agent]] if agent else list(entries.values())
