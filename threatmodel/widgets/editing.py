"""A department's file while the form edits it. What the form does not ask about is kept."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from threatmodel.core.errors import InputError, Location
from threatmodel.core.locks import locked
from threatmodel.workspace.departments.department_file import DepartmentFile, check_department
from threatmodel.workspace.departments.document import KeyPath, value_at
from threatmodel.workspace.departments.saving import read_whole, save_department
from threatmodel.workspace.departments.values import UNANSWERED
from threatmodel.workspace.departments.yaml_reader import parse_yaml
from threatmodel.workspace.departments.yaml_writer import plain, to_yaml
from threatmodel.workspace.load import load_workspace

# A new entry counts as the worse case until its questions are answered.
_NEW_ENTRY: dict[str, dict[str, Any]] = {
    "sources": {"sensitive": UNANSWERED, "unbound": True},
    "sinks": {"sends_out": UNANSWERED, "unbound": True},
    "tools": {},
    "agents": {"tools": UNANSWERED},
}


class Editing:
    """Raises InputError for a file that cannot be read whole, since saving would lose the rest."""

    def __init__(self, root: Path, path: Path) -> None:
        self.root, self.path = root, path
        self._read()

    def _read(self) -> None:
        self._on_disk = self._content()
        self.data: dict[str, Any] = {"department": self.path.stem}
        self.unsaved = self._on_disk is None
        self._renamed: dict[tuple[str, str], str] = {}
        if self._on_disk is not None:
            self.data = plain(read_whole(self.path, self._on_disk).written)
        for tool in self.data.get("tools", {}).values():
            tool["writes"] = [
                {"sink": each} if isinstance(each, str) else each for each in tool.get("writes", ())
            ]

    def get(self, at: KeyPath) -> Any:
        return value_at(self.data, at)

    def set(self, at: KeyPath, value: Any) -> None:
        """None removes the key, and also a `destination` that this leaves empty."""
        holder = self.get(at[:-1])
        if value is not None and holder is None:
            self.set(at[:-1], {at[-1]: value})
        elif value is not None:
            holder[at[-1]] = value
        elif holder is not None:
            holder.pop(at[-1], None)
            if not holder and at[-2:-1] == ("destination",) and len(at) > 3:
                self.set(at[:-1], None)
        self.unsaved = True

    def set_writes(self, tool: str, sinks: list[str]) -> None:
        """A sink that stays keeps its destination and conditions."""
        before = self.get(("tools", tool, "writes")) or []
        writes = [
            write
            for sink in dict.fromkeys(sinks)
            for write in [each for each in before if each["sink"] == sink] or [{"sink": sink}]
        ]
        self.set(("tools", tool, "writes"), writes)

    def add(self, section: str, name: str) -> None:
        self._check_free(section, name)
        self.set((section, name), dict(_NEW_ENTRY[section]))

    def rename(self, section: str, old: str, new: str) -> None:
        self._check_free(section, new)
        # An entry that had taken the new name has since been removed.
        self._renamed = {at: n for at, n in self._renamed.items() if (at[0], n) != (section, new)}
        entries = self.data[section].items()
        self.set((section,), {new if name == old else name: entry for name, entry in entries})
        earlier = [at for at, name in self._renamed.items() if (at[0], name) == (section, old)]
        if earlier or (section, old) not in self._renamed:
            self._renamed[earlier[0] if earlier else (section, old)] = new

    def problems(self) -> list[tuple[KeyPath, str]]:
        """Each problem with its keys. A problem that the edits cause in another file has none."""
        file, paths = self._file()
        broken = load_workspace(self.root, lenient=True, trying=[file]).broken
        problems = [
            (paths.get(problem.location.line if problem.location else None, ()), problem.message)
            for each in broken
            if each.file == self.path
            for problem in each.problems
        ]
        if others := [each for each in broken if each.file != self.path]:
            already = {each.file for each in load_workspace(self.root, lenient=True).broken}
            problems += [
                ((), f"This would break {problem}")
                for each in others
                if each.file not in already
                for problem in each.problems
            ]
        return problems

    def save(self) -> None:
        if self.problems():
            raise InputError("Not saved: mend what is marked first.")
        with locked(self.path):
            if self._content() != self._on_disk:
                raise InputError(
                    "was changed by someone else since the form opened it, so it was not saved. "
                    "Note your changes, press Discard to load theirs, and make yours again.",
                    Location(str(self.path)),
                )
            written = self._file()[0].written
            save_department(written, self.path, overwrite=True, renamed=self._renamed)
            # Saving may have marked entries as unbound.
            self._read()

    def _file(self) -> tuple[DepartmentFile, dict[int | None, KeyPath]]:
        """The edits as a checked file, and the keys that each of its line numbers stands for."""
        document = parse_yaml(to_yaml(self.data), str(self.path))
        lines = {path: line for line, path in enumerate(document.places, start=1)}
        file = check_department(replace(document, places=lines))
        return file, {line: path for path, line in lines.items()}

    def _content(self) -> bytes | None:
        return self.path.read_bytes() if self.path.exists() else None

    def _check_free(self, section: str, name: str) -> None:
        if not name:
            raise InputError("Type a name first.")
        if name in self.data.get(section, {}):
            raise InputError(f"'{name}' is there already.")
