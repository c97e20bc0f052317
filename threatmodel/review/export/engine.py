"""Each scope's document and settings, ready to be entered into the engine."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from threatmodel.core.files import refuse_existing, save
from threatmodel.core.findings import Finding
from threatmodel.core.words import listed
from threatmodel.review.export.markdown import as_markdown
from threatmodel.review.refusals import refuse_broken
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Scope, ScopeKey

SETTINGS_FILE = "settings.json"
TAINT_VARIABLE = "FABAGENT_TAINT_SOURCES"
# An empty variable may be taken for one that is not set, which would bring the defaults back.
NO_TAINT_SOURCE = "no-tool"


@dataclass(frozen=True)
class ScopeExport:
    scope: Scope
    document: str | None
    """The file with its own rules. None if it has none."""
    documents: tuple[str, ...]
    """The files that apply to it, in the engine's order."""

    @property
    def taint_variable(self) -> str:
        return ",".join(sorted(self.scope.taint_sources)) or NO_TAINT_SOURCE

    def to_json(self) -> dict[str, Any]:
        scope, layer = self.scope, self.scope.layers[-1]
        return {
            "kind": scope.kind,
            "name": scope.name,
            "set": {
                "document": self.document,
                "mode": layer.mode,
                "default_effect": layer.default_effect,
            },
            "documents": list(self.documents),
            "mode": scope.mode,
            "default_effect": scope.ruleset.default_effect,
            TAINT_VARIABLE: self.taint_variable,
        }


@dataclass(frozen=True, eq=False, repr=False)
class Export:
    scopes: tuple[ScopeExport, ...]
    documents: Mapping[str, str]
    """The text of each Markdown file, by its name."""
    warnings: tuple[Finding, ...] = ()

    def settings(self) -> dict[str, Any]:
        return {"scopes": [each.to_json() for each in self.scopes]}

    def to_json(self) -> dict[str, Any]:
        return {**self.settings(), "documents": dict(self.documents)}

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write the documents and the settings. If a file is in the way, none is written."""
        texts = {**self.documents, SETTINGS_FILE: json.dumps(self.settings(), indent=2) + "\n"}
        files = {Path(folder, name): text for name, text in texts.items()}
        if not overwrite:
            refuse_existing(*files)
        for path, text in files.items():
            save(path, text, overwrite=overwrite)
        return list(files)


def export(workspace: Workspace) -> Export:
    """One document a scope, because the engine gives several of one scope no order."""
    refuse_broken(workspace)
    documents: dict[str, str] = {}
    names: dict[ScopeKey, str] = {}
    for key, layer in workspace.layers.items():
        own = (policy for at, policy in workspace.scope_at(key).documents if at is layer)
        if rules := [rule for policy in own for rule in policy.rules]:
            names[key] = _file_name(key, documents)
            documents[names[key]] = as_markdown(layer.label, rules)
    scopes = tuple(
        ScopeExport(
            scope,
            names.get(scope.layers[-1].key),
            tuple(names[layer.key] for layer in scope.layers if layer.key in names),
        )
        for scope in map(workspace.scope_at, workspace.layers)
        if scope.kind != "agent" or not workspace.inventory.agents[scope.name].unbound
    )
    return Export(scopes, documents, (*workspace.warnings, *_left_out(workspace)))


def _file_name(key: ScopeKey, taken: Mapping[str, str]) -> str:
    """Valid and distinct on every file system, whatever the scope is called."""
    stem = re.sub(r"[^\w-]+", "-", "-".join(filter(None, key)).lower())[:60]
    name, number = f"{stem}.md", 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}.md"
    return name


def _left_out(workspace: Workspace) -> Iterator[Finding]:
    def setup(of: Workspace, agent: str) -> object:
        scope = of.scope(agent)
        return of.inventory.agents[agent], scope.control, scope.sandbox

    today, agents = workspace.before_candidates, workspace.inventory.agents
    if changed := [name for name in agents if setup(workspace, name) != setup(today, name)]:
        yield Finding(
            "not-exported",
            "high",
            f"The candidate changes the tools or the setup of {listed(changed)}, "
            "which the engine's policies cannot express.",
            tuple(changed),
            remedy="Make that change where the agent is configured.",
        )
