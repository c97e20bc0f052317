"""Which honest sessions are kept from learning, to tell what new work will cost."""

import zlib
from dataclasses import dataclass

import numpy as np
import polars as pl

from threatmodel.policy.columns.arrays import Mask, marked
from threatmodel.replays.calls import Calls
from threatmodel.replays.honest_sessions import HonestWork

PARTS = 5


@dataclass(frozen=True)
class Split:
    parts: list[tuple[Mask, Mask]]
    """Each has the sessions to learn from, and those to judge. No session is judged twice."""
    judged: Mask
    by_time: bool


def split(calls: Calls, work: HonestWork) -> Split:
    """With times, the later half of each agent's sessions, each part after all that came before.

    Otherwise every session, each part after the other parts. The order of files never counts.
    """
    rows = calls.table.select("time", "agent", name="session", at=pl.Series(work.session))
    firsts = rows.filter(work.calls).group_by("at").agg(pl.min("time", "agent", "name"))
    by_time = firsts["time"].n_unique() > 1 and 2 * firsts["time"].null_count() < firsts.height
    shuffled = pl.Series([zlib.crc32(name.encode()) for name in firsts["name"]], dtype=pl.UInt32)
    order = ["agent", *["time"] * by_time, "shuffled", "name"]
    rank = pl.int_range(pl.len())
    # By time, the earlier half gets the parts below zero, which are never judged.
    part = PARTS - 1 - (pl.len() - 1 - rank) * 2 * PARTS // pl.len()
    firsts = firsts.with_columns(shuffled=shuffled).sort(order)
    number = firsts.select(part.over("agent") if by_time else rank % PARTS).to_series().to_numpy()

    def sessions(chosen: Mask) -> Mask:
        return marked(firsts["at"].to_numpy()[chosen], len(calls.session_names))

    judged = (number >= 0) & (firsts.height > 1)
    parts = [
        (sessions(number < each if by_time else number != each), sessions(number == each))
        for each in np.unique(number[judged])
    ]
    return Split(parts, sessions(judged), by_time)
