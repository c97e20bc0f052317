"""Finds what a name refers to, or says what was probably meant."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import Literal, Self, get_args

from threatmodel.core.bundled import bundled
from threatmodel.core.errors import Problem, did_you_mean, nearest
from threatmodel.workspace.departments.document import Document, KeyPath
from threatmodel.workspace.departments.model import Inventory
from threatmodel.workspace.departments.values import loosely, quoted

EntryKind = Literal["source", "sink", "tool", "agent", "department"]

_OWNED: tuple[EntryKind, ...] = ("source", "sink", "tool")
# Finding the nearest name is slow among thousands, and nobody reads more hints than this.
_MAX_HINTS = 50


class References:
    """Resolves names, and collects a problem for each one that names nothing."""

    def __init__(
        self, names: Mapping[EntryKind, Collection[str]], unread: Collection[str] = ()
    ) -> None:
        self.names = names
        self.unread = unread
        """Departments whose content is unknown. References into them are silently dropped."""
        self.problems: list[Problem] = []
        self._loose: dict[EntryKind, dict[str, str | None]] = {}

    @classmethod
    def into(cls, inventory: Inventory, unread: Collection[str] = ()) -> Self:
        return cls({kind: getattr(inventory, f"{kind}s") for kind in get_args(EntryKind)}, unread)

    def resolve(
        self,
        kind: EntryKind,
        names: Sequence[str],
        department: str,
        document: Document,
        path: KeyPath,
    ) -> tuple[str, ...]:
        """The qualified form of each of `names`, as written in `department`."""
        found = []
        for index, name in enumerate(names):
            if qualified := self.find(kind, name, department):
                found.append(qualified)
            else:
                self.report((kind,), name, department, document, (*path, index))
        return tuple(dict.fromkeys(found))

    def find(self, kind: EntryKind, name: str, department: str) -> str | None:
        # A tool's own name may hold a dot, so the department's own names are tried first.
        if kind in _OWNED and (own := f"{department}.{name}") in self.names[kind]:
            return own
        if name in self.names[kind]:
            return name
        # The lead of one department cannot be expected to know how another spells its names.
        if kind == "department" or (kind in ("source", "sink") and "." in name):
            if kind not in self._loose:
                self._loose[kind] = _by_loose_form(self.names[kind])
            return self._loose[kind].get(loosely(name))
        return None

    def is_awaited(self, name: str) -> bool:
        """Whether it lies in a template's department that is still to come.

        The templates link to one another, and their leads send them back in any order.
        """
        owner, dot, _ = loosely(name).partition(".")
        present = map(loosely, (*self.names["department"], *self.unread))
        return bool(dot) and owner not in present and owner in _templates()

    def report(
        self,
        kinds: Sequence[EntryKind],
        name: str,
        department: str,
        document: Document,
        path: KeyPath,
    ) -> None:
        if self._may_be_unread(kinds[0], name):
            return
        hint = self._hint(kinds, name, department) if len(self.problems) < _MAX_HINTS else ""
        if document.locate(*path).cell:
            hint += " If its row was renamed or deleted, change or clear this cell too."
        cause = f"There is no {' or '.join(kinds)} named {quoted(name)}.{hint}"
        self.problems.append(document.problem(cause, *path))

    def _may_be_unread(self, kind: EntryKind, name: str) -> bool:
        if not self.unread or (kind in _OWNED and "." not in name):
            return False
        # An unread file's own name need not be that of the department in it.
        owner = name.partition(".")[0]
        return kind == "agent" or owner in self.unread or owner not in self.names["department"]

    def _hint(self, kinds: Sequence[EntryKind], name: str, department: str) -> str:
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
        elif dot and not nearest(owner[:100], self.names["department"]):
            return f" There is no department {quoted(owner)}: add its file, or delete this link."
        return did_you_mean(name[:100], valid if dot else _within(department, valid))


@cache
def _templates() -> set[str]:
    return {path.stem for path in bundled("department_templates").glob("*.yaml")} - {"blank"}


def _by_loose_form(names: Iterable[str]) -> dict[str, str | None]:
    """A form that two names share stands for neither."""
    forms: dict[str, str | None] = {}
    for name in names:
        form = loosely(name)
        forms[form] = None if form in forms else name
    return forms


def _within(department: str, names: Iterable[str]) -> list[str]:
    prefix = f"{department}."
    return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
