"""Checks of whole documents: what reading them found, and whether their order matters."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from operator import ne

from threatmodel.core.errors import Location
from threatmodel.core.findings import Finding
from threatmodel.policy.call import Call
from threatmodel.policy.documents import Policy
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.policy.proofs.search import FailsClosed, find_call
from threatmodel.rules.diff.proofs import ways
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Layer


def document_findings(policy: Policy) -> Iterator[Finding]:
    """What reading the document found, with a call that fails closed where there is one."""
    faulty = {(rule.id, rule.location): rule for rule in policy.rules if rule.fault}
    is_engines = policy.language == ENGINE.name
    for finding in policy.warnings:
        call = Call("read") if finding.check == "broken-policy" and is_engines else None
        rule = faulty.get((finding.rule, finding.location))
        if finding.check == "malformed-rule" and rule and rule.fault:
            call = find_call(FailsClosed(RuleSet((rule,)), rule, rule.fault)).call
        yield replace(finding, witness=call.to_json()) if call else finding


def repeated_ids(workspace: Workspace) -> Iterator[Finding]:
    """Scopes that never meet may use the same id."""
    for layer in dict.fromkeys(layer for layer, _ in workspace.own_documents):
        taken = {rule.id for rule in ENGINE.built_in}
        for at, policy in workspace.scope_at(layer.key).documents:
            for rule in policy.rules if policy.language == ENGINE.name else ():
                if at is layer and rule.id and rule.id in taken:
                    message = f"An earlier rule also has the id {rule.id}, so logs confuse the two."
                    found = rule.finding("repeated-id", "low", message, "Rename one of them.")
                    yield replace(found, scope=layer.scope_name)
                taken.add(rule.id)


def document_order(workspace: Workspace) -> Iterator[Finding]:
    """Rules written in place are not a document of the engine's, so they are not compared."""
    documents: dict[Layer, list[Policy]] = defaultdict(list)
    for layer, policy in workspace.own_documents:
        if layer.is_document(policy):
            documents[layer].append(policy)
    for layer, policies in documents.items():
        for first, second in combinations(policies, 2):
            yield from _compared(layer, first, second)


def _compared(layer: Layer, first: Policy, second: Policy) -> Iterator[Finding]:
    pair = [first.without_faults, second.without_faults]
    given, swapped = ENGINE.combine(pair), ENGINE.combine(reversed(pair))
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
        layer.scope_name,
        (way.old and way.old.location) or Location(second.name),
        "Merge them into one document, as 'threatmodel export' does.",
        way.call.to_json() if way.call else None,
    )
