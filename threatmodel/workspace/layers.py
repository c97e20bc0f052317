"""Turns the scope keys of a file into a layer, reading the policies that they name."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from threatmodel.core.errors import InputError, Location, Problem, did_you_mean
from threatmodel.inventory.document import Document, KeyPath
from threatmodel.inventory.schema import ScopeKeys
from threatmodel.inventory.values import quoted
from threatmodel.policy.documents import Policy, read_policy, rules_from_node
from threatmodel.workspace.scopes import Layer

_SETTINGS = ("mode", "default_effect", "taint_sources")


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


class LayerReader:
    """Reads each policy file once, and collects every problem."""

    def __init__(self, available: dict[str, Path]) -> None:
        self.available = available
        self.problems: list[Problem] = []
        self._read: dict[str, Policy] = {}

    @property
    def files(self) -> list[Path]:
        return [self.available[name] for name in self._read]

    def apply(self, layer: Layer, keys: ScopeKeys, document: Document, at: KeyPath = ()) -> Layer:
        """`layer` with the settings and files that `keys` states, and with its rules added."""
        stated: dict[str, Any] = {
            key: value for key in _SETTINGS if (value := getattr(keys, key)) is not None
        }
        places = dict(layer.places) | {key: document.locate(*at, key) for key in stated}
        if "policies" in keys.model_fields_set:
            stated["policies"] = tuple(self._policies(keys.policies, document, (*at, "policies")))
        if keys.rules is not None:
            try:
                stated["in_place"] = (
                    *layer.in_place,
                    rules_from_node(keys.rules.node, document.file),
                )
            except InputError as error:
                self.problems += error.problems
        return replace(layer, places=tuple(places.items()), **stated)

    def _policies(self, names: Sequence[str], document: Document, at: KeyPath) -> Iterator[Policy]:
        for index, written in enumerate(names):
            try:
                yield self._policy(policy_name(written), document.locate(*at, index))
            except InputError as error:
                self.problems += error.problems

    def _policy(self, name: str, place: Location) -> Policy:
        if name not in self.available:
            hint = did_you_mean(name[:100], self.available)
            raise InputError(
                f"policies: There is no file {quoted(name)} in policies/.{hint}", place
            )
        if name not in self._read:
            self._read[name] = replace(read_policy(self.available[name]), name=name)
        return self._read[name]
