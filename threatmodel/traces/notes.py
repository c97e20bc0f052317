"""What readers set aside or want to point out, gathered while they read."""

from collections import Counter
from dataclasses import replace

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.findings import Finding, worst_first
from threatmodel.traces.limits import MAX_SKIPPED


class Notes:
    def __init__(self) -> None:
        self._skipped: list[Problem] = []
        self._skipped_in: Counter[str] = Counter()
        self._first: dict[str, Finding] = {}
        self._times: Counter[str] = Counter()

    def skip(self, reason: str, place: Location) -> None:
        """Count a line or file that could not be read."""
        self._skipped.append(Problem(reason, place))
        self._skipped_in[place.file] += 1
        if self._skipped_in[place.file] > MAX_SKIPPED:
            refusal = f"has more unreadable lines than the limit of {MAX_SKIPPED:,}."
            raise InputError([Problem(refusal, Location(place.file)), self._skipped[-1]])

    def warn(self, finding: Finding) -> None:
        """Point something out. Repeats of it are counted, and shown at the first place."""
        identity = finding.id
        self._first.setdefault(identity, finding)
        self._times[identity] += 1

    @property
    def skipped(self) -> tuple[Problem, ...]:
        def place(problem: Problem) -> tuple[str, int]:
            location = problem.location or Location("")
            return location.file, location.line or 0

        return tuple(sorted(self._skipped, key=place))

    @property
    def warnings(self) -> tuple[Finding, ...]:
        return worst_first(
            replace(finding, message=f"{finding.message} Seen {times:,} times.")
            if (times := self._times[identity]) > 1
            else finding
            for identity, finding in self._first.items()
        )
