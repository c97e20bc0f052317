"""The report: a first page to sign, and then its evidence."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import escape

from threatmodel.core.errors import Location
from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.paths import model
from threatmodel.render.blocks import TONES, Block, Bullets, Callout, Heading, Table, Text
from threatmodel.render.html import templates, to_html
from threatmodel.verdict import view as verdict
from threatmodel.verdict.check import Check
from threatmodel.verdict.interrupted_share import percent
from threatmodel.workspace.receipts import digest

if TYPE_CHECKING:
    from threatmodel.traces.table import Traces

_MOST_FINDINGS = 500
_CHANGED = "unknown: the file has changed since it was read"
_NEVER_EXAMINED = (
    "Whatever the inventory leaves out, unless the traces happen to show it.",
    "Whether the live system has these rules, and whether anyone reads an ask before approving it.",
    "Harm by an insider, or by a model's own mistake with no outside text.",
    "Flaws in the tools themselves, or in whatever applies the rules.",
)

_TRUSTED = ("rests-on-destinations", "rests-on-commands")
"""Whoever signs vouches for these names, so they are never cut from the first page."""


def report_html(check: Check) -> str:
    """One file with no script, and nothing to fetch."""
    from threatmodel.verdict.report.evidence import evidence

    case = check.case
    department = case.workspace.inventory.departments.get(case.within[0].department or "")
    questions = verdict.questions(check)
    answers = {text: verdict.half_answer(check, half) for half, text in questions.items()}
    page = (
        templates()
        .get_template("verdict/report/report.html")
        .render(
            title=verdict.title(check),
            organization=case.workspace.name,
            date=case.date.isoformat(),
            label=verdict.LABELS[check.verdict],
            tone=verdict.VERDICT_TONES[check.verdict],
            summary=verdict.summary(check),
            answers=answers,
            owner=department and department.owner,
            first_page=to_html(_first_page(check)),
            evidence=to_html([*evidence(check), *_findings(check), *_record(check)]),
        )
    )
    return portable(check, page, escape)


def _first_page(check: Check) -> Iterator[Block]:
    """What a lead needs in order to sign, cut to fit one sheet."""
    by_kind: dict[str, list[Finding]] = {}
    for each in verdict.loud_caveats(check):
        by_kind.setdefault(each.check, []).append(each)
    loud = [first for first, *_ in by_kind.values()][:4]
    for first in loud:
        alike = by_kind[first.check][1:]
        more = f" The caveats have {len(alike):,} more like this." if alike else ""
        yield Callout(first.message + more)
    if check.order:
        yield Heading("By department, in the order to switch")
        yield verdict.departments_table(check.order)
    weak = [each for each in check.reasons if each.id in check.path_of]
    own = {layer.department for layer in check.case.within}
    weak.sort(key=lambda each: each.scope not in own)
    others = [each for each in check.reasons if each.id not in check.path_of]
    needed = [path for path in check.case.pairs if path.meets_tier and path.tier != "automatic"]
    guarded = check.case.closed if check.case.has_engine else needed
    sections = {
        "The worst that could still happen": _told(check, weak),
        "What else to settle" if weak else "What to settle": _told(check, others),
        "Risks that were accepted": _told(check, check.accepted),
        f"The worst that {check.case.change} guards against": [] if weak else _worst(guarded),
        "Closed by a sandbox, whatever the rules say": (
            [] if weak else _worst(check.case.sandboxed)
        ),
    }
    most = 3 if check.order or sum(map(bool, sections.values())) > 2 else 5
    for title, lines in sections.items():
        yield from _section(title, lines, most)
    trusted = [each for each in check.caveats if each.check in _TRUSTED]
    yield from _section("What the gates trust", [each.message for each in trusted], len(trusted))
    if check.verdict == "ready":
        rest = [each.message for each in check.caveats if each not in (*loud, *trusted)]
        yield from _section("Caveats", rest, 10)


def _section(title: str, lines: list[str], most: int) -> Iterator[Block]:
    if lines:
        rest = [Text(f"... and {len(lines) - most:,} more, on the pages that follow.", "muted")]
        yield Heading(title)
        yield Bullets([*lines[:most], *(rest if len(lines) > most else ())])


def _told(check: Check, findings: Sequence[Finding]) -> list[str]:
    lines = []
    for each, more in verdict.one_for_each_outcome(check, findings):
        line = each.message + (f" So can {counted(more, 'other source')}." if more else "")
        if check.status(each) == "accepted":
            line += f" Accepted by {check.acceptances[each.id].owner}."
        elif each.id not in check.path_of and each.remedy:
            line += f" {each.remedy}"
        lines.append(line)
    return lines


def _worst(paths: Sequence[model.Path]) -> list[str]:
    """The first path to each sink, in words."""
    worst: dict[str, str] = {}
    for path in paths:
        if path.sink not in worst:
            worst[path.sink] = path.sentence
    return list(worst.values())


def _findings(check: Check) -> Iterator[Block]:
    """The other reasons come before the paths, which may be too many to print."""
    reasons = sorted(check.reasons, key=lambda each: each.id in check.path_of)
    yield Heading("Findings")
    for title, findings in (("Reasons", reasons), ("Caveats", check.caveats)):
        rows = [
            (
                Text(each.severity, TONES[each.severity]),
                " ".join(filter(None, (each.message, each.remedy))),
                Text(", ".join(_references(check, each)), "muted"),
            )
            for each in findings
        ]
        if rows:
            yield Table(("Severity", "Finding", "Reference"), rows, title, _MOST_FINDINGS)
    yield from (*verdict.accepted_risks(check), *verdict.changes(check))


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
    if case.paths:
        yield from (Heading("What was assumed", 3), Bullets(case.paths.assumptions))
    yield Heading("How this report was made")
    yield Table(("Setting", "Value"), settings(check), limit=None)
    yield Table(("Input", "SHA-256"), inputs(check), limit=None)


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
            rows.append(
                (
                    layer.name,
                    f"mode {scope.mode}; "
                    * bool(scope.engine)
                    + f"at most {percent(limits.max_interrupted)} interrupted; at "
                    f"least {counted(limits.min_sessions, 'session')} and "
                    f"{counted(limits.min_days, 'day')}, ending at most "
                    f"{counted(limits.max_age_days, 'day')} ago"
                    + (f"; review due {due}" if due else ""),
                )
            )
    return [*rows, *check.selection]


def inputs(check: Check) -> list[tuple[str, str]]:
    """Every file that was read, with its SHA-256."""
    digests = {**check.case.workspace.digests, **check.digests}
    if (traces := check.case.traces) is not None:
        digests |= {file: digest(file) for file in _trace_files(traces)}
        # Checked after hashing: a file that changed since it was replayed gets no digest.
        digests |= {Path(file.path): _CHANGED for file in traces.files if file.has_changed}
    return sorted(
        (place_in(check, Location(str(file))), value or "not a file")
        for file, value in digests.items()
    )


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
