"""Each scope's document and settings, ready to be entered into the engine."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.files import refuse_existing, save
from threatmodel.core.findings import Finding
from threatmodel.core.inputs import refuse_inputs
from threatmodel.core.words import listed
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.render.result import Result
from threatmodel.rules.export.file_names import Leftover, file_name, leftovers
from threatmodel.rules.export.steps import STEPS
from threatmodel.rules.export.to_engine import in_engine_rules
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Scope, ScopeKey
from threatmodel.workspace.settings import control_of

if TYPE_CHECKING:
    import pandas as pd

SETTINGS_FILE = "settings.json"
TAINT_VARIABLE = "FABAGENT_TAINT_SOURCES"
FAIL_CLOSED_VARIABLE = "FABAGENT_FAIL_CLOSED"
# An empty variable is taken for one that is not set, which would bring the defaults back.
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

    @property
    def kind(self) -> str:
        """The engine calls the organization `company`."""
        return "company" if self.scope.kind == "organization" else self.scope.kind

    @property
    def parent(self) -> str | None:
        """The department that it lies directly in."""
        return self.scope.layers[-2].name if len(self.scope.layers) > 2 else None

    @property
    def to_set(self) -> dict[str, str | None]:
        """The company always gets values. Without them the server-wide settings would apply."""
        own = self.scope if self.kind == "company" else self.scope.layers[-1]
        return {"document": self.document, "mode": own.mode, "default_effect": own.default_effect}

    @property
    def variables(self) -> dict[str, str | None]:
        """The plugin's environment. None is a variable to leave unset."""
        # Taken from the settings alone: `scope.control` fails open if a canary once saw it do so.
        stated = control_of((layer.control for layer in self.scope.layers), self.scope.origin)
        closed = "1" if stated.fails == "closed" else None
        return {TAINT_VARIABLE: self.taint_variable, FAIL_CLOSED_VARIABLE: closed}

    def to_json(self) -> dict[str, Any]:
        scope = self.scope
        return {
            "kind": self.kind,
            "name": scope.name,
            "parent": self.parent,
            "set": self.to_set,
            "documents": list(self.documents),
            "mode": scope.mode,
            "default_effect": scope.default_effect,
            **self.variables,
        }


@dataclass(frozen=True, eq=False, repr=False)
class Export(Result):
    scopes: tuple[ScopeExport, ...]
    documents: Mapping[str, str]
    """The text of each Markdown file, by its name."""
    warnings: tuple[Finding, ...] = ()
    inputs: tuple[Path, ...] = ()
    """The files that it was made from."""
    withdrawn: tuple[Leftover, ...] = ()
    folder: Path | None = None
    """Where it is being saved. Its view then leaves out the documents' text."""

    def replacing(self, folder: str | PathLike[str]) -> Self:
        """Fills in `withdrawn`: the documents of earlier exports there that this one lacks."""
        withdrawn = tuple(leftovers(Path(folder), self.documents, self.inputs))
        return replace(self, withdrawn=withdrawn, folder=Path(folder))

    def settings(self) -> dict[str, Any]:
        return {
            "scopes": [each.to_json() for each in self.scopes],
            "withdrawn": [each.path.name for each in self.withdrawn],
            "steps": [step.to_json() for step in STEPS],
        }

    def to_json(self) -> dict[str, Any]:
        return {**self.settings(), "documents": dict(self.documents)}

    @cached_property
    def table(self) -> "pd.DataFrame":
        """What to set in each scope."""
        import pandas as pd

        return pd.DataFrame(
            {"kind": each.kind, "name": each.scope.name, "parent": each.parent, **each.to_set}
            for each in self.scopes
        )

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write the documents and the settings, and delete the documents that are withdrawn.

        Without `overwrite`, nothing is done if a file would be replaced or deleted.
        """
        here = self.replacing(folder)
        stale = [each.path for each in here.withdrawn if not each.kept_because]
        texts = {**self.documents, SETTINGS_FILE: json.dumps(here.settings(), indent=2) + "\n"}
        files = {Path(folder, name): text for name, text in texts.items()}
        refuse_inputs(*files, *stale)
        if not overwrite:
            refuse_existing(*files, *stale)
        for path, text in files.items():
            save(path, text, overwrite=overwrite)
        for path in stale:
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                message = f"is withdrawn, but cannot be deleted: {error.strerror}."
                raise InputError(message, Location(str(path))) from None
        return list(files)


def export(workspace: Workspace) -> Export:
    """One document a scope, because the engine gives several of one scope no order."""
    refuse_broken(workspace)
    workspace, lost = in_engine_rules(workspace)
    documents: dict[str, str] = {}
    names: dict[ScopeKey, str] = {}
    for key, layer in workspace.layers.items():
        if rules := workspace.scope_at(key).own_rules:
            names[key] = file_name(layer.label, documents)
            documents[names[key]] = ENGINE.write(layer.label, rules)
    scopes = tuple(
        ScopeExport(
            scope,
            names.get(scope.layers[-1].key),
            tuple(names[layer.key] for layer in scope.layers if layer.key in names),
        )
        for scope in map(workspace.scope_at, workspace.layers)
        if scope.kind != "agent" or not workspace.inventory.agents[scope.name].unbound
    )
    return Export(
        scopes, documents, (*workspace.warnings, *left_out(workspace), *lost), workspace.files
    )


def left_out(workspace: Workspace) -> Iterator[Finding]:
    def setup(of: Workspace, agent: str) -> object:
        scope = of.scope(agent)
        # Whether the plugin fails open is exported, so a change to it is not left out.
        control = replace(scope.control, fails="open", stated=scope.control.stated - {"fails"})
        return of.inventory.agents[agent], control, scope.sandbox

    today, agents = workspace.before_candidates, workspace.inventory.agents
    if changed := [name for name in agents if setup(workspace, name) != setup(today, name)]:
        yield Finding(
            "not-exported",
            "high",
            f"The candidate changes the tools or the setup of {listed(changed)}, "
            "which rules cannot express.",
            tuple(changed),
            remedy="Make that change where the agent is configured.",
        )


def refuse_broken(workspace: Workspace) -> None:
    """Raises `InputError` with every broken document and malformed rule."""
    if problems := list(_refusals(workspace)):
        raise InputError(problems)


def _refusals(workspace: Workspace) -> Iterator[Problem]:
    for policy in workspace.policies:
        for problem in policy.problems:
            refused = " The engine would refuse it." * (policy.language == ENGINE.name)
            yield Problem(problem.message + refused, problem.location)
        for rule in policy.rules:
            if rule.fault:
                message = f"{rule.name} is malformed: {rule.fault.reason}."
                yield Problem(f"{message} The engine would refuse it.", rule.location)
