"""What each harness mechanism would do here, and beside it what a study measured elsewhere."""

from collections.abc import Sequence

from threatmodel.advice.mechanisms.stops import Stopped
from threatmodel.advice.mechanisms.study import CREDIT, LIMITS, Measured
from threatmodel.advice.mechanisms.what_ifs import Mechanisms, Moved, WhatIf
from threatmodel.core.words import counted, listed, share
from threatmodel.render.blocks import Block, Bullets, Callout, Cell, Heading, Table, Text

_MOST_NAMED = 3


def describe(mechanisms: Mechanisms) -> list[Block]:
    recorded = mechanisms.calls is not None
    calls = f" and {counted(mechanisms.calls, 'recorded call')}" if mechanisms.calls else ""
    columns = ("Mechanism", "Paths cut today", "Once enforced", *["Calls stopped"] * recorded)
    rows = [(*_here(each, recorded), *_there(each.about.measured)) for each in mechanisms.what_ifs]
    return [
        Heading("Protections other than rules", 1),
        _answer(mechanisms.what_ifs),
        Text(f"Each is tried alone, on {counted(mechanisms.pairs, 'path')}{calls}."),
        Table((*columns, "Study: attack", "Study: utility"), rows),
        Heading("What each would do"),
        Bullets([_told(each) for each in mechanisms.what_ifs]),
        Heading("The study's figures"),
        Text(
            f"From {CREDIT}: the change in percentage points when the mechanism is switched on, in "
            "that study's tasks. They say nothing of your paths."
        ),
        Bullets(LIMITS),
    ]


def _answer(what_ifs: Sequence[WhatIf]) -> Callout:
    """The price stands beside the gain, since the strongest protection often stops the work too."""
    helpful = sorted((each for each in what_ifs if each.cuts), key=lambda each: -len(each.cuts))
    if not helpful:
        return Callout("None of these would cut a path that the rules leave, once switched on.")
    told = [
        f"{each.about.name} would cut {len(each.cuts):,}"
        + (f", and interrupt {_price(each.stops)} ordinary tasks." if each.stops else ".")
        for each in helpful[:_MOST_NAMED]
    ]
    lead = "Some paths from outside text to harm can be cut without a new rule."
    return Callout(" ".join((lead, *told)), "plain")


def _price(stops: Stopped) -> str:
    return "at least " * bool(stops.cannot_tell) + share(stops.sessions, stops.of_sessions)


def _here(what_if: WhatIf, recorded: bool) -> list[Cell]:
    name, stops = what_if.about.name, what_if.stops
    if what_if.key == "auto_approve":
        passed = [f"lets {stops.calls:,} pass"] if stops else []
        return [name, 0, Text(f"opens {len(what_if.opens):,}", "bad"), *passed]
    return [name, len(what_if.cuts_today), len(what_if.cuts), *[_stopped(what_if)] * recorded]


def _stopped(what_if: WhatIf) -> Cell:
    if (stops := what_if.stops) is None:
        return Text("too many calls" if what_if.key == "flow_check" else "not modelled", "muted")
    if stops.cannot_tell:
        return Text(f"{stops.calls:,} or more" if stops.calls else "cannot tell", "warn")
    return stops.calls


def _there(measured: Measured) -> list[Cell]:
    changes = (measured.attack_change, measured.utility_change)
    return [Text("no figure", "muted") if each is None else f"{each:+.1f}" for each in changes]


def _told(what_if: WhatIf) -> str:
    text = f"{what_if.about.name}. {what_if.about.modelled_as}"
    if what_if.opens:
        text += f" It opens paths to {_sinks(what_if.opens)}."
    if cuts := what_if.cuts or what_if.cuts_today:
        when = "Beyond enforcing" if what_if.cuts else "Only until the rules are enforced"
        text += f" {when}, it cuts paths to {_sinks(cuts)}."
    if (stops := what_if.stops) and stops.calls:
        attacks = f", {stops.attacks:,} labelled attack" if stops.attacks else ""
        text += (
            f" It touches {counted(stops.calls, 'call')} of {listed(stops.tools, 4)}{attacks}, "
            f"and so {share(stops.sessions, stops.of_sessions)} honest sessions."
        )
    if stops and stops.cannot_tell:
        text += f" For {counted(stops.cannot_tell, 'call')} an earlier result is absent or cut."
    return text


def _sinks(moved: Sequence[Moved]) -> str:
    return listed(dict.fromkeys(each.sink for each in moved))
