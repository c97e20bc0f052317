"""Findings as SARIF 2.1.0, with all that GitHub's code scanning requires."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from threatmodel.core.errors import Location
from threatmodel.core.findings import Finding
from threatmodel.core.masking import mask, printable
from threatmodel.core.terms import Severity

if TYPE_CHECKING:
    from threatmodel.verdict.check import Check

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
# GitHub's limits. It refuses a whole file that has more results.
MAX_RESULTS = 25_000
_MAX_DESCRIPTION = 1024
_LEVELS: dict[Severity, str] = {
    "critical": "error",
    "high": "error",
    "medium": "warning",
    "low": "note",
}


def findings_sarif(findings: Sequence[Finding], home: Location | None) -> dict[str, Any]:
    """Code scanning needs a place for each result, so a finding without one is put at `home`."""
    return _log(findings, [_result(each, [home]) for each in findings], {})


def check_sarif(check: "Check") -> dict[str, Any]:
    """Only a reason is an error, so that the file fails where the verdict does."""
    inputs = check.case.workspace.files[:1]
    homes = [check.case.within[0].location, *(Location(str(file)) for file in inputs)]
    results = []
    for finding in check.by_source:
        result, status = _result(finding, homes), check.status(finding)
        result["properties"] |= {"status": status, "tags": list(check.tags(finding))}
        if status in ("not_ready", "not_enough_evidence"):
            result["level"] = "error"
        elif result["level"] == "error":
            result["level"] = "warning"
        if status == "accepted":
            risk = check.acceptances[finding.id]
            why = printable(f"{risk.owner}: {risk.reason}")
            result["suppressions"] = [
                {"kind": "external", "status": "accepted", "justification": why}
            ]
        if path := check.path_of.get(finding.id):
            inventory = check.case.workspace.inventory
            places = (inventory.agents.get(step.agent or "") or path.end for step in path.steps)
            steps = [
                {"location": {**_place(entry.location), "message": _message(step.sentence)}}
                for step, entry in zip(path.steps, places, strict=True)
            ]
            result["codeFlows"] = [{"threadFlows": [{"locations": steps}]}]
        results.append(result)
    properties = {"verdict": check.verdict, "date": check.case.date.isoformat()}
    return _log(check.by_source, results, properties)


def _log(
    findings: Sequence[Finding], results: list[dict[str, Any]], properties: dict[str, Any]
) -> dict[str, Any]:
    """`results` has one entry for each of `findings`."""
    # Two findings can have one id, as when two rules have no id of their own.
    seen: Counter[str] = Counter()
    for finding, result in zip(findings, results, strict=True):
        seen[finding.id] += 1
        identity = hashlib.sha256(f"{finding.id}:{seen[finding.id]}".encode()).hexdigest()
        result["partialFingerprints"]["primaryLocationLineHash"] = identity
    examples = {finding.check: finding for finding in findings}
    rules = [_rule(examples[name]) for name in sorted(examples)]
    driver = {"name": "threatmodel", "version": version("threatmodel"), "rules": rules}
    run = {"tool": {"driver": driver}, "results": results, "properties": properties}
    if (excess := len(results) - MAX_RESULTS) > 0:
        order = ("error", "warning", "note")
        run["results"] = sorted(results, key=lambda each: order.index(each["level"]))[:MAX_RESULTS]
        run["properties"] = {**properties, "resultsLeftOut": excess}
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(finding: Finding) -> dict[str, Any]:
    meaning, remedy = finding.kind.meaning, finding.kind.remedy
    first_sentence = re.split(r"(?<=\.) ", meaning)[0]
    return {
        "id": finding.check,
        "shortDescription": {"text": first_sentence[:_MAX_DESCRIPTION]},
        "fullDescription": {"text": meaning[:_MAX_DESCRIPTION]},
        "help": {"text": remedy},
    }


def _result(finding: Finding, homes: Sequence[Location | None]) -> dict[str, Any]:
    """Code scanning shows a result only at a file of the repository, which a trace may not be."""
    places = [each for each in (finding.location, *homes) if each]
    shown = (each for each in places if _in_repository(each.file))
    place = next(shown, places[0] if places else Location("."))
    moved = f"Found at {finding.location}." if finding.location not in (None, place) else None
    return {
        "ruleId": finding.check,
        "level": _LEVELS[finding.severity],
        "message": _message(" ".join(filter(None, (finding.message, finding.remedy, moved)))),
        "locations": [_place(place)],
        "partialFingerprints": {"findingId/v1": finding.id},
        "properties": {"severity": finding.severity},
    }


def _message(text: str) -> dict[str, str]:
    """Even plain text has links in square brackets, and placeholders in curly ones."""
    unlinked = re.sub(r"[\\\[\]]", r"\\\g<0>", printable(text))
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", unlinked)}


def _in_repository(file: str) -> bool:
    # Unlike Path.is_file, this raises nothing for a name that no file could have.
    return os.path.isfile(file) and not _from_root(file).is_absolute()  # noqa: PTH113


def _from_root(file: str) -> Path:
    """Without links, and from the current folder, which in CI is the repository's root."""
    path = Path(os.path.realpath(file))
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _place(location: Location) -> dict[str, Any]:
    path = Path(mask(str(_from_root(location.file))))
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    line = location.line or 1
    region = {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 1}
    physical = {"artifactLocation": {"uri": uri}, "region": region}
    cell = {"logicalLocations": [{"name": printable(location.cell)}]} if location.cell else {}
    return {"physicalLocation": physical, **cell}
