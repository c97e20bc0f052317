"""Findings as SARIF 2.1.0, for code scanning."""

import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from threatmodel.core.errors import Location
from threatmodel.core.findings import Finding
from threatmodel.core.masking import mask, printable
from threatmodel.core.terms import Severity

if TYPE_CHECKING:
    from threatmodel.review.verdict.run import Check

_LEVELS: dict[Severity, str] = {
    "critical": "error",
    "high": "error",
    "medium": "warning",
    "low": "note",
}


def findings_sarif(findings: Iterable[Finding], home: Location | None) -> dict[str, Any]:
    """Code scanning needs a place for each result, so a finding without one is put at `home`."""
    return _log([_result(each, home) for each in findings], {})


def check_sarif(check: "Check") -> dict[str, Any]:
    """Only a reason is an error, so that the file fails where the verdict does."""
    home = check.case.within[0].location
    results = []
    for finding in check.findings:
        result, status = _result(finding, home), check.status(finding)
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
    return _log(results, {"verdict": check.verdict, "date": check.case.date.isoformat()})


def _log(results: list[dict[str, Any]], properties: dict[str, str]) -> dict[str, Any]:
    rules = [{"id": name} for name in sorted({result["ruleId"] for result in results})]
    driver = {"name": "threatmodel", "version": version("threatmodel"), "rules": rules}
    run = {"tool": {"driver": driver}, "results": results, "properties": properties}
    return {"version": "2.1.0", "runs": [run]}


def _result(finding: Finding, home: Location | None) -> dict[str, Any]:
    place = finding.location or home
    return {
        "ruleId": finding.check,
        "level": _LEVELS[finding.severity],
        "message": _message(" ".join(filter(None, (finding.message, finding.remedy)))),
        "locations": [_place(place)] if place else [],
        "partialFingerprints": {"findingId/v1": finding.id},
        "properties": {"severity": finding.severity},
    }


def _message(text: str) -> dict[str, str]:
    """Even plain text has links in square brackets, and placeholders in curly ones."""
    unlinked = re.sub(r"[\\\[\]]", r"\\\g<0>", printable(text))
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", unlinked)}


def _place(location: Location) -> dict[str, Any]:
    """A file is named from the current folder, which in CI is the repository's root."""
    path = Path(mask(location.file))
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    physical = {"artifactLocation": {"uri": uri}, "region": {"startLine": location.line or 1}}
    cell = {"logicalLocations": [{"name": printable(location.cell)}]} if location.cell else {}
    return {"physicalLocation": physical, **cell}
