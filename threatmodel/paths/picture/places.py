"""The sources, tools, agents and sinks that a path runs through."""

from collections.abc import Iterable, Iterator, Set
from itertools import chain
from typing import NamedTuple

from threatmodel.paths.model import Path
from threatmodel.paths.steps import Step


class Place(NamedTuple):
    kind: str
    """`agent`, `tool`, or `data` for a source or a sink, since a store is both."""
    name: str


def places_in(paths: Iterable[Path]) -> set[Place]:
    steps = _distinct_steps(path.steps for path in paths)
    return {Place(*place) for place in set(chain.from_iterable(map(_places_of, steps.values())))}


def run_through(paths: Iterable[Path], places: Set[Place]) -> Iterator[bool]:
    """For each path, whether its steps have any of these places."""
    ways = [path.steps for path in paths]
    steps = _distinct_steps(ways).items()
    wanted = {key for key, step in steps if not places.isdisjoint(_places_of(step))}
    return (not wanted.isdisjoint(map(id, way)) for way in ways)


def _distinct_steps(ways: Iterable[tuple[Step, ...]]) -> dict[int, Step]:
    """By identity: a large company's paths share a few thousand steps a million times."""
    steps = list(chain.from_iterable(ways))
    return dict(zip(map(id, steps), steps, strict=True))


def _places_of(step: Step) -> Iterator[tuple[str, str]]:
    for kind, names in (
        ("data", (step.source, step.sink, step.feeds)),
        ("agent", (step.agent, step.child)),
        ("tool", (step.tool, step.engine_tool)),
    ):
        yield from ((kind, name) for name in names if name)


def spellings(kind: str, name: str) -> set[str]:
    """What a reader may call a place: its name, with or without its department."""
    return {name} if kind == "agent" else {name, name.partition(".")[2] or name}
