"""Comparisons that display themselves."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from threatmodel.render.blocks import Block
from threatmodel.render.result import Shown
from threatmodel.rules.diff import compare as review
from threatmodel.rules.diff.view import describe, describe_several
from threatmodel.workspace.candidates import Candidate
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    from threatmodel.traces.table import Traces


class Diff(Shown, review.Diff):
    def _describe(self) -> list[Block]:
        return describe(self)


class Diffs(Shown, review.Diffs):
    def _describe(self) -> list[Block]:
        return describe_several(self)


def diff(workspace: Workspace, candidate: Candidate, traces: "Traces | None" = None) -> Diff:
    """What a candidate loosens and tightens: possible calls, recorded calls and paths."""
    return Diff.of(review.compare(workspace, [candidate], traces).diffs[0])


def compare(
    workspace: Workspace, candidates: Sequence[Candidate], traces: "Traces | None" = None
) -> Diffs:
    """Several candidates side by side, each against the workspace as it is."""
    found = review.compare(workspace, candidates, traces)
    return Diffs(tuple(map(Diff.of, found)), found.warnings)
