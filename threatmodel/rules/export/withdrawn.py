"""The allow rules that a workspace has taken out, which a file that is merged into loses too."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath

from threatmodel.core.errors import InputError
from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.native import NativeLanguage
from threatmodel.policy.rules import Rule
from threatmodel.workspace import department_store
from threatmodel.workspace.candidates_documents import read_again
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Scope

REPLACED = f"{department_store.REPLACED}/rules"
"""Where `apply` keeps earlier files: apart from the departments, which the app can restore."""


def withdrawn(workspace: Workspace, scope: Scope, language: NativeLanguage) -> list[Rule]:
    """By a candidate, or by one that has been applied."""
    today = workspace.before_candidates.scope_at(scope.layers[-1].key).files_in(language.name)
    before = [*today, *(old for each in today for old in earlier_versions(workspace, each))]
    kept = {rule.name for each in scope.files_in(language.name) for rule in language.allows(each)}
    had = {rule.name: rule for each in before for rule in language.allows(each)}
    return [rule for name, rule in had.items() if name not in kept]


def earlier_versions(workspace: Workspace, policy: Policy) -> Iterator[Policy]:
    """They are kept by their files' names alone, so one may be of another layer."""
    for path in sorted((workspace.root / REPLACED).glob("*-*")) if workspace.root else ():
        if path.name.partition("-")[2] == PurePath(policy.name).name:
            with suppress(InputError):
                yield read_again(policy, path)
