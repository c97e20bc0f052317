"""A department's file while the form edits it. What the form does not ask about is kept."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from threatmodel.core.errors import InputError
from threatmodel.core.files import replace_file
from threatmodel.core.locks import locked
from threatmodel.widgets.unsaved import Edit, Unsaved
from threatmodel.workspace.department_store import DepartmentStore, path_of
from threatmodel.workspace.departments.department_file import DepartmentFile, check_department
from threatmodel.workspace.departments.document import KeyPath, value_at
from threatmodel.workspace.departments.renaming import follow
from threatmodel.workspace.departments.saving import department_bytes, read_whole, revised
from threatmodel.workspace.departments.values import UNANSWERED
from threatmodel.workspace.departments.yaml_reader import parse_yaml
from threatmodel.workspace.departments.yaml_writer import plain, to_yaml
from threatmodel.workspace.load import load_workspace
from threatmodel.workspace.model import Workspace

# A new entry counts as the worse case until its questions are answered.
_NEW_ENTRY: dict[str, dict[str, Any]] = {
    "sources": {"sensitive": UNANSWERED, "unbound": True},
    "sinks": {"sends_out": UNANSWERED, "unbound": True},
    "tools": {},
    "agents": {"tools": UNANSWERED},
}
NAMED_BY = {"reads": "source", "writes": "sink"}
"""A tool's lists of entries, each with the key that has an entry's name."""
_OTHER_SIDE = {"sources": "sinks", "sinks": "sources"}


class Editing:
    """The file, and a list of edits on top of it. The list is on disk until it is saved.

    Raises InputError for a file that cannot be read whole, since saving would lose the rest.
    """

    def __init__(self, root: Path, path: Path) -> None:
        self.root, self.path, self._store = root, path, DepartmentStore(root)
        self._unsaved = Unsaved(root, path)
        self.edits = self._unsaved.read()
        self.recovered = bool(self.edits)
        self.dropped = 0
        """How many edits no longer fit, because someone else has changed the file."""
        self._read()
        if self.dropped:
            self._unsaved.write(self.edits)

    @property
    def name(self) -> str:
        return str(self.data.get("department") or self.path.stem)

    @property
    def is_stale(self) -> bool:
        return self._content() != self._on_disk

    def get(self, at: KeyPath) -> Any:
        return value_at(self.data, at)

    def set(self, at: KeyPath, value: Any) -> None:
        """None removes the key. An answer about one of a tool's writes notes that write's sink."""
        self._do(["set", list(at), value, self.get((*at[:4], "sink")) if at[4:] else None])

    def add(self, section: str, name: str) -> None:
        self._do(["add", section, name])

    def rename(self, section: str, old: str, new: str) -> None:
        self._do(["rename", section, old, new])

    def remove(self, section: str, name: str) -> None:
        self._do(["remove", section, name])

    def undo(self) -> None:
        self.edits = self.edits[:-1]
        self.catch_up()

    def discard(self) -> None:
        self._unsaved.write([])

    def catch_up(self) -> None:
        """Read the file again, and make the edits on what it holds now."""
        self._read()
        self._unsaved.write(self.edits)

    def problems(self) -> list[tuple[KeyPath, str]]:
        """Each problem with its keys. A problem that the edits cause in another file has none."""
        file, paths = _checked(self.data, self.path)
        problems = []
        for each in self._store.problems([file, *self._followers()]):
            if each.location and each.location.file == str(self.path):
                problems.append((paths.get(each.location.line, ()), each.message))
            else:
                problems.append(((), str(each)))
        return problems

    def workspace(self) -> Workspace:
        """As it would be once saved."""
        files = [_checked(self.data, self.path)[0], *self._followers()]
        return load_workspace(self.root, lenient=True, trying=files)

    def save(self) -> None:
        with locked(self.path):
            if self.is_stale:
                self.catch_up()
                raise InputError(
                    "Not saved yet: this department was changed by someone else meanwhile. The "
                    "form now has their changes, with yours on top. Look it over and save again."
                )
            if self.problems():
                raise InputError("Not saved: mend what is marked first.")
            written = _checked(self.data, self.path)[0].written
            contents = {
                self.path: revised(self.path, self._on_disk, written, self._renamed)
                if self._on_disk is not None
                else department_bytes(written, self.path)
            }
            for other in self._followers():
                path = path_of(other)
                contents[path] = revised(path, path.read_bytes(), other.written, {})
            for path, content in contents.items():
                replace_file(path, content)
            self.edits, self.recovered, self.dropped = [], False, 0
            self.catch_up()

    def _read(self) -> None:
        content = self._content()
        whole = None if content is None else read_whole(self.path, content)
        self._on_disk, self._saved_name = content, whole and whole.name
        self.data: dict[str, Any] = plain(whole.written) if whole else {}
        self._renamed: dict[tuple[str, str], str] = {}
        for tool in self.data.get("tools", {}).values():
            for kind, key in NAMED_BY.items():
                tool[kind] = [{key: e} if isinstance(e, str) else e for e in tool.get(kind, ())]
        edits, self.edits = self.edits, []
        for edit in edits:
            try:
                self._apply(edit)
            except (InputError, LookupError):
                self.dropped += 1

    def _do(self, edit: Edit) -> None:
        self._apply(edit)
        self._unsaved.write(self.edits)

    def _apply(self, edit: Edit) -> None:
        match edit:
            case ["set", at, value, sink]:
                if at[2:] and at[1] not in self.data[at[0]]:
                    raise KeyError(at[1])
                if sink is not None and self.get((*at[:4], "sink")) != sink:
                    raise KeyError(sink)
                is_list = len(at) == 3 and at[2] in NAMED_BY
                self._put(tuple(at), self._entries(tuple(at), value or []) if is_list else value)
            case ["add", section, name]:
                self._check_free(section, name)
                self._put((section, name), dict(_NEW_ENTRY[section]))
            case ["rename", section, old, new]:
                self._check_free(section, new)
                self._move(section, old, new)
            case ["remove", section, old]:
                self._move(section, old, None)
            case _:
                raise KeyError(edit)
        self.edits.append(edit)

    def _put(self, at: KeyPath, value: Any) -> None:
        """None removes the key, and also a `destination` that this leaves empty."""
        holder = self.get(at[:-1])
        if value is not None and holder is None:
            self._put(at[:-1], {at[-1]: value})
        elif value is not None:
            holder[at[-1]] = value
        elif holder is not None:
            holder.pop(at[-1], None)
            if not holder and at[-2:-1] == ("destination",) and len(at) > 3:
                self._put(at[:-1], None)

    def _entries(self, at: KeyPath, names: list[str]) -> list[dict[str, Any]]:
        """A source or sink that stays keeps its commands, destination and conditions."""
        before, key = self.get(at) or [], NAMED_BY[str(at[2])]
        return [
            entry
            for name in dict.fromkeys(names)
            for entry in [each for each in before if each[key] == name] or [{key: name}]
        ]

    def _move(self, section: str, old: str, new: str | None) -> None:
        """Rename an entry, or with None remove it. What names it follows."""
        if old not in self.data[section]:
            raise KeyError(old)
        shared = old in self.data.get(_OTHER_SIDE.get(section, ""), ())
        follow(self.data, section, (old, f"{self.name}.{old}"), new, shared)
        entries = ((new if name == old else name, e) for name, e in self.data[section].items())
        self.data[section] = {name: entry for name, entry in entries if name is not None}
        first = next((at for at, n in self._renamed.items() if (at[0], n) == (section, old)), None)
        if first and new is None:
            del self._renamed[first]
        elif new is not None and (first or (section, old) not in self._renamed):
            self._renamed[first or (section, old)] = new

    def _followers(self) -> Iterator[DepartmentFile]:
        """The other departments that name a renamed entry, as they must become."""
        for other in self._store.files() if self._renamed else ():
            if path_of(other) == self.path or other.problems:
                continue
            data, changed = plain(other.written), False
            # Through a name that nothing has, since two entries may have swapped theirs.
            steps = [(at, at[1], f"\0{n}") for n, at in enumerate(self._renamed)]
            steps += [(at, step, self._renamed[at]) for at, _, step in steps]
            for (section, first), old, new in steps:
                owner = "" if section == "agents" else f"{self._saved_name}."
                shared = old == first and old in self.data.get(_OTHER_SIDE.get(section, ""), ())
                changed |= follow(data, section, (owner + old,), owner + new, shared)
            if changed:
                yield _checked(data, path_of(other))[0]

    def _content(self) -> bytes | None:
        return self.path.read_bytes() if self.path.exists() else None

    def _check_free(self, section: str, name: str) -> None:
        if not name:
            raise InputError("Type a name first.")
        if name in self.data.get(section, {}):
            raise InputError(f"'{name}' is there already.")


def _checked(data: dict[str, Any], path: Path) -> tuple[DepartmentFile, dict[int | None, KeyPath]]:
    """The data as a checked file, and the keys that each of its line numbers stands for."""
    document = parse_yaml(to_yaml(data), str(path))
    lines = {keys: line for line, keys in enumerate(document.places, start=1)}
    file = check_department(replace(document, places=lines))
    return file, {line: keys for keys, line in lines.items()}
