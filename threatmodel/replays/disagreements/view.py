"""Where our decisions differ from the live system's."""

from threatmodel.core.errors import Location
from threatmodel.core.words import counted, share
from threatmodel.render.blocks import Block, Callout, Heading, Table, Text
from threatmodel.replays.disagreements.comparison import Comparison

_COLUMNS = ("Call", "Tool", "Live system", "Replay", "Likely cause")


def describe(comparison: Comparison, limit: int = 100) -> list[Block]:
    blocks: list[Block] = [Heading("Against the live system"), *_totals(comparison)]
    if comparison.replay.workspace.candidates:
        blocks.append(Text("The replay has a candidate, which the live system did not.", "muted"))
    if not comparison.differing.height:
        return blocks
    has_engine = comparison.replay.has_engine
    rows = [
        (
            str(Location(call["file"], call["line"])),
            call["tool"],
            _ruling(call["recorded_effect"], call["recorded_rule"], call["recorded_provenance"]),
            _ruling(call["effect"], call["rule"], call["provenance"] if has_engine else None),
            call["cause"],
        )
        for call in comparison.differing.head(limit).iter_rows(named=True)
    ]
    total = comparison.differing.height
    title = f"The first {limit} of {total:,} disagreements" if total > limit else "Disagreements"
    return [*blocks, Table(_COLUMNS, rows, title, limit)]


def _totals(comparison: Comparison) -> list[Block]:
    summary = comparison.summary()
    blocks: list[Block] = []
    if not summary["compared"]:
        blocks.append(Text("The traces record no decisions, so none can be compared.", "warn"))
    else:
        said = f"We agree with {share(summary['agree'], summary['compared'])} recorded decisions."
        if stricter := summary["live_stricter"]:
            said += f" The live system was stricter on {counted(stricter, 'call')}."
        if looser := summary["disagree"] - stricter:
            said += f" It was looser on {counted(looser, 'call')}."
        if rest := summary["calls"] - summary["compared"]:
            said += f" Not compared, for lack of a recorded decision: {counted(rest, 'call')}."
        blocks.append(Callout(said, "warn" if summary["disagree"] else "plain"))
    if differs := summary["provenance_differs"]:
        said = (
            f"The provenance differs on {share(differs, comparison.marked)} calls that record one."
        )
        blocks.append(Text(said, "warn"))
    return blocks


def _ruling(effect: str | None, rule: str | None, provenance: str | None) -> str:
    decision = f"{effect} by {rule}" if effect and rule else effect
    return ", ".join(filter(None, (decision, provenance)))
