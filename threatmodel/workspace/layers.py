"""Turns the scope keys of a file into a layer, reading the policies that they name."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from threatmodel.core.errors import InputError, Location, Problem, did_you_mean
from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.lookup import ENGINE, PolicyFile
from threatmodel.workspace.coverage import Citation, cite
from threatmodel.workspace.departments import schema
from threatmodel.workspace.departments.document import Document, KeyPath
from threatmodel.workspace.departments.references import References
from threatmodel.workspace.departments.values import WrittenRules, quoted
from threatmodel.workspace.scopes import Layer
from threatmodel.workspace.settings import Sandbox

_SETTINGS = (
    *("mode", "default_effect", "permission_mode", "taint_sources"),
    *("own_hosts", "case_sensitive_paths", "review_due"),
)
_MERGED = ("control", "thresholds")


def policy_name(written: str) -> str:
    """One spelling for each file in policies/."""
    return Path(os.path.normpath(written.replace("\\", "/"))).as_posix().removeprefix("policies/")


def policy_files(folder: Path) -> dict[str, Path]:
    """The files in a policies folder, by the names that scopes link them with."""
    return {
        name: path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "/." not in "/" + (name := path.relative_to(folder).as_posix())
    }


def _in_place(written: WrittenRules, document: Document, at: KeyPath) -> Policy:
    policy = ENGINE.read_in_place(written.node, document.file)
    if document.locate(*at, "rules").cell is None:
        return policy
    rules = (
        replace(rule, location=document.locate(*at, "rules", index))
        for index, rule in enumerate(policy.rules)
    )
    return replace(policy, rules=tuple(rules))


class LayerReader:
    """Reads each policy and receipt once, and collects every problem."""

    def __init__(self, root: Path, available: dict[str, Path], references: References) -> None:
        self.root = root
        self.available = available
        self.references = references
        self.problems = references.problems
        self._read: dict[PolicyFile, Policy] = {}
        self._cited: dict[Path, Citation] = {}

    @property
    def files(self) -> list[Path]:
        return [*(file.path for file in self._read), *self._cited]

    def take_problems(self) -> list[Problem]:
        """The problems found since this was last called."""
        problems = self.problems.copy()
        self.problems.clear()
        return problems

    def apply(
        self, layer: Layer, keys: schema.ScopeKeys, document: Document, at: KeyPath = ()
    ) -> Layer:
        """`layer` with the settings and files that `keys` states, and with its rules added."""
        stated: dict[str, Any] = {
            key: value for key in _SETTINGS if (value := getattr(keys, key)) is not None
        }
        for key in _MERGED:
            if group := getattr(keys, key):
                answers = {name: value for name, value in group if value is not None}
                stated[key] = tuple((dict(getattr(layer, key)) | answers).items())
        if keys.sandbox:
            stated["sandbox"] = self._sandbox(keys.sandbox, layer, document, (*at, "sandbox"))
        if keys.receipt:
            stated["receipt"] = self._receipt(keys.receipt, document, (*at, "receipt"))
        places = dict(layer.places) | {key: document.locate(*at, key) for key in stated}
        if "policies" in keys.model_fields_set:
            stated["policies"] = tuple(self._policies(keys.policies, document, (*at, "policies")))
        if keys.rules is not None:
            try:
                stated["in_place"] = (*layer.in_place, _in_place(keys.rules, document, at))
            except InputError as error:
                self.problems += error.problems
        return replace(layer, places=tuple(places.items()), **stated) if stated else layer

    def _receipt(self, written: str, document: Document, at: KeyPath) -> Citation | None:
        path = self.root / written.replace("\\", "/")
        try:
            if path not in self._cited:
                self._cited[path] = cite(path)
        except InputError as error:
            self.problems += [document.problem(str(each), *at) for each in error.problems]
        return self._cited.get(path)

    def _sandbox(
        self, written: schema.Sandbox, layer: Layer, document: Document, at: KeyPath
    ) -> Sandbox:
        department = layer.department or ""
        find = self.references.find
        hides: set[str] = set()
        for index, name in enumerate(written.hides):
            found = {
                *filter(None, (find("source", name, department), find("sink", name, department)))
            }
            if not found:
                place = (*at, "hides", index)
                self.references.report(("source", "sink"), name, department, document, place)
            hides |= found
        read_only = self.references.resolve(
            "sink", written.read_only, department, document, (*at, "read_only")
        )
        since = datetime.fromisoformat(written.since) if written.since else None
        return Sandbox(written.egress, frozenset(read_only), frozenset(hides), since)

    def _policies(self, names: Sequence[str], document: Document, at: KeyPath) -> Iterator[Policy]:
        for index, written in enumerate(names):
            try:
                yield self._policy(PolicyFile.written(written), document.locate(*at, index))
            except InputError as error:
                self.problems += error.problems

    def _policy(self, file: PolicyFile, place: Location) -> Policy:
        name = policy_name(str(file.path))
        if name not in self.available:
            hint = did_you_mean(name[:100], self.available)
            raise InputError(
                f"policies: There is no file {quoted(name)} in policies/.{hint}", place
            )
        file = replace(file, path=self.available[name])
        if file not in self._read:
            # The engine takes a policy of prose alone, so a workspace that links one must open.
            self._read[file] = replace(file.read(lenient=True), name=name)
        return self._read[file]
