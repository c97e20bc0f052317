"""A user's file as plain data that remembers where each value stood."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from threatmodel.core.errors import Location, Problem
from threatmodel.core.findings import Finding

KeyPath = tuple[str | int, ...]
Renamed = Mapping[tuple[str, str], str]
"""The new name of each renamed entry, by its section and its name in the file."""


class Comment(NamedTuple):
    about: KeyPath
    """Empty for a comment at the end of the file."""
    text: str
    """Without the `#`."""
    beside: bool = False
    """Whether it stands on the line of what it is about, and not above it."""


@dataclass(frozen=True)
class Document:
    """Every format is read into this, so that one validation serves them all."""

    file: str
    data: Any
    """Dicts, lists, text and None. No value has been given a type yet."""
    places: Mapping[KeyPath, int | str] = field(default_factory=dict)
    """The line, or the sheet and cell, of each value."""
    problems: tuple[Problem, ...] = ()
    """What was wrong with the file's form, where the rest could still be read."""
    notes: tuple[Finding, ...] = ()
    """What was passed over."""
    comments: tuple[Comment, ...] = ()
    """Those of a workbook. A YAML file's are found in its `text`, and only when it is rewritten."""
    text: str | None = None

    def problem(self, cause: str, *path: str | int) -> Problem:
        """In YAML a message starts with its keys. In a workbook, the cell says enough."""
        place = self.locate(*path)
        keys = "" if place.cell else ".".join(part for part in path if isinstance(part, str))
        return Problem(f"{keys}: {cause}" if keys else cause, place)

    def locate(self, *path: str | int) -> Location:
        """The place of a value, or else of the nearest thing that holds it."""
        while path and path not in self.places:
            path = path[:-1]
        place = self.places.get(path)
        if isinstance(place, str):
            return Location(self.file, cell=place)
        return Location(self.file, line=place)
