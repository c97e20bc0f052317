"""What a workspace lacks, in the order in which to supply it."""

from collections.abc import Iterator
from typing import NamedTuple

from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.verdict.check import Check
from threatmodel.workspace.model import Workspace


class Step(NamedTuple):
    text: str
    by_draft: bool = False
    """Whether a draft from the traces would take it."""


def steps_left(workspace: Workspace, check: Check | None) -> Iterator[Step]:
    """Never none. `check` is None where there is no department to check."""
    if broken := [each.name for each in workspace.broken]:
        yield Step(f"Mend {listed(broken)} in part 1. Until then it is missing from every answer.")
    if check is None:
        if workspace.has_traces:
            yield Step("Draft a first department from your recorded work, below.", by_draft=True)
        yield Step("Describe a department in part 1: what its agents read, and what they change.")
        return
    found = [*workspace.warnings, *check.reasons, *check.caveats]
    if unlisted := _of_kind(found, "unlisted-tool", "unknown-agent"):
        yield Step(
            "Your recorded work has tools or agents that no department lists, so the harm that "
            f"they can do is unknown. Draft them into a department, below. {unlisted[0].message}",
            by_draft=True,
        )
    if names := _departments(found, "unanswered-questions", "unconfirmed-guesses"):
        yield Step(f"Answer the open questions of {names} in part 1, and confirm any guesses.")
    if names := _departments(found, "unbound-department"):
        yield Step(f"Ask IT to name the tools and agents of {names} in part 1.")
    if not workspace.has_traces:
        yield Step("Ask IT for a record of your agents' work, and upload it in part 1.")
    if weak := _of_kind(found, "path-below-tier"):
        yield Step(
            f"Guard the {counted(len(weak), 'path')} that the rules miss. See how in part 4."
        )
    if check.verdict == "ready":
        yield Step("Have the report in part 6 signed, and then switch the rules on.")
    else:
        yield Step("Settle what still stands in the way. Part 5 lists it.")


def _of_kind(findings: list[Finding], *kinds: str) -> list[Finding]:
    return [each for each in findings if each.check in kinds]


def _departments(findings: list[Finding], *kinds: str) -> str:
    return listed(sorted({each.scope or "" for each in _of_kind(findings, *kinds)}))
