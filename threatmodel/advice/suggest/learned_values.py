"""The destinations, values and sites in the honest calls of a guarded tool."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from threatmodel.advice.suggest.spellings import NOBODY, places, spellings
from threatmodel.core.masking import mask
from threatmodel.core.urls import linked_hosts
from threatmodel.core.words import listed
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.globs import escape
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.policy.proofs.gates import weakest
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.proofs.hosts import open_to_all
from threatmodel.policy.wishes import Wish
from threatmodel.workspace.departments.model import Destination, DestinationKind

Arguments = Mapping[str, Any]

# A person has to read and confirm the list, and it must fit the engine's 64 KiB block.
MOST_VALUES = 40
MOST_CHARACTERS = 200
MOST_LIST_CHARACTERS = 12_000
# Each site takes about twenty globs to tell from all others.
MOST_SITES = 8


@dataclass(frozen=True)
class Lesson:
    destinations: Mapping[str, int]
    """Each destination that is let through, with the number of calls that went there."""
    spelt: tuple[str, ...]
    """All their spellings."""
    arguments: tuple[str, ...]
    """The destination's arguments, the most used first."""
    values: Mapping[str, tuple[str, ...]] | None
    """For a tool that takes no prose, the values of the arguments that every call had."""
    hosts: tuple[str, ...]
    """The hosts that the calls linked to."""
    sites: tuple[str, ...]
    """The hosts that any of the agent's guarded tools linked to: text cites pages read earlier."""

    @property
    def but_known_sites(self) -> str:
        return f" other than {listed(self.sites, most=MOST_SITES, last='or')}" if self.sites else ""


def learn(
    calls: Sequence[Arguments], destination: Destination | None, sites: tuple[str, ...]
) -> Lesson:
    names = destination.arguments if destination else ()
    used = [
        (name, call[name]) for call in calls for name in names if str(call.get(name)) not in NOBODY
    ]
    uses = Counter(name for name, _ in used)
    destinations: Counter[str] = Counter()
    spelt: dict[str, None] = {}
    if destination:
        by_text = {str(value): value for _, value in used}
        for text, count in _most_used(str(value) for _, value in used):
            ways = list(spellings(by_text[text], destination.kind))
            fits = sum(map(len, (*spelt, *ways))) <= MOST_LIST_CHARACTERS
            if fits and all(_is_closed(way, destination.kind) for way in ways):
                spelt |= dict.fromkeys(ways)
                destinations.update(dict.fromkeys(places(by_text[text], destination.kind), count))
    texts = _texts(calls)
    return Lesson(
        destinations,
        tuple(spelt),
        tuple(sorted(names, key=lambda name: -uses[name])),
        None if any(len(text.split(None, 1)) > 1 for text in texts) else _values(calls),
        _hosts(texts),
        sites,
    )


def known_sites(calls: Iterable[Arguments]) -> tuple[str, ...]:
    return tuple(host for host in _hosts(_texts(calls)) if not open_to_all(host))[:MOST_SITES]


def _texts(calls: Iterable[Arguments]) -> set[str]:
    return {str(value) for call in calls for value in call.values()}


def _hosts(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(host for host, _ in _most_used(h for text in texts for h in linked_hosts(text)))


def _values(calls: Sequence[Arguments]) -> dict[str, tuple[str, ...]]:
    always = [name for name in (calls[0] if calls else ()) if all(name in call for call in calls)]
    return {
        name: tuple(text for text, _ in _most_used(str(call[name]) for call in calls))
        for name in always
    }


def _most_used(texts: Iterable[str]) -> list[tuple[str, int]]:
    """The commonest short texts, with counts. Credentials are left out: these go in a file."""
    counts = sorted(Counter(texts).items(), key=lambda each: (-each[1], each[0]))
    short = [each for each in counts if len(each[0]) <= MOST_CHARACTERS and each[0].isprintable()]
    return [(text, count) for text, count in short[:MOST_VALUES] if mask(text) == text]


@lru_cache(maxsize=65536)
def _is_closed(text: str, kind: DestinationKind) -> bool:
    """Whether allowing exactly this text is proved to let nothing reach a stranger."""
    (allow,) = ENGINE.add([Wish("allow", "tool", (("to", escape(text)),))])
    found = weakest(RuleSet((allow,), "enforce", "ask"), "tool", harm=Harm((), (("to",), kind)))
    return found.effect == "ask"
