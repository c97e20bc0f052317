"""What readers set aside or want to point out, gathered while they read."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.findings import Finding, worst_first
from threatmodel.core.words import counted, share
from threatmodel.traces.limits import MAX_SKIPPED


class Notes:
    def __init__(self) -> None:
        self._skipped: list[Problem] = []
        self._skipped_in: Counter[str] = Counter()
        self._first: dict[str, Finding] = {}
        self._times: Counter[str] = Counter()
        self._expected: dict[str | None, Location] = {}
        self._seen: set[str | None] = set()
        self._orphans: dict[Location, None] = {}
        self._passed_over: list[tuple[str | None, Location]] = []
        self.with_text: set[str] = set()
        """The files in our own format that have prompts or results."""
        self.ties: set[Hashable] = set()
        """Sessions and calls whose records in other files would have borne on this reading."""

    def absorb(self, others: Sequence["Notes"], order: Mapping[str, int]) -> None:
        """Add notes that were taken apart, as if their files had been read here in this order."""

        def when(place: Location | None) -> int:
            return order.get(place.file, 0) if place else 0

        for other in others:
            self._skipped += other._skipped
            self._skipped_in.update(other._skipped_in)
            self._times.update(other._times)
            self._seen |= other._seen
            self._passed_over += other._passed_over
        findings = (finding for other in others for finding in other._first.values())
        for finding in sorted(findings, key=lambda each: when(each.location)):
            self._first.setdefault(finding.id, finding)
        expected = (pair for other in others for pair in other._expected.items())
        for session, place in sorted(expected, key=lambda pair: when(pair[1])):
            self.expect_session(session, place)
        orphans = (place for other in others for place in other._orphans)
        for place in sorted(orphans, key=when, reverse=True):  # Readers note the latest first.
            self.miss_history(place)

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

    def expect_call(self, call_id: str | None, place: Location) -> None:
        """What looks like a call was passed over. That is no loss if it is read elsewhere."""
        self._passed_over.append((call_id, place))

    def skip_absent_calls(self, read: Iterable[str | None]) -> None:
        ids = set(read) - {None} if self._passed_over else ()
        for place in dict.fromkeys(at for name, at in self._passed_over if name not in ids):
            self.skip("holds a tool call in a shape that we do not read.", place)

    def has_skipped(self, file: str) -> bool:
        return file in self._skipped_in

    def expect_session(self, session: str | None, place: Location) -> None:
        """A call started this sub-agent, whose own calls should be somewhere in the traces."""
        self._expected.setdefault(session, place)

    def saw_session(self, session: str | None) -> None:
        """A session's record was read, though it may have made no call."""
        self._seen.add(session)

    def miss_history(self, place: Location) -> None:
        """A session continues one that was not read."""
        self._orphans[place] = None

    def warn_of_absent_sessions(self, with_calls: Collection[str]) -> None:
        present = self._seen.union(with_calls if self._expected else ())
        if places := [place for session, place in self._expected.items() if session not in present]:
            message = (
                f"The calls of {share(len(places), len(self._expected))} sub-agents that were "
                "started are not in these traces. That hides "
                f"{share(len(places), len(places) + len(with_calls))} sessions."
            )
            self._gap("sub-agent-missing", message, places, len(self._expected))
        if places := list(self._orphans):
            total = max(len(with_calls), len(places))
            message = (
                f"{share(len(places), total)} sessions continue one that is not in these traces, "
                "so their taint is unknown."
            )
            self._gap("history-missing", message, places, total)

    def _gap(self, check: str, message: str, places: list[Location], whole: int) -> None:
        # In the id, so that an accepted gap counts again once it has grown by a tenth.
        tenths = str(math.ceil(10 * len(places) / whole))
        gap = Finding(check, "medium", message, (tenths,), location=places[0])
        self.warn(replace(gap, places=tuple(places)))

    @property
    def skipped(self) -> tuple[Problem, ...]:
        def place(problem: Problem) -> tuple[str, int]:
            location = problem.location or Location("")
            return location.file, location.line or 0

        return tuple(sorted(self._skipped, key=place))

    @property
    def warnings(self) -> tuple[Finding, ...]:
        found = [
            replace(finding, message=f"{finding.message} Seen {times:,} times.")
            if (times := self._times[identity]) > 1
            else finding
            for identity, finding in self._first.items()
        ]
        return worst_first([*self._skip_warning(), *found])

    def _skip_warning(self) -> list[Finding]:
        """Every result carries its traces' warnings, so no output can leave the skips out."""
        if not (skipped := self.skipped):
            return []
        first, number = skipped[0], counted(len(skipped), "line or file", "lines or files")
        message = f"{first.message} Skipped {number} of the traces, so calls may be missing."
        remedy = "'threatmodel traces' lists them all." if len(skipped) > 1 else None
        return [Finding("skipped-lines", "medium", message, location=first.location, remedy=remedy)]
