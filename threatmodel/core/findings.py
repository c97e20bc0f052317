"""The one type behind every warning, gap and lint result, in every output format."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from threatmodel.core.errors import Location
from threatmodel.core.finding_kinds import FindingKind, kinds
from threatmodel.core.masking import mask, printable
from threatmodel.core.terms import SEVERITIES, Severity


@dataclass(frozen=True)
class Finding:
    check: str
    """The kind of finding: one of the ids in finding_kinds.toml."""
    severity: Severity
    message: str
    subject: tuple[str, ...] = ()
    """The names that tell this finding from others of its kind. They make its id."""
    rule: str | None = None
    scope: str | None = None
    location: Location | None = None
    remedy: str | None = None
    witness: Mapping[str, Any] | None = None
    """A call that shows it: `{tool, args, provenance}`."""
    places: tuple[Location, ...] = ()
    """Every place, for a gap that has many. `location` is the first."""

    def __post_init__(self) -> None:
        if self.check not in kinds():
            raise ValueError(f"'{self.check}' is not registered in core/finding_kinds.toml.")

    @property
    def kind(self) -> FindingKind:
        return kinds()[self.check]

    @cached_property
    def id(self) -> str:
        """Stays the same when lines move or messages are reworded."""
        identity = json.dumps([self.subject, self.rule, self.scope])
        return f"{self.check}:{hashlib.sha256(identity.encode()).hexdigest()[:12]}"

    def to_json(self) -> dict[str, Any]:
        optional = {
            "scope": self.scope,
            "location": self.location and str(self.location),
            "places": list(map(str, self.places)),
            "remedy": self.remedy,
            "witness": self.witness and dict(self.witness),
        }
        return {
            "id": self.id,
            "check": self.check,
            "severity": self.severity,
            "rule": self.rule,
            "message": self.message,
            **{key: value for key, value in optional.items() if value},
        }

    def __str__(self) -> str:
        place = f"{self.location}: " if self.location else ""
        return mask(f"{place}{self.message}" + (f" {self.remedy}" if self.remedy else ""))

    def __repr__(self) -> str:
        return f"Finding({self.check}, {self.severity}: {printable(str(self))!r})"


def worst_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Sort by severity, keeping the given order within one."""
    return tuple(sorted(findings, key=lambda finding: -SEVERITIES.index(finding.severity)))


def distinct(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Each finding once, the worst first."""
    once = {(each.id, str(each.location), each.message, each.remedy): each for each in findings}
    return worst_first(once.values())
