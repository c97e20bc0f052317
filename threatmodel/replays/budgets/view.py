"""What a budget would have stopped."""

from threatmodel.core.words import counted, share
from threatmodel.render.blocks import Block, Bullets, Callout, Heading, Table
from threatmodel.replays.budgets.ceilings import Budget
from threatmodel.replays.view_notes import what_was_read

_CEILINGS = {"calls": ("call", "calls"), "repeats": ("identical call", "identical calls")}


def describe(budget: Budget) -> list[Block]:
    sessions = budget.summary()["sessions"]
    trials = [
        (counted(most, *_CEILINGS[kind]), share(stopped, sessions))
        for kind, most, stopped in budget.trials()
    ]
    return [
        Heading("Budget", 1),
        what_was_read(budget.traces),
        *(_answer(budget) if budget.ceilings else ()),
        Table(
            ("At most, in a session", "Sessions stopped"), trials, "Round ceilings, one at a time"
        ),
    ]


def _answer(budget: Budget) -> list[Block]:
    summary = budget.summary()
    ceiling = " and ".join(counted(n, *_CEILINGS[kind]) for kind, n in budget.ceilings.items())
    blocks: list[Block] = [
        Callout(
            f"A ceiling of {ceiling} would have stopped "
            f"{share(summary['stopped'], summary['sessions'])} sessions, and "
            f"{share(summary['calls_lost'], summary['calls'])} calls would not have been made.",
            "plain",
        )
    ]
    if labels := summary.get("labels"):
        lines = [
            f"{share(each['stopped'], each['sessions'])} sessions with a call labelled {label} "
            "would have lost one."
            for label, each in labels.items()
        ]
        blocks.append(Bullets(lines))
    if summary["stopped"]:
        rows = budget.stops.select("session", "agent", "ceiling", "at_call", "tool", "calls_lost")
        columns = ("Session", "Agent", "Ceiling on", "At call", "Tool", "Calls lost")
        blocks.append(Table(columns, rows.rows(), "Stopped sessions"))
    return blocks
