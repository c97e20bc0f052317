"""The rules to check, each with the rules around it."""

from collections.abc import Iterator
from dataclasses import dataclass

from threatmodel.core.findings import Finding
from threatmodel.core.terms import Severity
from threatmodel.policy.baseline import BASELINE
from threatmodel.policy.call import Call
from threatmodel.policy.documents import Policy
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.overlap import near
from threatmodel.policy.rules import Rule
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Layer, Scope


@dataclass(frozen=True, eq=False)
class Subject:
    """A well-formed rule in the scope that states it."""

    rule: Rule
    scope: Scope
    wider: tuple[Rule, ...]
    """The rules of wider scopes that could meet it, without the baseline."""
    ruleset: RuleSet
    """All the scope's rules that could meet it."""

    def finding(
        self,
        check: str,
        severity: Severity,
        message: str,
        remedy: str,
        witness: Call | None = None,
        about: str = "",
    ) -> Finding:
        """`about` tells apart several findings of one check on one rule."""
        rule, scope = self.rule, scope_name(self.scope.layers[-1])
        subject = (about,) if rule.id else (about, repr(rule.raw))
        shown = witness.to_json() if witness else None
        return Finding(
            check, severity, message, subject, rule.id, scope, rule.location, remedy, shown
        )

    def undecided(self, question: str) -> Finding:
        message = f"It could be neither shown nor ruled out that {self.rule.name} {question}."
        remedy = "Simplify the rule, or check it yourself."
        return self.finding("undecided", "medium", message, remedy, about=question)


def scope_name(layer: Layer) -> str | None:
    return None if layer.kind == "organization" else layer.name


def own_documents(workspace: Workspace) -> Iterator[tuple[Scope, Policy]]:
    """Each document with the scope that it counts in."""
    for key, layer in workspace.layers.items():
        if layer.policies or layer.in_place:
            scope = workspace.scope_at(key)
            yield from ((scope, policy) for at, policy in scope.documents if at is layer)


def subjects(workspace: Workspace) -> Iterator[Subject]:
    """Malformed rules and the mode are set aside, so that neither hides another mistake."""
    for scope, policy in own_documents(workspace):
        wider = [r for at, p in scope.documents if at is not scope.layers[-1] for r in sound(p)]
        every = [*BASELINE, *(rule for _, each in scope.documents for rule in sound(each))]
        for rule in sound(policy):
            ruleset = RuleSet(near(every, rule), "enforce", scope.ruleset.default_effect)
            yield Subject(rule, scope, near(wider, rule), ruleset)


def sound(policy: Policy) -> tuple[Rule, ...]:
    return tuple(rule for rule in policy.rules if not rule.fault)
