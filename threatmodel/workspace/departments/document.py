"""A user's file as plain data that remembers where each value stood."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from threatmodel.core.errors import Location, Problem
from threatmodel.core.findings import Finding

KeyPath = tuple[str | int, ...]
Renamed = Mapping[tuple[str, str], str]
"""The new name of each renamed entry, by its section and its name in the file."""


def value_at(data: Any, path: KeyPath) -> Any:
    """The value that a path of keys leads to, or None if a key is missing."""
    for key in path:
        data = data[int(key)] if isinstance(data, list) else (data or {}).get(key)
    return data


class Comment(NamedTuple):
    about: KeyPath
    """Empty for a comment at the end of the file."""
    text: str
    """Without the `#`."""
    beside: bool = False
    """True at the end of a line, and False on a line of its own."""


@dataclass(frozen=True)
class Document:
    """Every format is read into this, so that one validation serves them all."""

    file: str
    data: Any
    """Dicts, lists, text and None. No value has been given a type yet."""
    places: Mapping[KeyPath, int | str] = field(default_factory=dict)
    """The line, or the sheet and cell, of each value."""
    problems: tuple[Problem, ...] = ()
    """Mistakes in the file's layout that did not stop the rest from being read."""
    notes: tuple[Finding, ...] = ()
    """Warnings about parts of the file that were not read."""
    comments: tuple[Comment, ...] = ()
    """Only for a workbook. A YAML file's comments are found in `text` when it is rewritten."""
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
