"""Each reason with its evidence and its next step, for whoever mends it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from threatmodel.core.findings import Finding
from threatmodel.core.words import listed
from threatmodel.paths.gate_order import Gate
from threatmodel.policy.call import Call
from threatmodel.policy.wording import call_words
from threatmodel.render.blocks import (
    Block,
    Bullets,
    Heading,
    Text,
)
from threatmodel.verdict.check import Check
from threatmodel.verdict.weak_spots import Way

_MOST_TOLD = 12
_MOST_SOURCES = 8


def beneath(check: Check, finding: Finding, most: int) -> list[str]:
    """The sources of a weak spot, or the places of a gap. Past `most`, the rest are counted."""
    lines = []
    if spot := check.spots.get(finding.id):
        sources = [_source(way, spot.path.gate) for way in islice(spot.ways, most)]
        sources += [""] * (spot.sources.bit_count() - len(sources))  # These are only counted.
        lines.append(f"Sources: {listed(sources, most)}.")
    if finding.places[1:]:
        lines.append(f"Places: {listed(map(str, finding.places), 4)}. The report lists them all.")
    return lines


def _source(way: Way, weakest: Gate) -> str:
    notes = [way.gate] * (way.gate != weakest) + [str(way.seen)] * bool(way.seen.in_order)
    return way.path.source + f" ({', '.join(notes)})" * bool(notes)


def in_detail(check: Check, reasons: Sequence[Finding]) -> Iterator[Block]:
    """Each outcome is told once before any is told twice, and none crowds out other reasons."""
    times: Counter[str] = Counter()
    turns = {}
    for each in (each for each in reasons if each.id in check.spots):
        turns[each.id] = times[sink := check.spots[each.id].path.sink]
        times[sink] += 1
    chosen = set(sorted(turns, key=turns.__getitem__)[:_MOST_TOLD])
    told = [each for each in reasons if each.id in chosen or each.id not in turns][:60]
    for each in told:
        name = each.id if each.kind.acceptable else each.check
        lines: list[str | Text] = [each.message, *beneath(check, each, _MOST_SOURCES)]
        # A stand-in tool has no call that anyone could try.
        if each.witness and each.check != "unbound-path":
            call = call_words(Call(**each.witness), provenance=check.case.has_engine)
            lines.append(f"This gets through: {call}")
        if each.remedy:
            lines.append(f"Next: {each.remedy}")
        yield Heading(f"{name} ({each.severity}){f', {each.location}' * bool(each.location)}", 3)
        yield Bullets(lines)
    if rest := len(reasons) - len(told):
        yield Text(f"... and {rest:,} more. The JSON form and the report have them.", "muted")


def how_to_accept(check: Check) -> list[Block]:
    if not (check.case.workspace.root and any(each.kind.acceptable for each in check.reasons)):
        return []
    same = ", with the same --candidate" * bool(check.case.workspace.candidates)
    command = "threatmodel accept ID --owner ROLE --reason TEXT"
    return [Text(f"To accept a finding that has an id, run '{command}'{same}.", "muted")]
