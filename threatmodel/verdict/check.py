"""The verdict: every finding sorted into reasons, accepted risks and caveats."""

import datetime
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from threatmodel.core.errors import InputError, Location
from threatmodel.core.finding_kinds import Half
from threatmodel.core.findings import Finding, distinct, worst_first
from threatmodel.core.masking import mask
from threatmodel.core.memory import collector_paused
from threatmodel.inventory.draft.project.originals import differences
from threatmodel.paths import model
from threatmodel.render.result import Result
from threatmodel.verdict import saved
from threatmodel.verdict.acceptances import (
    accepted_sources,
    covering,
    entries_for_ids,
    entries_for_sink,
    notes_on,
)
from threatmodel.verdict.case import Case
from threatmodel.verdict.caveats import caveats
from threatmodel.verdict.flows_section import FlowsSection, flows_section
from threatmodel.verdict.gaps import gap_findings
from threatmodel.verdict.harnesses import harness_findings, ignored_files
from threatmodel.verdict.honest_work import work_findings
from threatmodel.verdict.interrupted_share import Load
from threatmodel.verdict.permission_modes import mode_findings
from threatmodel.verdict.protection import KINDS, WeakPair, protection_findings, weak_paths
from threatmodel.verdict.rollout_order import (
    MOST_ALONE,
    Standing,
    in_switching_order,
    switched_alone,
    switched_together,
)
from threatmodel.verdict.tags import tags_of
from threatmodel.verdict.verdicts import Verdict, verdict_of
from threatmodel.verdict.weak_spots import PathOf, WeakSpot, weak_spots
from threatmodel.workspace.accepted import FILE_NAME, Acceptance, add_accepted, read_accepted
from threatmodel.workspace.departments.values import read_day
from threatmodel.workspace.departments.versions import VERSION
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.receipts import digest

if TYPE_CHECKING:
    import pandas as pd

    from threatmodel.traces.table import Traces


@dataclass(frozen=True, eq=False, repr=False)
class Check(Result):
    case: Case
    reasons: tuple[Finding, ...]
    """Why the verdict is not ready. Those that decide it come first."""
    caveats: tuple[Finding, ...]
    accepted: tuple[Finding, ...]
    acceptances: Mapping[str, Acceptance]
    """All of accepted.yaml by its own id, and by that of each finding that it covers."""
    weak: Sequence[WeakPair]
    spots: Mapping[str, WeakSpot]
    """The sources of each finding about a sink and an agent, by its id."""
    load: Load
    earlier: saved.Earlier | None = None
    digests: Mapping[Path, str | None] = field(default_factory=dict)
    """The SHA-256 of what was read besides the workspace and the traces."""
    selection: tuple[tuple[str, str], ...] = ()
    """The options that narrowed the traces."""
    flows: FlowsSection | None = None
    """For the report, if they were found along with the verdict."""

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.reasons)

    @property
    def warnings(self) -> tuple[Finding, ...]:
        """None of its own: every warning that bears on the verdict is a reason or a caveat."""
        return ()

    @cached_property
    def path_of(self) -> Mapping[str, model.Path]:
        """The path that a finding is about, by its id."""
        return PathOf(self.spots, self.weak)

    def reasons_in(self, half: Half) -> tuple[Finding, ...]:
        return tuple(each for each in self.reasons if each.kind.half == half)

    @property
    def closed(self) -> int:
        """How many paths are below their tier today, and would not be."""
        return len(self.case.closed.sink)

    @property
    def helps_already(self) -> bool:
        """Whether weak paths are all that is wrong, and enforcing would close others."""
        return self.closed > 0 and {each.check for each in self.reasons} == {"path-below-tier"}

    @cached_property
    def departments(self) -> tuple["Check", ...]:
        """The check of each department in the scope, if it alone were switched."""
        scopes = (f"department:{layer.name}" for layer in self.case.inner_departments)
        risks = {key: risk for key, risk in self.acceptances.items() if key == risk.id}
        return tuple(_judge(replace(self.case, scope=each), risks) for each in scopes)

    @cached_property
    def order(self) -> tuple[Standing, ...]:
        """The departments in the order to switch them, if there is more than one."""
        if (count := len(self.case.inner_departments)) <= 1:
            return ()
        if count > MOST_ALONE:
            return in_switching_order(switched_together(self.case, self.reasons, self.spots))
        alone = (switched_alone(each.case, each.reasons, each.spots) for each in self.departments)
        return in_switching_order(alone)

    @cached_property
    def changes(self) -> tuple[Finding, ...]:
        """What differs from the earlier result."""
        if self.earlier is None:
            return ()
        return worst_first(saved.changes(self.case, self._state, self.load, self.earlier))

    @property
    def findings(self) -> tuple[Finding, ...]:
        return (*self.reasons, *self.accepted, *self.caveats, *self.changes)

    @cached_property
    def by_source(self) -> tuple[Finding, ...]:
        """`findings`, with one for each source and sink in place of each sink and agent."""
        each_once: dict[object, Finding] = {}
        for place, finding in enumerate(self.findings):
            for way in spot.ways if (spot := self.spots.get(finding.id)) else ():
                each_once.setdefault(way.finding.id, way.finding)
            if not spot:
                each_once[place] = finding
        return tuple(each_once.values())

    def status(self, finding: Finding) -> str:
        """The verdict that it leads to, or else `accepted`, `caveat` or `change`."""
        return self._statuses.get(finding.id) or finding.kind.effect

    def tags(self, finding: Finding) -> tuple[str, ...]:
        return tags_of(finding, self.path_of.get(finding.id), self.case.workspace.inventory)

    @cached_property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        columns = ["id", "status", "severity", "scope", "message", "remedy", "location"]
        return pd.DataFrame(self._json(self.findings), columns=columns)

    def save(self, file: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the report (.html), or an export: .md, .sarif, .xlsx, .otm.json or .json.

        The last is what a later check takes as `earlier`, and may replace this one's.
        """
        self._beside("files").save(self, Path(file), overwrite)

    def accept(
        self,
        *ids: str,
        owner: str,
        reason: str,
        sink: str | None = None,
        agent: str | None = None,
        expires: datetime.date | str | None = None,
    ) -> list[dict[str, Any]]:
        """Add findings to accepted.yaml, or a sink's or agent's paths. Returns the entries."""
        if (root := self.case.workspace.root) is None:
            raise InputError("Risks are accepted in a workspace. Name one with -w.")
        if bool(ids) == bool(sink or agent):
            raise InputError("Name either findings by their ids, or a sink, an agent or both.")
        if not (owner.strip() and reason.strip()):
            raise InputError("An acceptance needs an owner and a reason.")
        signed: dict[str, Any] = {"owner": owner, "reason": reason}
        if expires is not None:
            if (last := _day(expires, "--expires")) < self.case.date:
                raise InputError(f"--expires {last} has passed already.")
            signed["expires"] = last.isoformat()
        if ids:
            named = entries_for_ids(ids, (*self.findings, *self.by_source), self.spots)
        else:
            named = entries_for_sink(weak_spots(self.case, weak_paths(self.case)), sink, agent)
        entries = [each | signed for each in named]
        add_accepted(root / FILE_NAME, entries)
        return entries

    def to_json(self) -> dict[str, Any]:
        case = self.case
        return {
            "version": VERSION,
            "verdict": self.verdict,
            "scope": _scope(case),
            "date": case.date.isoformat(),
            "reasons": self._json(self.reasons),
            "caveats": self._json(self.caveats),
            "accepted": self._json(self.accepted),
            "changes": self._json(self.changes),
            "paths": {**case.paths.summary(), "closed": self.closed} if case.paths else None,
            "load": self.load.to_json(),
            "thresholds": asdict(case.workspace.scope_at(case.key).thresholds),
            "helps_already": self.helps_already,
            "order": [
                {"scope": s.name, "verdict": s.verdict, "alone": s.alone} for s in self.order
            ],
            "state": msgspec.to_builtins(self._state),
        }

    def _json(self, findings: Iterable[Finding]) -> list[dict[str, Any]]:
        rows = []
        for each in findings:
            row = {**each.to_json(), "status": self.status(each), "tags": list(self.tags(each))}
            if each.kind.half:
                row["half"] = each.kind.half
            if path := self.path_of.get(each.id):
                row |= path.to_json("source", "sink", "gate")
            if spot := self.spots.get(each.id):
                row |= {"agent": spot.agent, "sources": [way.to_json() for way in spot.ways]}
            if row["status"] == "accepted":
                row |= self.acceptances[each.id].to_json()
            rows.append(row)
        return rows

    @cached_property
    def _statuses(self) -> dict[str, str]:
        groups = {"accepted": self.accepted, "caveat": self.caveats, "change": self.changes}
        statuses = {each.id: status for status, group in groups.items() for each in group}
        return statuses | dict.fromkeys(accepted_sources(self.spots, self.accepted), "accepted")

    @cached_property
    def _state(self) -> saved.State:
        risks = (self.acceptances[each.id] for each in self.accepted)
        until = {risk.id: f"{risk.owner} until {risk.expires or 'revoked'}" for risk in risks}
        return saved.state_of(self.case, until)


@collector_paused()
def check(
    workspace: Workspace,
    traces: "Traces | None" = None,
    scope: str | None = None,
    day: datetime.date | str | None = None,
    saved_check: str | PathLike[str] | None = None,
    with_flows: bool = False,
    **selection: str | None,
) -> Check:
    """May `scope`, or else every scope, be switched to enforce on this day, by default today?

    `selection` is how the traces were narrowed, for the record.
    """
    date = datetime.date.today() if day is None else _day(day, "--date")
    earlier = Path(saved_check) if saved_check else None
    narrowed = tuple((f"--{name}", value) for name, value in selection.items() if value)
    case = Case(workspace.with_log_in(traces) if traces else workspace, traces, scope, date)
    before = saved.read_earlier(earlier) if earlier else None
    if before and before.scope != _scope(case):
        message = f"is a check of {before.scope or 'every scope'}, so it cannot be compared."
        raise InputError(message, Location(str(earlier)))
    accepted = workspace.root / FILE_NAME if workspace.root else None
    acceptances = read_accepted(accepted) if accepted else {}
    digests = {file: digest(file) for file in (accepted, earlier) if file and file.exists()}
    judged = cache(partial(_judge, case, acceptances))
    flows = flows_section(case, lambda: (judged(), case.alike)) if with_flows else None
    return replace(judged(), earlier=before, digests=digests, selection=narrowed, flows=flows)


def _day(given: datetime.date | str, option: str) -> datetime.date:
    try:
        day: datetime.date = read_day(str(given))
    except ValueError as error:
        raise InputError(f"{option} {error}") from None
    return day


def _judge(case: Case, acceptances: Mapping[str, Acceptance]) -> Check:
    weak = weak_paths(case)
    finders = (
        protection_findings,
        _attacks,
        harness_findings,
        ignored_files,
        mode_findings,
        work_findings,
        gap_findings,
        caveats,
    )
    others = [finding for find in finders for finding in find(case)]
    others += differences(case.workspace)
    # A source and a sink that are accepted by their own id stay a finding of their own.
    by_source = {name: risk for name, risk in acceptances.items() if name.startswith(KINDS)}
    held = {name for name, risk in by_source.items() if risk.holds(case.date)}
    alone = {
        each: each.finding
        for each in (weak if held else ())
        if each.id in held and each.finding.kind.acceptable
    }
    grouped = weak_spots(case, weak, alone)
    spots = {each.finding.id: each for each in grouped}
    found = [*(each.finding for each in grouped), *alone.values(), *distinct(others)]
    reasons, accepted, notes = [], [], []
    covers: dict[str, Acceptance] = {}
    used: set[str] = set()
    for finding in found:
        risks = covering(case, finding, spots.get(finding.id), acceptances, bool(by_source))
        used.update(each.id for each in risks)
        if risk := next(iter(risks), None):
            covers[finding.id] = risk
        if not finding.kind.blocks:
            notes.append(finding)
        elif risk is None:
            reasons.append(finding)
        elif risk.holds(case.date):
            accepted.append(finding)
        else:
            lapse = f"Its acceptance by {risk.owner} expired on {risk.expires}."
            reasons.append(replace(finding, message=f"{finding.message} {lapse}"))
    reasons = [replace(each, remedy=each.remedy or each.kind.remedy) for each in reasons]
    covers |= {name: covers[by] for name, by in accepted_sources(spots, accepted).items()}
    notes += notes_on(case, acceptances, used, found)
    return Check(
        case,
        tuple(sorted(worst_first(reasons), key=lambda f: f.kind.effect != "not_ready")),
        worst_first(notes),
        worst_first(accepted),
        {**acceptances, **covers},
        weak,
        spots,
        case.load_of(case.within[0]),
    )


def _attacks(case: Case) -> Iterator[Finding]:
    if case.traffic:
        # This loads polars, which an answer without traces should not wait for.
        from threatmodel.verdict.attacks import attacks_through_closed_sinks

        yield from attacks_through_closed_sinks(case, case.traffic)


def _scope(case: Case) -> str | None:
    return None if case.scope is None else mask(case.name)
