"""What an exported file does to the recorded calls, beside the rules that it was made from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from threatmodel.core.terms import EFFECTS
from threatmodel.policy.documents import Policy
from threatmodel.replays.decisions import Decisions
from threatmodel.traces.table import Traces
from threatmodel.workspace.load import standalone
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Scope


class Price(NamedTuple):
    calls: int
    asks_before: int
    asks_after: int
    denies_before: int
    denies_after: int
    loosened: int


def price(
    traces: Traces, workspace: Workspace, scope: Scope, exported: Sequence[Scope], policy: Policy
) -> Price:
    """Counts the calls for which `scope` is the nearest of those that were `exported`."""
    before, after = Decisions.of(traces, workspace), Decisions.of(traces, standalone([policy]))
    keys = {each.layers[-1].key for each in exported}
    nearest = (
        next((layer.key for layer in reversed(each.layers) if layer.key in keys), None)
        for each in before.placement.scopes
    )
    own = np.array([key == scope.layers[-1].key for key in nearest]).take(before.placement.under)
    own &= before.calls.counted
    obeyed_elsewhere = {p.language for p in workspace.policies} - {policy.language}
    if any(each.language == policy.language for each in workspace.policies):
        own &= ~before.calls.where(pl.col("harness").cast(pl.String).is_in(obeyed_elsewhere))
    old, new = (
        np.array([EFFECTS.index(d.effect) for d in each.outcomes]).take(each.outcome)[own]
        for each in (before, after)
    )
    # A call that the engine merely fails to parse is stopped by no rule.
    old[before.where(lambda decision: decision.fail_closed)[own]] = 0
    counts = (int((side == effect).sum()) for effect in (1, 2) for side in (old, new))
    asks_before, asks_after, denies_before, denies_after = counts
    loosened = int((new < old).sum())
    return Price(int(own.sum()), asks_before, asks_after, denies_before, denies_after, loosened)
