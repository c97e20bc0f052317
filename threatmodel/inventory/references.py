"""Finds what a name refers to, or says what was probably meant."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal

from threatmodel.core.errors import Problem, did_you_mean
from threatmodel.inventory.document import Document, KeyPath
from threatmodel.inventory.values import quoted

Kind = Literal["source", "sink", "tool", "agent", "department"]

_OWNED: tuple[Kind, ...] = ("source", "sink", "tool")
# Finding the nearest name is slow among thousands, and nobody reads more hints than this.
_MAX_HINTS = 50


class References:
    """Resolves names, and collects a problem for each one that names nothing."""

    def __init__(self, names: Mapping[Kind, Collection[str]], unread: Collection[str] = ()) -> None:
        self.names = names
        self.unread = unread
        """Departments whose content is unknown. A reference into one is dropped, not blamed."""
        self.problems: list[Problem] = []

    def resolve(
        self, kind: Kind, names: Sequence[str], department: str, document: Document, path: KeyPath
    ) -> tuple[str, ...]:
        """The qualified form of each of `names`, as written in `department`."""
        found = []
        for index, name in enumerate(names):
            if qualified := self.find(kind, name, department):
                found.append(qualified)
            else:
                self.report((kind,), name, department, document, (*path, index))
        return tuple(dict.fromkeys(found))

    def find(self, kind: Kind, name: str, department: str) -> str | None:
        # A tool's own name may hold a dot, so the department's own names are tried first.
        if kind in _OWNED and (own := f"{department}.{name}") in self.names[kind]:
            return own
        return name if name in self.names[kind] else None

    def report(
        self, kinds: Sequence[Kind], name: str, department: str, document: Document, path: KeyPath
    ) -> None:
        if self._may_be_unread(kinds[0], name):
            return
        keys = ".".join(part for part in path if isinstance(part, str))
        hint = self._hint(kinds, name, department) if len(self.problems) < _MAX_HINTS else ""
        message = f"{keys}: There is no {' or '.join(kinds)} named {quoted(name)}.{hint}"
        self.problems.append(Problem(message, document.locate(*path)))

    def _may_be_unread(self, kind: Kind, name: str) -> bool:
        if kind == "agent":
            return bool(self.unread)
        return (kind == "department" or "." in name) and name.partition(".")[0] in self.unread

    def _hint(self, kinds: Sequence[Kind], name: str, department: str) -> str:
        valid = [known for kind in kinds for known in self.names[kind]]
        if kinds[0] not in _OWNED:
            return did_you_mean(name[:100], valid)
        for other in _OWNED:
            if self.find(other, name, department):
                return f" It is a {other}."
        if elsewhere := [known for known in valid if known.partition(".")[2] == name]:
            return f" Did you mean '{elsewhere[0]}'?"
        owner, dot, _ = name.partition(".")
        if dot and owner in self.names["department"]:
            valid = [f"{owner}.{known}" for known in _within(owner, valid)]
        return did_you_mean(name[:100], valid if dot else _within(department, valid))


def _within(department: str, names: Iterable[str]) -> list[str]:
    prefix = f"{department}."
    return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
