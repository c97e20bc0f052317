"""What a candidate changes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from threatmodel.core.words import counted, listed, share
from threatmodel.paths.model import Path
from threatmodel.policy.call import NOWHERE
from threatmodel.policy.evaluate import Decision
from threatmodel.policy.wording import arguments_words, call_words
from threatmodel.render.blocks import TONES, Block, Callout, Cell, Heading, Table, Text
from threatmodel.replays.prompts import figure
from threatmodel.rules.diff.compare import Diff, Diffs
from threatmodel.rules.diff.loosenings import Loosening
from threatmodel.rules.diff.paths import PathChange

if TYPE_CHECKING:
    from threatmodel.rules.diff.calls import CallChanges, Group

_LOST = {
    ("ask", "allow"): "Nobody is asked any more about some actions",
    ("deny", "allow"): "Some forbidden actions go ahead with nobody asked",
    ("deny", "ask"): "Some forbidden actions need only a person's yes",
}
_LOOSER = {True: "A protection gets weaker.", False: "A protection may get weaker."}


def describe_several(diffs: Diffs) -> list[Block]:
    per_call = any(each.recorded and each.recorded.prompts for each in diffs)
    load = "Interruptions" if per_call else "Sessions interrupted"
    columns = ("Candidate", "Calls loosened", "Calls tightened", load)
    columns_too = ("Paths opened", "Paths closed", "Ways looser")
    overview = Table((*columns, *columns_too), [_overview(each) for each in diffs])
    return [Heading("Candidates", 1), overview, *(b for each in diffs for b in describe(each))]


def describe(diff: Diff | Diffs) -> list[Block]:
    if isinstance(diff, Diffs):
        return describe_several(diff)
    blocks: list[Block] = [Heading(f"What {diff.candidate} changes", 1), _answer(diff)]
    if diff.loosenings:
        rows = [
            (_consequence(each), _where(each), _what(each), _witness(each))
            for each in diff.loosenings
        ]
        columns = ("What it means", "For", "In the rules", "A call that shows it")
        title = "The ways in which it is looser, whether or not recorded work shows them"
        blocks.append(Table(columns, rows, title, limit=100))
    blocks.append(Heading("Recorded calls"))
    blocks += (
        _recorded(diff.recorded) if diff.recorded else [Text("No traces were given.", "muted")]
    )
    if diff.paths is not None:
        opened, closed = diff.opened, diff.closed
        blocks += [Heading("Paths"), Text(f"{len(opened):,} weaker, {len(closed):,} stronger.")]
        blocks += [_paths(*each) for each in ((opened, "Weaker"), (closed, "Stronger")) if each[0]]
    return blocks


def _overview(diff: Diff) -> list[Cell]:
    calls: list[Cell] = [None] * 3
    if recorded := diff.recorded:
        interrupted = _from_to(*recorded.interrupted)
        if recorded.prompts:
            interrupted = f"{figure(recorded.prompts[0].per_100_calls)} to {recorded.prompts[1]}"
        calls = [recorded.count("loosened"), recorded.count("tightened"), interrupted]
    paths = [None] * 2 if diff.paths is None else [len(diff.opened), len(diff.closed)]
    return [diff.candidate, *calls, *paths, len(diff.loosenings)]


def _answer(diff: Diff) -> Callout:
    if not diff.may_loosen:
        return Callout("It lets nothing new through. This is proved for every call.", "good")
    shown = sum(each.certain for each in diff.loosenings)
    doubted, calls = len(diff.loosenings) - shown, diff.summary()["loosened"]
    opened = len(diff.opened)
    parts = {
        f"lets more through in {counted(shown, 'way')}": shown,
        f"may let more through in {counted(doubted, 'way')} that cannot be ruled out": doubted,
        f"would have gone easier on {counted(calls, 'recorded action')}": calls,
        f"weakens the guard on {counted(opened, 'path')} from outside text to harm": opened,
    }
    return Callout(f"This change {listed(text for text, number in parts.items() if number)}.")


def _consequence(loosening: Loosening) -> Text:
    """The call is only one of those that get through, so it is given as an example."""
    call, before, after = loosening.witness, loosening.before, loosening.after
    words = _LOST.get((before.effect, after.effect)) if before and after else None
    if not (call and words and loosening.certain):
        return Text(_LOOSER[loosening.certain], "plain" if loosening.certain else "warn")
    given = f" with {arguments_words(call.args, 60)}" if call.args else ""
    return Text(f"{words}, such as {call.tool}{given}.")


def _what(loosening: Loosening) -> Text:
    if loosening.certain:
        return Text(loosening.message)
    return Text(f"Cannot be ruled out: {loosening.message}", "warn")


def _where(loosening: Loosening) -> str:
    first, *others = (scope.layers[-1].label for scope in loosening.scopes)
    return f"{first} and {len(others):,} more" if others else first


def _witness(loosening: Loosening) -> str | None:
    call = loosening.witness
    if call is None or call.context is NOWHERE:
        return call_words(call) if call else None
    mode = call.context.permission_mode
    return call_words(call, provenance=False) + f" in {mode}" * (mode not in (None, "default"))


def _recorded(recorded: "CallChanges") -> list[Block]:
    loosened, tightened = recorded.count("loosened"), recorded.count("tightened")
    totals = (
        f"{share(loosened + tightened, recorded.calls)} calls change: "
        f"{loosened:,} loosened and {tightened:,} tightened."
    )
    blocks: list[Block] = [Text(totals)]
    if recorded.prompts:
        before, after = recorded.prompts
        blocks += [Text(f"Before: {before.in_full()}."), Text(f"After: {after.in_full()}.")]
    if recorded.uncertain or recorded.skipped:
        unread = counted(recorded.skipped, "line or file", "lines or files")
        doubt = f"Uncertain: {counted(recorded.uncertain, 'call')}. Skipped: {unread}."
        blocks.append(Text(doubt, "warn"))
    for direction in ("loosened", "tightened"):
        if rows := [_group(each) for each in recorded.groups if each.direction == direction]:
            columns = ("Because of", "Decision", "Calls", "Sessions", "Example")
            blocks.append(Table(columns, rows, direction.capitalize()))
    loads = [
        (
            each.department,
            each.sessions,
            _from_to(each.asks_before, each.asks_after),
            _from_to(each.denies_before, each.denies_after),
            _from_to(each.interrupted_before, each.interrupted_after),
        )
        for each in recorded.departments
    ]
    title = "Load. Sessions are honest ones."
    title += " Denies include calls that fail closed." if recorded.has_engine else ""
    return [
        *blocks,
        Table(("Department", "Sessions", "Asks", "Denies", "Interrupted"), loads, title),
    ]


def _group(group: "Group") -> list[Cell]:
    def state(decision: Decision) -> str:
        same = group.before.enforced == group.after.enforced or decision.effect == "allow"
        same = same or decision.harness is not None
        return decision.effect + (
            "" if same else " (blocked)" if decision.enforced else " (logged)"
        )

    example = group.examples[0]
    return [
        group.cause,
        f"{state(group.before)} to {state(group.after)}",
        group.calls,
        group.sessions,
        f"{example.tool} {arguments_words(example.args, 70)} ({example.location})",
    ]


def _from_to(before: int, after: int) -> str:
    return f"{before:,} to {after:,} ({after - before:+,})" if before != after else f"{after:,}"


def _paths(changes: Sequence[PathChange], title: str) -> Table:
    def gate(path: Path | None, name: str) -> str:
        return getattr(path, name) if path else "no path"

    columns = {"gate": "If enforced", "gate_now": "In its own modes"}
    if all(p.gate == p.gate_now for each in changes for p in (each.before, each.after) if p):
        columns = {"gate": "Gate"}
    rows: list[Sequence[Cell]] = [
        (
            Text(each.path.severity, TONES[each.path.severity]),
            each.path.source,
            each.path.sink,
            *(
                " to ".join(dict.fromkeys((gate(each.before, name), gate(each.after, name))))
                for name in columns
            ),
        )
        for each in changes
    ]
    return Table(("Severity", "Source", "Sink", *columns.values()), rows, title)
