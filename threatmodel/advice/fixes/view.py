"""The fewest changes, what each closes, and what it would have cost."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from threatmodel.advice.fixes.fewest_changes import Fix, Fixes
from threatmodel.advice.fixes.settings_changes import SettingsChange
from threatmodel.core.words import counted, listed
from threatmodel.paths.model import Oddity, Path
from threatmodel.render.blocks import TONES, Block, Callout, Cell, Heading, Table, Text

if TYPE_CHECKING:
    from threatmodel.advice.price import Price

_MOST_ROWS = 25
_SEEN = {True: Text("seen in order", "bad"), False: Text("only possible"), None: Text("no calls")}


def describe(fixes: Fixes) -> list[Block]:
    blocks: list[Block] = [Heading("The fewest changes that stop the harm", 1), _answer(fixes)]
    if fixes.fixes:
        blocks += _changes(fixes)
    if fixes.weak:
        blocks += _paths(fixes)
    if fixes.fixes:
        blocks += [Text("To save them as a candidate that you can try, add -o FILE.")]
    return blocks


def _answer(fixes: Fixes) -> Callout:
    if not fixes.weak:
        return Callout(
            "Switched on, the rules guard every path, so there is nothing to fix.", "good"
        )
    weak, closed = len(fixes.weak), len(fixes.weak) - len(fixes.remaining)
    paths = f"the {weak:,} paths" if weak > 1 else "the one path"
    part = "" if closed == weak or not fixes.fixes else f"{closed:,} of "
    changes = counted(len(fixes.fixes), "change") if fixes.fixes else "No change to the rules"
    text = f"{changes} would guard {part}{paths} by which an outsider could still do harm."
    if fixes.left_out:
        text += f" {counted(fixes.left_out, 'more change')} would help too: raise --most."
    elif any(isinstance(fix.change, SettingsChange) for fix in fixes.fixes):
        text += " 'threatmodel suggest' gives each setting with its reason, and keeps to a budget."
    elif fixes.fixes and not fixes.fewest:
        text += " Fewer may do: the search was cut short."
    elif len(fixes.fixes) > 1:
        text += " No shorter list of such changes does as much."
    if unnamed := [path for path in _possible(fixes, "stand-in") if path.has_stand_in]:
        text += f" For {counted(len(unnamed), 'path')}, IT must first name the tools."
    return Callout(text, "warn" if fixes.remaining else "good")


def _possible(fixes: Fixes, oddity: Oddity) -> Sequence[Path]:
    """The remaining paths, unless none of the workspace's has this."""
    return fixes.remaining if fixes.remaining and fixes.remaining[0].may_have(oddity) else ()


def _changes(fixes: Fixes) -> Iterator[Block]:
    priced = any(fix.price for fix in fixes.fixes)
    rows: list[tuple[Cell, ...]] = [
        (number, fix.change.sentence, _closes(fix), *([_price(fix.price)] if fix.price else []))
        for number, fix in enumerate(fixes.fixes, start=1)
    ]
    yield Table(("#", "Change", "Closes", *["Price"] * priced), rows, "Worst first", limit=None)
    if priced:
        yield Text(
            "A price is what a change adds to those above it, in the recorded honest sessions.",
            "muted",
        )


def _closes(fix: Fix) -> str:
    parts = [
        f"{verb}{counted(len(paths), 'path')} to {listed((e.name for e in paths.columns.ends), 4)}"
        for verb, paths in (("", fix.closes), ("with later changes, ", fix.helps))
        if paths
    ]
    if not parts and isinstance(fix.change, SettingsChange):
        return "none by itself"
    return "; ".join(parts) or "keeps a plugin from being switched off"


def _price(price: "Price") -> str:
    if price.asks_per_week is None or price.blocked_per_week is None:
        blocked = f", {price.blocked:+,} blocked" if price.blocked else ""
        return f"{price.asks:+,} asks{blocked} (the traces have no times)"
    blocked = f", {price.blocked_per_week:+,.1f} blocked" if price.blocked else ""
    return f"{price.asks_per_week:+,.1f} asks{blocked} a week"


def _paths(fixes: Fixes) -> Iterator[Block]:
    closing = [
        (n, p) for n, fix in enumerate(fixes.fixes, start=1) for p in fix.closes[:_MOST_ROWS]
    ]
    closed_by = {id(path): number for number, path in closing}
    closed = sorted((path for _, path in closing), key=Path.rank)
    first = [*fixes.remaining[:_MOST_ROWS], *closed][:_MOST_ROWS]
    rows = [
        (
            path.source,
            path.sink,
            Text(path.severity, TONES[path.severity]),
            f"#{closed_by[id(path)]}" if id(path) in closed_by else Text("still open", "bad"),
            *([_SEEN[fixes.is_seen(path)]] if fixes.is_seen else []),
        )
        for path in first
    ]
    columns = ("Source", "Sink", "Severity", "Closed by", *["In the traces"] * bool(fixes.is_seen))
    yield Table(columns, rows, "The paths", total=len(fixes.weak))
    if fixes.is_seen:
        yield Text(
            "'Seen in order' means that the tools of the weakest path were called in its order. "
            "It does not show that anyone attacked, nor what was in a prompt.",
            "muted",
        )
    if any(path.has_no_call for path in _possible(fixes, "answer")):
        yield Text(
            "A path with no call cannot be cut by a rule. Guard it outside the agent.", "warn"
        )
