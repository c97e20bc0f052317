"""Results for a reader who writes no rules: the consequence, with the rest folded under it."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING

from threatmodel.core.words import counted, share
from threatmodel.render.blocks import Block, Callout, Details, Table, Text
from threatmodel.render.result import Excerpt, Shown, warnings_of

if TYPE_CHECKING:
    from threatmodel.replays.result import Replay


def in_short(result: Shown, also: type[Block] = Callout) -> Excerpt:
    """A result's callouts and its first block of the kind `also`, with all the rest folded away."""
    blocks = result.blocks()
    first = next((block for block in blocks if isinstance(block, also)), None)
    shown = [block for block in blocks if block is first or isinstance(block, Callout)]
    rest = [block for block in blocks if block is not first and not isinstance(block, Callout)]
    return Excerpt((*shown, Details("Details", rest)), warnings_of(result))


def interruptions(replay: "Replay") -> Excerpt:
    """How much honest work the rules would stop, and how many attacks."""
    summary, honest = replay.summary(), replay.honest
    stopped = share(honest.count(honest.honest_interruptions(replay)), honest.count())
    answer = f"These rules would interrupt {stopped} honest sessions."
    if attacks := summary.get("labels", {}).get("attack"):
        answer += f" They would catch {share(attacks['interrupted'], attacks['sessions'])} attacks."
    blocks: list[Block] = [Callout(answer, "plain")]
    if failed := summary["fail_closed"]:
        blocked = f"They also block {counted(failed, 'action')} that they cannot check"
        blocks.append(Text(f"{blocked}, whether or not they are switched on.", "warn"))
    return Excerpt((*blocks, Details("Details", replay.blocks())), warnings_of(replay))


def said(blocks: Iterable[Block]) -> Excerpt:
    return Excerpt(tuple(blocks))


def without_columns(result: Shown, *names: str) -> Excerpt:
    """Less the columns that only a writer of rules needs."""
    blocks = result.blocks()
    for at, block in enumerate(blocks):
        if isinstance(block, Table):
            kept = [name not in names for name in block.columns]
            columns, *rows = ([*compress(row, kept)] for row in (block.columns, *block.rows))
            blocks[at] = replace(block, columns=list(map(str, columns)), rows=rows)
    return Excerpt(tuple(blocks), warnings_of(result))
