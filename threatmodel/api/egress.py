"""Refused hosts that show themselves."""

from collections.abc import Iterable

from threatmodel.core.errors import InputError
from threatmodel.render.blocks import Block
from threatmodel.render.result import Shown
from threatmodel.replays.decisions import replay
from threatmodel.replays.egress import refused_hosts as review
from threatmodel.replays.egress.view import describe
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace


class Egress(Shown, review.Egress):
    def _describe(self) -> list[Block]:
        return describe(self)


def egress(
    workspace: Workspace, traces: Traces, allow: str | Iterable[str] | None = None
) -> Egress:
    """The recorded hosts outside `allow`, or else outside each agent's own allowlist."""
    replayed = replay(traces, workspace)
    if allow is None and not review.has_allowlist(replayed):
        raise InputError(
            "No agent in these traces has a sandbox with an 'egress' list. Give one to try, with "
            "--allow HOST or --allowlist FILE."
        )
    return Egress.of(review.refused_hosts(replayed, [allow] if isinstance(allow, str) else allow))
