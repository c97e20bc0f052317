"""Small mistakes in each rule. Tests that pass with one in place would not have caught it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from operator import ne
from typing import Any, Literal

from threatmodel.core.progress import progress
from threatmodel.core.terms import Effect
from threatmodel.policy.call import NOWHERE, Call
from threatmodel.policy.documents import Policy
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.languages.lookup import LANGUAGES
from threatmodel.policy.languages.whose_rules import native_of
from threatmodel.policy.rules import Rule
from threatmodel.policy.wording import place_of
from threatmodel.rules.diff.proofs import recoveries, ways
from threatmodel.rules.expectations.check import Checker
from threatmodel.rules.expectations.files import Expectation, ExpectedGate
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Scope

Fate = Literal["noticed", "unnoticed", "equivalent"]
Rules = tuple[Rule, ...]


@dataclass(frozen=True)
class MissingTest:
    """A test that passes today, and would fail on the mutant."""

    agent: str | None
    call: Call
    expect: Effect
    has_taint: bool = True
    sandboxed: bool | None = None

    def to_json(self) -> dict[str, Any]:
        agent = {"agent": self.agent} if self.agent else {}
        call = self.call.to_json()
        if not self.has_taint:
            del call["provenance"]
        box = {} if self.sandboxed is None else {"sandboxed": self.sandboxed}
        return {**agent, **call, "expect": self.expect, **box}


@dataclass(frozen=True)
class Mutant:
    rule: Rule
    change: str
    fate: Fate
    """`equivalent` is proved to change no effect, so no test could notice it."""
    missing: MissingTest | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "rule": self.rule.id,
            "location": place_of(self.rule),
            "change": self.change,
            "fate": self.fate,
            "missing_test": self.missing and self.missing.to_json(),
        }


def try_mutants(workspace: Workspace, expectations: Sequence[Expectation]) -> tuple[Mutant, ...]:
    """The expectations must pass on the workspace as it is."""
    # Decisions are the cheaper to check, and one failure is enough.
    ordered = sorted(expectations, key=lambda each: isinstance(each, ExpectedGate))
    testable = _testable_scopes(workspace)
    mutants = []
    with progress(
        "Mutating rules", sum(len(each.written) for each in workspace.policies)
    ) as advance:
        for policy in workspace.policies:
            scopes = [each for each in testable if any(p is policy for _, p in each.documents)]
            for at, (rule, *_) in enumerate(policy.written):
                for change, rules in _variants(policy, at):
                    changed = workspace.with_swapped(policy, replace(policy, rules=rules))
                    mutants.append(Mutant(rule, change, *_fate(scopes, changed, ordered)))
                advance(1)
    return tuple(mutants)


def _variants(policy: Policy, at: int) -> Iterator[tuple[str, Rules]]:
    written = policy.written
    before, own, after = tuple(chain(*written[:at])), written[at], tuple(chain(*written[at + 1 :]))
    rule = own[0]
    yield "deleted", (*before, *after)
    for change, mutant in () if rule.fault else LANGUAGES[policy.language].mutants(rule):
        yield change, (*before, mutant, *after)
    if before:
        yield "moved to the top", (*own, *before, *after)
    if after:
        yield "moved to the bottom", (*before, *after, *own)


def _fate(
    scopes: Sequence[Scope], changed: Workspace, expectations: Sequence[Expectation]
) -> tuple[Fate, MissingTest | None]:
    """`scopes` are the scopes that have the rule, before it was mutated."""
    if not all(each.passed for each in Checker(changed).check(expectations)):
        return "noticed", None
    fate: Fate = "equivalent"
    for scope in scopes:
        after = changed.scope_at(scope.layers[-1].key)
        for old, new in zip(scope.rulesets, after.rulesets, strict=True):
            if old == new:
                continue
            if old.mode == "off" or any(recoveries(old, new)) or any(recoveries(new, old)):
                fate = "unnoticed"
            for way in ways(old, new, ne):
                fate = "unnoticed"
                if way.call and (test := _missing_test(scope, after, old, way.call)):
                    return fate, test
    return fate, None


def _missing_test(before: Scope, after: Scope, ruleset: RuleSet, part: Call) -> MissingTest | None:
    """A part that two rule sets decide differently makes a test only if its whole call differs."""
    native = native_of(ruleset)
    if not (call := native.whole_call(part, before.context) if native else part):
        return None
    # A test is read back without the context that the language gave this call.
    call = replace(call, context=NOWHERE)
    old, new = (scope.decide(call)[0] for scope in (before, after))
    sandboxed = (
        old.sandboxed if old.effect == new.effect and old.sandboxed != new.sandboxed else None
    )
    if before.native and (old.doubt or (old.effect == new.effect and sandboxed is None)):
        return None
    agent = before.name if before.kind == "agent" else None
    return MissingTest(agent, call, old.effect, before.engine is not None, sandboxed)


def _testable_scopes(workspace: Workspace) -> list[Scope]:
    """One scope for each distinct set of rules that a test can address."""
    scopes = [workspace.scope(), *map(workspace.scope, workspace.inventory.agents)]
    return list({scope.rulesets: scope for scope in reversed(scopes)}.values())[::-1]
