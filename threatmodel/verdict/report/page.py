"""The report: a first page to sign, and then its evidence."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import escape

from threatmodel.core.errors import Location
from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.render.blocks import TONES, Block, Bullets, Cell, Heading, Table, Text
from threatmodel.render.html import templates, to_html
from threatmodel.verdict import view as verdict
from threatmodel.verdict.budgets import limit_in_words
from threatmodel.verdict.check import Check
from threatmodel.verdict.details import beneath
from threatmodel.verdict.report.decision import decision_html
from threatmodel.workspace.receipts import digest

if TYPE_CHECKING:
    from threatmodel.traces.table import Traces

_MOST_FINDINGS = 500
_MOST_SOURCES = _MOST_TRACES = 30
_CHANGED = "unknown: the file has changed since it was read"
_NEVER_EXAMINED = (
    "Whatever the inventory leaves out, unless the traces happen to show it.",
    "Whether the live system has these rules, and whether anyone reads an ask before approving it.",
    "Harm by an insider, or by a model's own mistake with no outside text.",
    "Flaws in the tools themselves, or in whatever applies the rules.",
)


def report_html(check: Check) -> str:
    """One file with no script, and nothing to fetch."""
    from threatmodel.verdict.report.evidence import evidence

    page = (
        templates()
        .get_template("verdict/report/report.html")
        .render(
            title=verdict.title(check),
            label=verdict.LABELS[check.verdict],
            decision=decision_html(check),
            evidence=to_html([*evidence(check), *_findings(check), *_record(check)]),
        )
    )
    return portable(check, page, escape)


def _findings(check: Check) -> Iterator[Block]:
    """The other reasons come before the paths, which may be too many to print."""
    yield Heading("Findings")
    others = [each for each in check.reasons if each.id not in check.spots]
    yield from _table(check, "Reasons", others)
    yield from _weak_spots(check)
    yield from _table(check, "Caveats", check.caveats)
    yield from (*verdict.accepted_risks(check), *verdict.changes(check))


def _table(check: Check, title: str, findings: Iterable[Finding]) -> list[Table]:
    rows = [
        (
            Text(each.severity, TONES[each.severity]),
            " ".join(filter(None, (each.message, each.remedy))),
            Text(", ".join(_references(check, each)), "muted"),
        )
        for each in findings
    ]
    return [Table(("Severity", "Finding", "Reference"), rows, title, _MOST_FINDINGS)] * bool(rows)


def _weak_spots(check: Check) -> Iterator[Block]:
    """A next step that several share is given once."""
    weak = [each for each in check.reasons if each.id in check.spots]
    steps = Counter(each.remedy for each in weak)
    usual = next((step for step, times in steps.most_common(1) if times > 2), None)
    rows: list[tuple[Cell, ...]] = []
    for each in weak[:_MOST_FINDINGS]:
        references = Text(", ".join(_references(check, each)), "muted")
        next_step = f" Next: {each.remedy}" * (each.remedy != usual)
        rows += [(Text(each.severity, TONES[each.severity]), each.message + next_step, references)]
        rows += [("", line, "") for line in beneath(check, each, _MOST_SOURCES)]
    if rows:
        title = "Reasons: each sink and agent that is guarded too weakly"
        yield Table(("Severity", "Finding", "Reference"), rows, title, None, 2 * len(weak))
    if usual:
        yield Text(f"Next, where no other step is given: {usual}")


def _places(check: Check) -> Iterator[Block]:
    """Every place of each gap, accepted or not, with a line for each file."""
    for finding in (each for each in check.findings if each.places[1:] and each.kind.blocks):
        lines: dict[str, list[str]] = defaultdict(list)
        for place in finding.places:
            lines[place.file] += [str(place.line)] * bool(place.line)
        files = (
            place_in(check, Location(file)) + f":{', '.join(numbers)}" * bool(numbers)
            for file, numbers in lines.items()
        )
        yield from (Heading(f"Every place of {finding.check}", 3), Text("; ".join(files), "muted"))


def _references(check: Check, finding: Finding) -> Iterator[str]:
    name = finding.id if finding.kind.acceptable else finding.check
    return filter(None, (name, place_in(check, finding.location)))


def _record(check: Check) -> Iterator[Block]:
    case = check.case
    left_out = []
    if others := sorted(case.workspace.inventory.departments.keys() - case.departments):
        left_out.append(f"Departments that share no path with {case.name}: {listed(others, 20)}.")
    if not case.traces:
        left_out.append("Any recorded call, since no traces were given.")
    elif skipped := case.traces.skipped:
        places = listed(place_in(check, each.location) for each in skipped)
        left_out.append(f"Lines or files of the traces that could not be read: {places}.")
    yield from (Heading("What was not examined"), Bullets([*left_out, *_NEVER_EXAMINED]))
    yield from _places(check)
    if case.paths:
        yield from (Heading("What was assumed", 3), Bullets(case.paths.assumptions))
    yield Heading("How this report was made")
    yield Table(("Setting", "Value"), settings(check), limit=None)
    yield Table(("Input", "SHA-256"), inputs(check, _MOST_TRACES), limit=None)


def settings(check: Check) -> list[tuple[str, str]]:
    case = check.case
    rows = [
        ("Made by", f"threatmodel {version('threatmodel')}"),
        ("Date", case.date.isoformat()),
        (
            "Switched to enforce" if case.has_engine else "Scope",
            "every scope" if case.scope is None else case.within[0].label,
        ),
        ("Candidates", listed(Path(name).name for name in case.workspace.candidates) or "none"),
    ]
    for layer in case.within:
        if layer.key == case.key or layer.mode or layer.thresholds or layer.review_due:
            scope = case.workspace.scope_at(layer.key)
            limits, due = scope.thresholds, layer.review_due
            kinds = [bool(each.load.prompts) for each in case.budgets_of(layer)]
            budgets = (
                limit_in_words(limits, per_call) + " interrupted" * (not per_call)
                for per_call in kinds or [limits.per_call]
            )
            rows.append(
                (
                    layer.name,
                    f"mode {scope.mode}; " * bool(scope.engine) + f"at most {listed(budgets)}; at "
                    f"least {counted(case.sessions_needed(layer), 'session')} and "
                    f"{counted(limits.min_days, 'day')}, ending at most "
                    f"{counted(limits.max_age_days, 'day')} ago"
                    + (f"; review due {due}" if due else ""),
                )
            )
    return [*rows, *check.selection]


def inputs(check: Check, most_traces: int | None = None) -> list[tuple[str, str]]:
    """Every file that was read, with its SHA-256. More traces than `most_traces` share one."""
    digests, together = {**check.case.workspace.digests, **check.digests}, []
    if (traces := check.case.traces) is not None:
        of_traces = {file: digest(file) for file in _trace_files(traces)}
        if most_traces and len(of_traces) > most_traces:
            lines = "".join(sorted(f"{each}\n" for each in of_traces.values() if each))
            name = f"{len(of_traces):,} files of traces: their SHA-256s, sorted, one a line"
            together, of_traces = [(name, sha256(lines.encode()).hexdigest())], {}
        # Checked after hashing: a file that changed since it was replayed gets no digest.
        digests |= of_traces | {
            Path(each.path): _CHANGED for each in traces.files if each.has_changed
        }
    named = ((place_in(check, Location(str(file))), value) for file, value in digests.items())
    return sorted((name, value or "not a file") for name, value in named) + together


def _trace_files(traces: "Traces") -> set[Path]:
    unread = (each.location.file for each in traces.skipped if each.location)
    return set(map(Path, {*unread, *(file.path for file in traces.files)}))


def portable(check: Check, text: str, spelled: Callable[[str], str] = str) -> str:
    """`text` with `place_in`'s names for files. A rule with no id is named by its file."""
    for file in check.case.workspace.files:
        if (name := spelled(str(file))) in text:
            text = text.replace(name, spelled(place_in(check, Location(str(file)))))
    return text


def place_in(check: Check, location: Location | None) -> str:
    """Named from the workspace's folder, or else by the file's name alone.

    The report is then the same wherever the files are, and wherever the command is run.
    """
    if location is None:
        return ""
    file, root = _whole(Path(location.file)), check.case.workspace.root
    root = root and _whole(root)
    name = file.relative_to(root).as_posix() if root and file.is_relative_to(root) else file.name
    return str(replace(location, file=name))


def _whole(path: Path) -> Path:
    """Links are not followed, so that a linked traces/ folder keeps its name."""
    return Path(os.path.normpath(path.absolute()))
