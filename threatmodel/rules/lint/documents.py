"""Documents of one scope, which the engine loads in no particular order."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from operator import ne

from threatmodel.core.errors import Location
from threatmodel.core.findings import Finding
from threatmodel.policy.baseline import BASELINE
from threatmodel.policy.documents import Policy
from threatmodel.policy.evaluate import RuleSet
from threatmodel.rules.diff.proofs import ways
from threatmodel.rules.lint.subjects import own_documents, scope_name, sound
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Layer


def document_order(workspace: Workspace) -> Iterator[Finding]:
    """Rules written in place are not a document of the engine's, so they are not compared."""
    documents: dict[Layer, list[Policy]] = defaultdict(list)
    for scope, policy in own_documents(workspace):
        layer = scope.layers[-1]
        if layer.is_document(policy):
            documents[layer].append(policy)
    for layer, policies in documents.items():
        for first, second in combinations(policies, 2):
            yield from _compared(layer, first, second)


def _compared(layer: Layer, first: Policy, second: Policy) -> Iterator[Finding]:
    given, swapped = (
        RuleSet((*BASELINE, *sound(a), *sound(b))) for a, b in ((first, second), (second, first))
    )
    way = None
    for way in ways(given, swapped, ne):
        if way.call:
            break
    if way is None:
        return
    both = f"{first.name} and {second.name}"
    if way.call and way.old and way.new:
        check = "document-order"
        message = (
            f"The engine loads {both} in no fixed order, and that order decides between "
            f"{way.old.name} ({way.old.effect}) and {way.new.name} ({way.new.effect})."
        )
    else:
        check = "undecided"
        message = f"It could be neither shown nor ruled out that the order of {both} matters."
    yield Finding(
        check,
        "high" if way.call else "medium",
        message,
        (first.name, second.name),
        way.old.id if way.old else None,
        scope_name(layer),
        (way.old and way.old.location) or Location(second.name),
        "Merge them into one document, as 'threatmodel export' does.",
        way.call.to_json() if way.call else None,
    )
