"""Deciding calls a partition at a time, here or on other machines.

A call is decided under both provenances, which needs nothing from its session. So a session may
fall into any number of partitions, and its taint is settled afterwards on a few bytes a call.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from threatmodel.core.progress import progress
from threatmodel.policy.columns.answers import CallColumns
from threatmodel.policy.columns.arrays import Mask, Numbers
from threatmodel.policy.evaluate import Decision
from threatmodel.replays.both_ways import BothWays, Circumstances, Rulings, decide_both_ways
from threatmodel.replays.native_calls import NativeCalls, as_recorded
from threatmodel.traces.stored import slices
from threatmodel.traces.table import Traces


@dataclass(frozen=True, eq=False)
class Partition:
    rows: Numbers
    """Where its calls are in the traces."""
    tools: pl.Series
    args: pl.Series
    circumstances: Circumstances
    recorded: pl.DataFrame
    """The calls as a harness's own rules need them. Empty if there are no such rules."""


Decided = tuple[Numbers, BothWays]
Runner = Callable[[Iterable[Partition]], Iterable[Decided]]
"""Applies `decide_partition` to each partition, in any order."""


def decide_partition(partition: Partition) -> Decided:
    columns = partial(CallColumns, partition.tools, partition.args)
    recorded = partial(NativeCalls, partition.recorded)
    return partition.rows, decide_both_ways(columns, recorded, partition.circumstances)


def in_this_process(partitions: Iterable[Partition]) -> Iterator[Decided]:
    return map(decide_partition, partitions)


def decide_in_partitions(traces: Traces, circumstances: Circumstances, run: Runner) -> BothWays:
    size = traces.calls.height
    places: dict[Decision, int] = {}
    trusted, untrusted = (
        Rulings(np.zeros(size, np.uint32), _none(size), _none(size)) for _ in range(2)
    )
    too_complex = _none(size)
    with progress("Deciding calls", size) as advance:
        for rows, part in run(partitions(traces, circumstances)):
            renumbered = np.array([places.setdefault(each, len(places)) for each in part.decisions])
            for whole, some in ((trusted, part.trusted), (untrusted, part.untrusted)):
                whole.decision[rows] = renumbered[some.decision]
                whole.uncertain[rows] = some.uncertain
                whole.may_be_blocked[rows] = some.may_be_blocked
            too_complex[rows] = part.too_complex
            advance(len(rows))
    return BothWays(tuple(places), trusted, untrusted, too_complex)


def partitions(traces: Traces, circumstances: Circumstances) -> Iterator[Partition]:
    for calls in slices(traces):
        rows = calls["row"].to_numpy()
        recorded = as_recorded(traces, rows) if any(circumstances.natives) else pl.DataFrame()
        yield Partition(rows, calls["engine_tool"], calls["args"], circumstances.of(rows), recorded)


def _none(size: int) -> Mask:
    return np.zeros(size, np.bool_)
