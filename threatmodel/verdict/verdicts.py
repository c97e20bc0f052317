"""The three verdicts, and which one a set of reasons leads to."""

from collections.abc import Iterable
from typing import Literal

from threatmodel.core.findings import Finding

Verdict = Literal["ready", "not_enough_evidence", "not_ready"]

VERDICTS: tuple[Verdict, ...] = ("ready", "not_enough_evidence", "not_ready")
"""From the best to the worst."""


def verdict_of(reasons: Iterable[Finding]) -> Verdict:
    effects = {reason.kind.effect for reason in reasons}
    return next((each for each in reversed(VERDICTS) if each in effects), "ready")
