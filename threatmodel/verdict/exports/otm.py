"""The inventory and its paths as an Open Threat Model, version 0.2.0."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from threatmodel.core.findings import Finding
from threatmodel.core.terms import SEVERITIES
from threatmodel.inventory.reach import readings, writings
from threatmodel.paths.model import Path
from threatmodel.verdict.check import Check
from threatmodel.verdict.tags import path_tags
from threatmodel.workspace.departments.model import Agent, Sink, Source

_TRUST = {"stranger": 0, "partner": 25, "employee": 75, "system": 75, "organization": 75}
_REDUCTION = {"ask": 50, "deny": 100}
_RATINGS = (
    "The format needs numbers, and none was measured. Impact is the sink's severity, from 25 for "
    "low to 100 for critical. An ask reduces risk by 50 and a deny by 100. Likelihood is not rated."
)


def check_otm(check: Check) -> dict[str, Any]:
    """Every path is a threat to its sink. A gate is `required` until it holds today."""
    case = check.case
    weak = {path.id: each for each in check.by_source if (path := check.path_of.get(each.id))}
    threats: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for path in case.pairs:
        threats[path.sink].append(_reference(check, path, weak.get(path.id)))
    inventory = case.workspace.inventory
    entries: list[Source | Agent | Sink] = [
        each
        for group in (inventory.sources, inventory.agents, inventory.sinks)
        for each in group.values()
        if each.department in case.departments
    ]
    components = [_component(each, threats) for each in entries]
    ids = {each["id"] for each in components}
    return {
        "otmVersion": "0.2.0",
        "project": {
            "id": _id("project", case.name),
            "name": case.name,
            "description": _RATINGS,
            "attributes": {"verdict": check.verdict, "date": case.date.isoformat()},
        },
        "trustZones": [
            {"id": name, "name": name, "risk": {"trustRating": trust}}
            for name, trust in _TRUST.items()
        ],
        "components": components,
        "dataflows": [
            {"id": _id("flow", name, start, end), "name": name, "source": start, "destination": end}
            for name, start, end in dict.fromkeys(_flows(check))
            if {start, end} <= ids
        ],
        "threats": [
            {
                "id": path.id,
                "name": path.outcome,
                "description": path.sentence,
                "risk": {"likelihood": None, "impact": 25 * (SEVERITIES.index(path.severity) + 1)},
                "tags": list(path_tags(path, inventory)),
            }
            for path in case.pairs
        ],
        "mitigations": [
            {"id": gate, "name": f"An enforced {gate}", "riskReduction": reduction}
            for gate, reduction in _REDUCTION.items()
        ],
    }


def _reference(check: Check, path: Path, finding: Finding | None) -> dict[str, Any]:
    holds_today = path.gate == path.gate_now
    if finding:
        state = "accepted" if check.status(finding) == "accepted" else "exposed"
    elif path.tier == "automatic" and path.gate not in _REDUCTION:
        state = "accepted"
    else:
        state = "mitigated" if holds_today else "exposed"
    gate = {"mitigation": path.gate, "state": "implemented" if holds_today else "required"}
    return {"threat": path.id, "state": state, "mitigations": [gate] * (path.gate in _REDUCTION)}


def _component(entry: Source | Agent | Sink, threats: dict[str, Any]) -> dict[str, Any]:
    kind = type(entry).__name__.lower()
    return {
        "id": _id(kind, entry.name),
        "name": entry.name,
        "type": kind,
        "description": entry.description,
        "parent": {"trustZone": entry.written_by if isinstance(entry, Source) else "organization"},
        "threats": threats[entry.name] if isinstance(entry, Sink) else [],
    }


def _flows(check: Check) -> Iterator[tuple[str, str, str]]:
    workspace = check.case.workspace
    for read in readings(workspace):
        yield read.tool or "prompt", _id("source", read.source), _id("agent", read.agent)
    for write in writings(workspace):
        yield write.tool or "answer", _id("agent", write.agent), _id("sink", write.sink)
    for agent in workspace.inventory.agents.values():
        for tool in workspace.inventory.tools_of(agent):
            for child in tool.delegates_to:
                yield tool.name, _id("agent", agent.name), _id("agent", child)
    for sink in workspace.inventory.sinks.values():
        for kind, names in (("source", sink.feeds_sources), ("sink", sink.feeds_sinks)):
            yield from (("feeds", _id("sink", sink.name), _id(kind, name)) for name in names)


def _id(kind: str, *names: str) -> str:
    """Ids are hashes, because masking could make two names the same."""
    return f"{kind}-{hashlib.sha256(ascii(names).encode()).hexdigest()[:12]}"
