"""Makes a draft the workspace's own, by changing no more of its files than it must."""

import codecs
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from difflib import SequenceMatcher, unified_diff
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import as_if_saved, decoded, replace_file
from threatmodel.core.locks import locked
from threatmodel.policy.documents import LIST_SUFFIXES
from threatmodel.policy.languages.engine.editing import as_item, parse_rule
from threatmodel.policy.languages.engine.rewriting import (
    Rewrite,
    in_their_lines,
    rewritten,
    with_block,
)
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.rules.export.withdrawn import REPLACED
from threatmodel.widgets.bench.draft import Draft, Edited, place_of
from threatmodel.widgets.bench.history import History, Step
from threatmodel.widgets.bench.on_disk import meaning
from threatmodel.widgets.bench.state import Bench
from threatmodel.widgets.bench.yaml_keys import with_key
from threatmodel.workspace.candidates_documents import file_of, native_policies
from threatmodel.workspace.department_store import set_aside
from threatmodel.workspace.departments.department_file import check_department
from threatmodel.workspace.departments.document import value_at
from threatmodel.workspace.departments.saving import read_whole, save_department
from threatmodel.workspace.departments.yaml_reader import parse_yaml
from threatmodel.workspace.departments.yaml_writer import plain, to_yaml
from threatmodel.workspace.scopes import ScopeKey

_NOT_SETTINGS = ("rules", "remove_rules", "clear_rules", "description", "version")
_BY_HAND = "Save the candidate, and make that change by hand."


class Applying:
    """The files as they would be. Raises `InputError` unless they give just what is on show."""

    def __init__(self, bench: Bench) -> None:
        bench.follow_files()
        self._bench, self._trial, self._disk = bench, bench.trial, bench.disk
        self._shown = bench.workspace
        self._refuse_unready()
        self._was: dict[Path, bytes] = {}
        self._texts: dict[Path, str] = {}
        known = native_policies(bench.workspace.layers)
        for name, text in self._trial.documents.items():
            self._text(path := file_of(known[name], self._disk.available) or Path(name))
            self._texts[path] = text
        keys = self._new_keys()
        for key, entries in keys.items():
            for name, (value, block) in entries.items():
                self._set(key, name, value, block)
        self._contents = {path: self._content(path) for path in self._texts}
        with as_if_saved(self._contents):
            after = self._disk.loaded_again().workspace
        if meaning(after) != meaning(bench.workspace):
            raise InputError(
                "Not applied: the files would not give what is on show, as when a policy that "
                f"you changed for one scope is linked by another too. {_BY_HAND}"
            )

    def differences(self) -> dict[Path, str]:
        """For each file, its changed lines. A workbook is shown as YAML."""
        found = {}
        for path, text in self._texts.items():
            lines = unified_diff(self._read(path).splitlines(), text.splitlines(), lineterm="", n=2)
            found[path] = "\n".join(list(lines)[2:])
        return {path: lines for path, lines in found.items() if lines}

    def write(self) -> None:
        bench, changed = self._bench, list(self.differences())
        with ExitStack() as locks:
            for path in sorted(changed):
                locks.enter_context(locked(path))
            same = all(path.is_file() and path.read_bytes() == self._was[path] for path in changed)
            if bench.follow_files() or not same or bench.trial.text != self._trial.text:
                raise InputError("Not applied: the files or the draft have changed. Look again.")
            for path in changed:
                set_aside(bench.home, path, REPLACED)
            if changed and not self._disk.workspace.root:  # A person's file may hold credentials.
                replace_file(bench.home / REPLACED / ".gitignore", b"*\n")
            for path in changed:
                replace_file(path, self._contents[path])
        # What is not applied yet stays in the draft.
        draft, waiting = bench.draft, bench.trial.waiting
        left = Draft(
            settings={place: each for place, each in draft.settings.items() if place in waiting},
            marks={place: each for place, each in draft.marks.items() if place in waiting},
            edited={place: each for place, each in draft.edited.items() if place in waiting},
            typed=draft.typed,
        )
        bench.history = History([Step("start", left)])
        bench.follow_files()
        names = ", ".join(path.name for path in changed)
        bench.resume(bench.history, f"Applied to {names}. The earlier files are in {REPLACED}/.")

    def _refuse_unready(self) -> None:
        if problem := self._bench.problem or self._bench.unreadable:
            raise InputError(f"Not applied: {problem}")
        if not self._trial.text:
            raise InputError("Nothing is changed, so there is nothing to apply.")
        if self._trial.clashes:
            raise InputError("Not applied: first choose between your change and the one on disk.")
        for policy in self._bench.workspace.policies:
            faults = (f"{r.name} is malformed: {r.fault.reason}." for r in policy.rules if r.fault)
            for fault in (*map(str, policy.problems), *faults):
                raise InputError(f"Not applied: {fault}")

    def _new_keys(self) -> dict[ScopeKey, dict[str, tuple[Any, str]]]:
        """Rewrites rules where they stand, while line numbers hold, and returns what is left."""
        keys: dict[ScopeKey, dict[str, tuple[Any, str]]] = {}
        by_file: dict[Path, list[Rewrite]] = {}
        for key, change in self._trial.changes.items():
            keys[key] = {name: (v, "") for name, v in change.items() if name not in _NOT_SETTINGS}
            if edited := self._trial.draft.edited.get(place_of(key)):
                in_place = self._rewrite_policies(key, edited)
                if (texts := self._unplaced(key, in_place, edited, by_file)) is not None:
                    rules = [dict(parse_rule(text)) for text in texts]
                    keys[key]["rules"] = rules, "".join(map(as_item, texts))
        for path, rewrites in by_file.items():
            self._texts[path] = in_their_lines(self._text(path), rewrites) or self._text(path)
        return keys

    def _rewrite_policies(self, key: ScopeKey, edited: Edited) -> list[Rewrite] | None:
        """Returns the rewrites of the rules that are written in place. None if nothing is left."""
        scope, new = self._trial.with_settings.scope_at(key), iter(_replacements(edited))
        layer, in_place = scope.layers[-1], list[Rewrite]()
        own = [p for at, p in scope.documents if at is layer and p.language == ENGINE.name]
        for policy in own:
            rewrites: list[Rewrite] = [(rule, next(new)) for rule in policy.rules]
            path = file_of(policy, self._disk.available)
            if not path or not any(policy is each for each in layer.policies):
                in_place += rewrites
            elif edited.was:
                self._text(path)
                self._texts[path] = rewritten(self._read(path), path.suffix, rewrites)
            elif policy is own[-1] and path.suffix.lower() not in LIST_SUFFIXES:
                self._texts[path] = with_block(self._text(path), edited.now)
                return None
        return in_place if in_place or not edited.was else None

    def _unplaced(
        self,
        key: ScopeKey,
        rewrites: list[Rewrite] | None,
        edited: Edited,
        by_file: dict[Path, list[Rewrite]],
    ) -> Sequence[str] | None:
        """The whole new `rules` of the scope's own file, if they cannot be changed line by line."""
        if not rewrites:
            return None if rewrites is None else edited.now
        path = self._file(key)
        if _is_workbook(path) or in_their_lines(self._text(path), rewrites) is None:
            return [text for _, texts in rewrites for text in texts]
        by_file.setdefault(path, []).extend(rewrites)
        return None

    def _set(self, key: ScopeKey, name: str, value: Any, block: str) -> None:
        path, at = self._file(key), ("agents", key[1]) if key[0] == "agent" else ()
        holder = value_at(parse_yaml(text := self._text(path), str(path)).data, at)
        if at and holder is None:
            raise InputError(f"Not applied: {path.name} has no entry for {key[1]}. {_BY_HAND}")
        if name in ("control", "thresholds"):
            value = {**((holder or {}).get(name) or {}), **value}
        if name == "sandbox" and isinstance(value, Mapping) and (since := self._since(key)):
            value = {**value, "since": since.isoformat().replace("+00:00", "Z")}
        self._texts[path] = with_key(text, at, name, value, block)

    def _since(self, key: ScopeKey) -> datetime | None:
        """A new sandbox starts now, so that earlier attacks are not held against it."""
        old, new = (each.scope_at(key).sandbox for each in (self._disk.workspace, self._shown))
        if new is None or new.since:
            return None
        return old.since if old and old == new else datetime.now(UTC).replace(microsecond=0)

    def _file(self, key: ScopeKey) -> Path:
        if not (place := self._disk.workspace.layers[key].location):
            raise InputError(
                "Not applied: without a workspace, no file can hold a mode, a mark, or the first "
                f"of the engine's rules. {_BY_HAND}"
            )
        return Path(place.file)

    def _text(self, path: Path) -> str:
        if path not in self._texts:
            try:
                self._was[path] = path.read_bytes()
            except OSError as error:
                raise InputError(
                    f"cannot be read: {error.strerror}.", Location(str(path))
                ) from None
            self._texts[path] = self._read(path)
        return self._texts[path]

    def _read(self, path: Path) -> str:
        if _is_workbook(path):
            return to_yaml(plain(read_whole(path, self._was[path]).written), block_levels=3)
        return decoded(self._was[path], str(path)).replace("\r\n", "\n")

    def _content(self, path: Path) -> bytes:
        """In the file's own format, encoding and line ends."""
        was, text = self._was[path], self._texts[path]
        if _is_workbook(path):
            with TemporaryDirectory() as folder:
                (copy := Path(folder, path.name)).write_bytes(was)
                department = check_department(parse_yaml(text, str(path))).written
                save_department(department, copy, overwrite=True)
                return copy.read_bytes()
        text = text.replace("\n", "\r\n") if "\r\n" in decoded(was, str(path)) else text
        marks = {
            codecs.BOM_UTF8: "utf-8",
            codecs.BOM_UTF16_LE: "utf-16-le",
            codecs.BOM_UTF16_BE: "utf-16-be",
        }
        mark = next((each for each in marks if was.startswith(each)), b"")
        return mark + text.encode(marks.get(mark, "utf-8"), errors="replace")


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def _replacements(edited: Edited) -> Iterator[list[str]]:
    """For each rule on disk, the texts that take its place. A new rule follows its neighbour."""
    new: list[list[str]] = [[] for _ in edited.was]
    for _, start, stop, first, last in SequenceMatcher(
        None, edited.was, edited.now, False
    ).get_opcodes():
        for at, text in enumerate(edited.now[first:last] if new else ()):
            new[max(min(start + at, stop - 1), 0)].append(text)
    return iter(new)
