"""The worst outcomes in sentences, each with the way there."""

import json
from collections.abc import Iterator

from threatmodel.core.masking import mask_data
from threatmodel.core.words import counted, share
from threatmodel.paths.model import Path, Paths, Step
from threatmodel.paths.order import Gate, is_open
from threatmodel.views.blocks import (
    TONES,
    Block,
    Bullets,
    Callout,
    Heading,
    Table,
    Text,
    Tone,
)
from threatmodel.views.picture.page import picture

TOLD_IN_FULL = 5
GATE_TONES: dict[Gate, Tone] = {"open": "bad", "unknown": "bad", "ask": "warn", "deny": "good"}


def describe(paths: Paths, everything: bool = False) -> list[Block]:
    blocks: list[Block] = [Heading("What a stranger's text can cause", 1), _answer(paths)]
    if paths.pairs:
        blocks += [picture(paths), *_worst(paths, everything), _table(paths, everything)]
    return [*blocks, Heading("Assumptions"), Bullets(paths.assumptions)]


def _answer(paths: Paths) -> Callout:
    if not paths.pairs:
        return Callout(
            "The inventory has no path from a stranger's or a partner's text to a sink. "
            "That says nothing of what it leaves out."
        )
    counts = paths.summary()
    weak = counts["below_tier"]
    enforced = f"With {paths.scope or 'every scope'} enforced"
    today = f"In today's modes nothing is known to stop {share(counts['open_now'], len(paths))}."
    if not weak:
        return Callout(
            f"{enforced}, no path of {len(paths):,} is guarded less than its sink's tier asks. "
            + today,
            "warn" if any(is_open(p.gate_now) and p.tier != "automatic" for p in paths) else "good",
        )
    return Callout(
        f"{enforced}, {weak:,} of {counted(len(paths), 'path')} would be guarded less than the "
        f"sink's tier asks. {today}",
        "bad",
    )


def _worst(paths: Paths, everything: bool) -> Iterator[Block]:
    """One path for each of the worst outcomes, so that no outcome crowds out the others."""
    by_sink: dict[str, list[Path]] = {}
    for path in paths.below_tier:
        by_sink.setdefault(path.sink, []).append(path)
    told = list(paths.pairs) if everything else [each[0] for each in by_sink.values()]
    if told:
        yield Heading("Each path" if everything else "The worst outcomes")
    for path in told if everything else told[:TOLD_IN_FULL]:
        yield Heading(f"{path.sink} ({path.severity}, {path.gate})", 3)
        yield Text(path.sentence)
        yield Bullets([_step(step) for step in path.steps])


def _step(step: Step) -> str:
    if step.kind != "write" or not step.witness:
        return step.sentence
    arguments = json.dumps(mask_data(dict(step.witness)), ensure_ascii=False)
    return f"{step.sentence} This gets through: {arguments}"


def _table(paths: Paths, everything: bool) -> Table:
    rows = [
        (
            path.source,
            path.sink,
            Text(path.severity, TONES[path.severity]),
            path.tier,
            Text(path.gate, "plain" if path.meets_tier else GATE_TONES[path.gate]),
            path.gate_now,
        )
        for path in paths
    ]
    columns = ("Source", "Sink", "Severity", "Tier", "Enforced", "Today")
    return Table(columns, rows, "All paths, worst first", limit=None if everything else 25)
