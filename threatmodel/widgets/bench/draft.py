"""What an author has changed, as plain values that can be kept on disk and in a history."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

from threatmodel.widgets.bench.merging import Merged, Texts
from threatmodel.workspace.departments.document import Comment
from threatmodel.workspace.scopes import ScopeKey

Place = str
"""What is edited: a scope, as in `agent:clerk`, or a harness's file, as in `file:opencode.json`."""

FILE = "file:"


def place_of(key: ScopeKey) -> Place:
    return ":".join(key)


def scope_of(place: Place) -> ScopeKey:
    return cast(ScopeKey, tuple(place.split(":", 1)))


def words_for(place: Place) -> str:
    kind, name = place.split(":", 1)
    return {"organization": "the organization", "file": name}.get(kind, f"{kind} {name}")


class Edited(NamedTuple):
    """A scope's rules, or a file's lines."""

    was: Texts
    """As they were on disk, which is how later changes there are told from the author's."""
    now: Texts
    clash: Merged | None = None
    """Until the author chooses: the two ways to merge with what someone else changed."""


class Typed(NamedTuple):
    """Text that was typed and is not applied."""

    place: Place
    at: int
    """The position of the rule that it rewrites. A file has one position, 0."""
    of: str
    """The text that it rewrites."""
    text: str


class Row(NamedTuple):
    """One of a scope's rules, or a whole file."""

    text: str | None
    """None if there is only typed text, whose rule has gone."""
    typed: Typed | None = None

    @property
    def shown(self) -> str:
        return self.typed.text if self.typed else self.text or ""


@dataclass(frozen=True)
class Draft:
    name: str | None = None
    """The file in candidates/ that it was opened from or saved to."""
    settings: dict[Place, dict[str, Any]] = field(default_factory=dict)
    """Each scope's keys in a candidate, other than those about rules."""
    marks: dict[Place, dict[str, bool]] = field(default_factory=dict)
    """The tools that were marked as taint sources, or unmarked."""
    edited: dict[Place, Edited] = field(default_factory=dict)
    typed: tuple[Typed, ...] = ()
    comments: tuple[Comment, ...] = ()
    """Those of an opened candidate that are in no rule."""
