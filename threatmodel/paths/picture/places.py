"""The sources, tools, agents and sinks that a path runs through."""

from collections.abc import Iterator
from typing import NamedTuple

from threatmodel.paths.model import Path


class Place(NamedTuple):
    kind: str
    """`agent`, `tool`, or `data` for a source or a sink, since a store is both."""
    name: str


def places_of(path: Path) -> Iterator[tuple[str, str]]:
    """Each `Place`, as a plain tuple: a large company has a million of them."""
    for step in path.steps:
        for name in (step.source, step.sink, step.feeds):
            if name:
                yield "data", name
        for name in (step.agent, step.child):
            if name:
                yield "agent", name
        for name in (step.tool, step.engine_tool):
            if name:
                yield "tool", name


def spellings(kind: str, name: str) -> set[str]:
    """What a reader may call a place: its name, with or without its department."""
    return {name} if kind == "agent" else {name, name.partition(".")[2] or name}
