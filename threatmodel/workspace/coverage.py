"""Which routes a control covers: as a canary saw it, or else as the runtime's profile has it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from threatmodel.core.errors import Location
from threatmodel.core.findings import Finding
from threatmodel.core.words import listed
from threatmodel.runtimes.profile import profile
from threatmodel.workspace.departments.model import ROUTES, Route
from threatmodel.workspace.departments.runtime import profile_of
from threatmodel.workspace.receipts import Receipt, read_receipt
from threatmodel.workspace.settings import Control


@dataclass(frozen=True, eq=False)
class Citation:
    """A receipt that a scope names."""

    file: Path
    receipt: Receipt
    lapsed: str | None
    """Why it no longer holds."""
    is_installed: bool = False
    """Whether the harness that it ran is still on this machine."""

    @property
    def warnings(self) -> tuple[Finding, ...]:
        if not self.lapsed:
            return ()
        message = (
            f"This receipt no longer counts, since {self.lapsed}. A route that it did not show "
            "to be covered is unknown."
        )
        place, remedy = Location(str(self.file)), "Run the canary again."
        subject = (self.file.name,)
        return (Finding("lapsed-receipt", "high", message, subject, location=place, remedy=remedy),)


def cite(file: Path) -> Citation:
    """Read a receipt, and check it against its project as that is now."""
    receipt = read_receipt(file)
    project = file.resolve().parent / receipt.project
    if not project.is_dir():
        return Citation(file, receipt, f"its project is not at {receipt.project}")
    changed, program = receipt.changes(project), receipt.program
    same = program.is_unchanged() if program else None
    changed += [f"the harness itself (it was {receipt.harness_version})"] * (same is False)
    return Citation(file, receipt, f"{listed(changed)} changed" if changed else None, bool(same))


def control_for(control: Control, runtime: str | None, citation: Citation | None) -> Control:
    """`control`, corrected by its harness's profile or a receipt. These can only narrow it."""
    known = profile_of(runtime)
    seen: dict[Route, str] = {}
    if known:
        seen = {route: getattr(known.hook.sees, route) for route in ROUTES}
        if "covers" in control.stated:
            seen = {route: sees for route, sees in seen.items() if sees != "unknown"}
        basis = f"the profile of {known.title}"
        control = replace(
            control,
            basis=basis,
            ask_proceeds=known.hook.on_ask == "proceeds",
            sees_sub_agents=_sees_sub_agents(control, known.hook.sees.subagent),
            misses=known.hook.misses,
        )

    if citation and control.runs == "plugin" and runtime in (None, citation.receipt.harness):
        return _observed(control, citation, runtime, seen)
    return _covering(control, seen)


def _sees_sub_agents(control: Control, profile_says: str) -> bool | None:
    if profile_says == "unknown" and "sees_sub_agents" not in control.stated:
        return None
    return profile_says != "no" and control.sees_sub_agents


def _observed(
    control: Control, citation: Citation, runtime: str | None, assumed: Mapping[Route, str]
) -> Control:
    receipt = citation.receipt
    seen: dict[Route, str] = {route: receipt.coverage.get(route, "unknown") for route in ROUTES}
    if profile(receipt.harness).hook.sees.apply_patch == "n/a" and runtime:
        seen["apply_patch"] = "yes"  # This agent has no such tool, so it leaves no gap.
    # Faults count even if the receipt has lapsed, or editing a file would make a gap go away.
    if receipt.engine and receipt.engine.sent_arguments is False:
        control = replace(control, sees_arguments=False)
    if receipt.engine and receipt.engine.when_unreachable.fails_open:
        control = replace(control, fails="open")
    if citation.lapsed:
        doubted = {route: "unknown" for route in ROUTES if seen[route] != "yes"}
        return _covering(control, {**assumed, **doubted})
    verified = {"covers"}
    if receipt.engine and receipt.engine.sent_arguments:
        verified.add("sees_arguments")
    basis = f"the canary of {receipt.made} on {receipt.harness} {receipt.harness_version}"
    basis += ", which may have been upgraded since" * (not citation.is_installed)
    return _covering(replace(control, basis=basis, stated=control.stated | verified), seen)


def _covering(control: Control, seen: Mapping[Route, str]) -> Control:
    gaps = {route for route, sees in seen.items() if sees in ("no", "unknown")}
    unknown = frozenset(route for route in control.covers if seen.get(route) == "unknown")
    return replace(control, covers=control.covers - gaps, unknown_routes=unknown)
