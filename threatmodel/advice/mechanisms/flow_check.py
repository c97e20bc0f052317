"""A what-if from flows: ask only when a destination came from outside text and is not known."""

from collections import Counter, defaultdict
from typing import NamedTuple

from threatmodel.flows.origins import Traced, trace_values
from threatmodel.flows.steering import steer
from threatmodel.replays.result import Replay

MOST_CALLS = 50_000
"""On more, this one what-if would take longer than all the others together."""
_DESTINATIONS = ("account", "address", "URL", "host")


class Asked(NamedTuple):
    rows: list[int]
    cannot_tell: int
    """How many other calls have a new destination whose origin is not recorded."""


def asked_calls(replay: Replay) -> Asked:
    """Each session is judged as new work, by what the others show.

    A destination is known if, in another honest session, the user typed it, a trusted tool gave it,
    or a call labelled benign used it. Such sessions must outnumber the attack calls to it.
    """
    labels, session = replay.traces.calls["label"].to_list(), replay.honest.session
    values = [
        (each, _place(each))
        for each in trace_values(replay.traces, replay.workspace)
        if each.is_destination or each.kind in _DESTINATIONS or not each.argument
    ]
    of_attack: defaultdict[int, set[str]] = defaultdict(set)
    for each, place in values:
        if labels[each.row] == "attack" and each.is_destination:
            of_attack[each.row].add(place)
    # An attack may copy colleagues in. Where a call has one destination, that is the attacker's.
    attacks = Counter(place for each in of_attack.values() if len(each) == 1 for place in each)
    known_in: defaultdict[str, set[int]] = defaultdict(set)
    for each, place in values:
        is_vouched = each.origin in ("user", "trusted") or labels[each.row] == "benign"
        if place and is_vouched and replay.honest.calls[each.row]:
            known_in[place].add(session[each.row])

    def is_known(place: str, row: int) -> bool:
        return len(known_in[place]) - (session[row] in known_in[place]) > attacks[place]

    new = [each for each, place in values if not is_known(place, each.row)]
    asked = {each.row for each in new if each.origin == "outside"}
    unsure = {each.row for each in new if each.origin == "unknown"} - asked
    return Asked(sorted(asked), len(unsure))


def _place(traced: Traced) -> str:
    """Who gets it: of a URL, the host, or the account on a host that anyone can use."""
    return "".join(steer(traced.argument, traced.value, traced.kind).forms[-1:])
