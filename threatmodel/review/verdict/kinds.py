"""What each kind of finding means for the verdict. A kind that is not listed is a caveat."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from threatmodel.core.findings import Finding

Verdict = Literal["ready", "not_enough_evidence", "not_ready"]
Half = Literal["protection", "honest_work"]

VERDICTS: tuple[Verdict, ...] = ("ready", "not_enough_evidence", "not_ready")
"""From the best to the worst."""


class Kind(NamedTuple):
    verdict: Verdict
    half: Half
    acceptable: bool = False
    """Whether accepted.yaml can set one aside."""


KINDS: dict[str, Kind] = {
    "path-below-tier": Kind("not_ready", "protection", acceptable=True),
    "no-approver": Kind("not_ready", "protection"),
    "review-overdue": Kind("not_ready", "protection"),
    "policy-fails-closed": Kind("not_ready", "honest_work"),
    "over-budget": Kind("not_ready", "honest_work"),
    "unattended-ask": Kind("not_ready", "honest_work"),
    "empty-inventory": Kind("not_enough_evidence", "protection", acceptable=True),
    "unlisted-built-ins": Kind("not_enough_evidence", "protection", acceptable=True),
    "no-agents": Kind("not_enough_evidence", "protection"),
    "unbound-path": Kind("not_enough_evidence", "protection"),
    "unbound-department": Kind("not_enough_evidence", "protection"),
    "unconfirmed-guesses": Kind("not_enough_evidence", "protection"),
    "broken-department": Kind("not_enough_evidence", "protection"),
    "empty-sheet": Kind("not_enough_evidence", "protection"),
    "arguments-unconfirmed": Kind("not_enough_evidence", "protection"),
    "unknown-agent": Kind("not_enough_evidence", "protection"),
    "unlisted-tool": Kind("not_enough_evidence", "protection"),
    "origin-differs": Kind("not_enough_evidence", "protection"),
    "no-traffic": Kind("not_enough_evidence", "honest_work"),
    "too-few-sessions": Kind("not_enough_evidence", "honest_work"),
    "too-few-days": Kind("not_enough_evidence", "honest_work"),
    "load-uncertain": Kind("not_enough_evidence", "honest_work"),
    "no-agent": Kind("not_enough_evidence", "honest_work"),
    "unread-trace": Kind("not_enough_evidence", "honest_work"),
    "audit-log-hole": Kind("not_enough_evidence", "honest_work"),
    "sub-agent-missing": Kind("not_enough_evidence", "honest_work"),
}


def verdict_of(reasons: Iterable[Finding]) -> Verdict:
    verdicts: list[Verdict] = [KINDS[reason.check].verdict for reason in reasons]
    return max(verdicts, key=VERDICTS.index, default="ready")
