"""A harness's own rules are checked by their language."""

from collections.abc import Iterator
from dataclasses import replace

from threatmodel.core.findings import Finding
from threatmodel.workspace.model import Workspace


def native_findings(workspace: Workspace) -> Iterator[Finding]:
    """Checked in each scope that adds a file, since one file can cancel another's rules."""
    owners = dict.fromkeys((layer, policy.language) for layer, policy in workspace.own_documents)
    for layer, name in owners:
        scope = workspace.scope_at(layer.key)
        policies = [policy for _, policy in scope.documents if policy.language == name]
        for language, ruleset in scope.native:
            if language.name == name:
                found = language.check(policies, ruleset)
                yield from (replace(each, scope=layer.scope_name) for each in found)
