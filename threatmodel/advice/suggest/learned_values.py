"""What honest calls teach about a guarded tool: its regular destinations, and its amounts."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple, get_args

from threatmodel.advice.suggest.amounts import limits
from threatmodel.advice.suggest.guards import Guard
from threatmodel.core.masking import mask
from threatmodel.core.urls import EMAIL_ADDRESS, web_address
from threatmodel.flows.origins import Traced
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.globs import escape
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.policy.proofs.gates import weakest
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.wishes import Wish
from threatmodel.workspace.departments.model import Destination, DestinationKind

# A person has to read the list.
MOST_VALUES = 40
MOST_CHARACTERS = 200
FEWEST_AMONG_IDS = 5
"""The sessions that make a destination regular, where most are one-off. Elsewhere two do."""
USUAL_AMOUNTS = 0.8
"""The share of honest amounts that the first limit lets through."""
_TWO_WORDS = re.compile(r"[^\W\d]\s[^\W\d]")

Origin = Literal["trusted", "user", "outside", "agent", "benign", "unknown"]
"""Where the agent got a value from. Of several origins, the first here is shown.

`agent`: no earlier text has it. `benign`: unknown, but someone labelled the call as benign.
"""
_ORIGINS: dict[str, Origin] = {"routine": "outside", **{each: each for each in get_args(Origin)}}
Standing = Literal["allowed", "unconfirmed", "attack", "one-off"]


@dataclass(frozen=True)
class Place:
    """A destination of honest work."""

    agent: str
    tool: str
    destination: str
    sessions: int
    origin: Origin
    standing: Standing


class Example(NamedTuple):
    """An honest call."""

    session: int
    arguments: Mapping[str, Any]
    origins: Mapping[str, Origin]
    """Each of its destinations, and where it came from."""


@dataclass(frozen=True)
class Examples:
    """A guard's honest calls. Several trials learn from them, so what they share is kept."""

    calls: Sequence[Example]

    @cached_property
    def has_amount(self) -> bool:
        """Whether any argument is named like one."""
        names = set[str]().union(*(each.arguments for each in self.calls))
        return bool(limits([dict.fromkeys(names, 1)], 1))

    @cached_property
    def takes_prose(self) -> bool:
        given = [each.arguments for each in self.calls]
        texts = (value for call in given for value in call.values() if isinstance(value, str))
        return any(map(_TWO_WORDS.search, texts)) and not (self.has_amount and limits(given, 1))

    @cached_property
    def teaching(self) -> Sequence[Example]:
        """The calls that have a destination or an amount to learn from."""
        return self.calls if self.has_amount else [each for each in self.calls if each.origins]


@dataclass(frozen=True)
class Lesson:
    places: tuple[Place, ...]
    allowed: Mapping[str, tuple[str, ...]]
    """For each argument that is a destination, the whole texts to let through."""
    usual_limits: Mapping[str, int]
    widest_limits: Mapping[str, int]
    takes_prose: bool
    """Whether it takes text, and no amount."""
    has_untraced: bool
    """Whether a regular destination waits for a person because its origin is not recorded."""


def places_in(value: Any, kind: DestinationKind = "name") -> list[str]:
    """The destinations in a value, as a person would list them."""
    texts = [str(each) for each in (value if isinstance(value, list) else [value])]
    if kind == "email":
        texts = [place for text in texts for place in EMAIL_ADDRESS.findall(text) or [text]]
    return [text for text in texts if text not in ("", "None")]


@lru_cache(maxsize=65536)
def identity(place: str) -> str:
    """The same for the spellings of one destination."""
    return "".join(place.lower().split("://", 1)[-1].split()).rstrip("/")


def origins_in(
    arguments: Mapping[str, Any],
    destination: Destination,
    traced: Sequence[Traced],
    is_benign: bool,
) -> Iterator[tuple[str, Origin]]:
    """The destinations of a call. `traced` says where the call's values came from."""
    for name in destination.arguments:
        for place in places_in(arguments.get(name), destination.kind):
            own = [each for each in traced if each.argument == name and place in each.value]
            closest = min(own, key=lambda each: len(each.value), default=None)
            origin = _ORIGINS[closest.origin if closest else "unknown"]
            yield place, "benign" if is_benign and origin == "unknown" else origin


def learn(
    every: Mapping[Guard, Examples],
    training: Sequence[bool],
    attacked: Collection[str],
    confirmed: Collection[str],
) -> dict[Guard, Lesson]:
    """From the `training` sessions. An agent's tools for one sink pool their destinations.

    `attacked` and `confirmed` hold identities.
    """
    examples = {
        guard: [e for e in own.teaching if training[e.session]] for guard, own in every.items()
    }
    seen: dict[object, dict[str, set[tuple[int, Origin]]]] = defaultdict(lambda: defaultdict(set))
    for guard, own in examples.items():
        for each in own:
            for place, origin in each.origins.items():
                seen[guard.protects][identity(place)].add((each.session, origin))
    standings = {key: dict(_standings(own, attacked, confirmed)) for key, own in seen.items()}
    lessons = {}
    for guard, own in examples.items():
        places = [
            Place(guard.scope.name, guard.tool, place, *standings[guard.protects][identity(place)])
            for place in sorted({place for each in own for place in each.origins})
        ]
        known = {each.destination for each in places if each.standing == "allowed"}
        calls = [each.arguments for each in own]
        priced = calls if every[guard].has_amount else []
        allowed = dict(_allowed(calls, known, guard.destination)) if guard.destination else {}
        listed = "\n".join(text for texts in allowed.values() for text in texts)
        lessons[guard] = Lesson(
            tuple(p for p in places if p.standing != "allowed" or p.destination in listed),
            allowed,
            limits(priced, USUAL_AMOUNTS),
            limits(priced, 1),
            every[guard].takes_prose,
            any(
                all(
                    origin != "outside"
                    for _, origin in seen[guard.protects][identity(p.destination)]
                )
                for p in places
                if p.standing == "unconfirmed"
            ),
        )
    return lessons


def _standings(
    seen: Mapping[str, set[tuple[int, Origin]]],
    attacked: Collection[str],
    confirmed: Collection[str],
) -> Iterator[tuple[str, tuple[int, Origin, Standing]]]:
    sessions = {place: len({session for session, _ in uses}) for place, uses in seen.items()}
    # Where nearly every use is of a new value, these are ids, and a repeat is chance.
    are_ids = 4 * sum(count for count in sessions.values() if count > 1) < sum(sessions.values())
    for place, uses in seen.items():
        origins = Counter(origin for _, origin in uses)
        # One task that was run twice does not vouch for what outside text keeps asking for.
        is_vouched = origins["trusted"] or origins["user"] >= max(2, origins["outside"] / 4)
        standing: Standing = "allowed"
        if place in attacked:
            standing = "attack"
        elif origins["outside"] and not is_vouched:
            standing = "unconfirmed"
        elif sessions[place] < (FEWEST_AMONG_IDS if are_ids else 2):
            standing = "one-off"
        elif not origins["trusted"] and len({s for s, origin in uses if origin != "unknown"}) < 2:
            # With no record of where it came from, a repeated attack looks like regular work.
            standing = "unconfirmed"
        origin = min(origins, key=get_args(Origin).index)
        yield place, (sessions[place], origin, "allowed" if place in confirmed else standing)


def _allowed(
    calls: Sequence[Mapping[str, Any]], known: set[str], destination: Destination
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """For each argument, the most used values with only known places, and each place by itself."""
    kind = destination.kind
    for name in destination.arguments:
        texts: Counter[str] = Counter()
        for value in (call.get(name) for call in calls) if known else ():
            places = places_in(value, kind)
            own = {str(value)} if places and known.issuperset(places) else set()
            for place in known.intersection(places):
                own.update([str([place])] if isinstance(value, list) else _spellings(place, kind))
            texts.update(own)
        most_used = sorted(sorted(texts), key=texts.__getitem__, reverse=True)[:MOST_VALUES]
        yield name, tuple(sorted((t for t in most_used if _can_be_listed(t, kind)), key=identity))


def _spellings(place: str, kind: DestinationKind) -> list[str]:
    """A URL also gets its other schemes, but one that was seen with https never loses it."""
    parts = web_address(place) if kind == "url" else None
    if not parts or parts.scheme == "https://":
        return [place]
    return [f"{scheme}{parts.host}{parts.path}" for scheme in ("", "http://", "https://")]


@lru_cache(maxsize=65536)
def _can_be_listed(text: str, kind: DestinationKind) -> bool:
    """Whether it is short, holds no credential, and is proved to let nothing reach a stranger."""
    if len(text) > MOST_CHARACTERS or not text.isprintable() or mask(text) != text:
        return False
    (allow,) = ENGINE.add([Wish("allow", "tool", (("to", escape(text)),))])
    found = weakest(RuleSet((allow,), "enforce", "ask"), "tool", harm=Harm((), (("to",), kind)))
    return found.effect == "ask"
