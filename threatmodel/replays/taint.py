"""Session taint, as the engine's plugin keeps it."""

from dataclasses import dataclass

import numpy as np

from threatmodel.policy.columns.arrays import Mask, Numbers
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.replays.both_ways import BothWays
from threatmodel.replays.calls import NEVER, Calls
from threatmodel.replays.placement import Placement
from threatmodel.workspace.model import Workspace


@dataclass(frozen=True, eq=False)
class Taint:
    untrusted: Mask
    in_doubt: Mask
    """The calls whose provenance depends on whether an earlier, uncertain call was blocked."""
    sources: Mask
    """The calls of a taint source, whether or not they finished."""
    tainted_by: Numbers
    """For each session, the row that tainted it, or NEVER."""
    unexplained: Mask
    """Logged as untrusted, though no earlier call in the traces explains that."""


def settle_taint(
    calls: Calls, placement: Placement, both: BothWays, workspace: Workspace, recorded: bool
) -> Taint:
    """With `recorded`, a call's own recorded provenance counts wherever it has one."""
    sources = placement.sources(calls, lambda agent: workspace.scope(agent).taint_sources)
    # Only the first source to finish matters, and its session is still trusted when it is decided.
    ruled = both.trusted
    # The backend's refusal of an MCP call looks like any result to the plugin, so it still taints.
    stops = [decision.blocks and not decision.second for decision in both.decisions]
    blocked = np.array(stops).take(ruled.decision)
    ran = sources & calls.ok
    first = calls.first_rows(ran & ~blocked)
    markable = ~placement.backend
    untrusted = calls.after(first) & markable

    in_doubt = np.zeros(calls.size, np.bool_)
    if (unsure := ran & ((blocked & ruled.uncertain) | ruled.may_be_blocked)).any():
        earliest = calls.first_rows((ran & ~blocked) | unsure)
        latest = calls.first_rows(ran & ~blocked & ~unsure)
        in_doubt = calls.after(earliest) & ~calls.after(latest) & markable

    stated = _unexplained(calls, placement, workspace)
    unexplained = stated & ~untrusted
    untrusted |= stated
    in_doubt &= ~stated
    if unexplained.any():
        first = np.where(first < calls.first_rows(stated), first, NEVER)
    if recorded:
        untrusted = (untrusted | calls.recorded_untrusted) & ~calls.recorded_trusted
        in_doubt &= ~(calls.recorded_untrusted | calls.recorded_trusted)
        unexplained &= untrusted
    return Taint(untrusted, in_doubt, sources, first, unexplained)


def _unexplained(calls: Calls, placement: Placement, workspace: Workspace) -> Mask:
    """The calls from the first recorded `untrusted` that no earlier call accounts for.

    The log began late or has a hole, so no change of taint sources can be shown to clear them.
    A mark is explained by a call to any source that the live system may have had. A candidate's
    list is not used here: if it were, taking a source out would seem to change nothing.
    """
    marked = calls.recorded_untrusted
    if not marked.any():
        return marked
    markable = ~placement.backend
    live = workspace.before_candidates
    defaults = frozenset(ENGINE.taint_sources)
    sources = placement.sources(calls, lambda agent: live.scope(agent).taint_sources | defaults)
    first_marked = calls.first_rows(marked & markable)
    earlier = calls.turn < calls.turns_of(first_marked).take(calls.session)
    # A call logged as trusted proves that earlier turns did not taint the session.
    cleared = np.zeros(len(first_marked), np.uint32)
    trusted = np.flatnonzero(calls.recorded_trusted & markable & earlier)
    np.maximum.at(cleared, calls.session[trusted], calls.turn[trusted])
    causes = sources & calls.ok & earlier & (calls.turn >= cleared.take(calls.session))
    start = np.where(calls.first_rows(causes) == NEVER, first_marked, NEVER)
    return np.where(markable, np.arange(calls.size) >= start.take(calls.session), marked)
