"""OWASP and MITRE ATLAS ids for findings. Both lists get renumbered, so each id has its edition."""

from collections.abc import Iterable

from threatmodel.core.findings import Finding
from threatmodel.paths.model import Path
from threatmodel.workspace.departments.model import Inventory

_INJECTION = ("LLM01", "ASI01", "AML.T0051.001")
_AGENCY = ("LLM03",)
_OF_CHECK = {
    "unmarked-source": _INJECTION,
    "prompt-source": _INJECTION,
    "rests-on-taint": _INJECTION,
    "attacks-get-through": _INJECTION,
    "attack-through-closed-sink": _INJECTION,
    "no-approver": (*_AGENCY, "AML.M0029"),
    "unattended-ask": (*_AGENCY, "AML.M0029"),
    "over-budget": ("ASI09", "AML.M0029"),
    "recent-over-budget": ("ASI09", "AML.M0029"),
    "unlisted-tool": (*_AGENCY, "ASI02"),
    "unknown-agent": ("ASI10",),
    "no-output-scanning": ("LLM02",),
    "audit-log-hole": ("AML.M0024",),
}


def tags_of(finding: Finding, path: Path | None, inventory: Inventory) -> tuple[str, ...]:
    """Such as `LLM01:2026`, `ASI01:2026` and `AML.T0053:2026.11`."""
    return path_tags(path, inventory) if path else _dated(_OF_CHECK.get(finding.check, ()))


def _dated(ids: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"{each}:{'2026.11' if each.startswith('AML') else '2026'}" for each in ids)


def path_tags(path: Path, inventory: Inventory) -> tuple[str, ...]:
    kinds, sink = {step.kind for step in path.steps}, path.end
    writes = [inventory.tools[step.tool or ""] for step in path.calls if step.kind == "write"]
    facts = (
        (True, _INJECTION),
        (writes, (*_AGENCY, "ASI02", "AML.T0053")),
        (any(tool.shell for tool in writes), ("ASI05", "AML.T0050")),
        (sink.sends_out, ("LLM02", "AML.T0077" if "answer" in kinds else "AML.T0086")),
        ("answer" in kinds, ("LLM10",)),
        (sink.harness_config, ("AML.T0081",)),
        (sink.credentials or sink.permissions, ("ASI03",)),
        (kinds & {"delegate", "report"}, ("ASI07",)),
        (any(step.feeds in inventory.sources for step in path.steps), ("ASI06", "AML.T0099")),
    )
    return _dated(sorted({each for holds, ids in facts if holds for each in ids}))
