"""Small mistakes in each rule. Tests that pass with one in place would not have caught it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from operator import ne
from typing import Any, Literal

from threatmodel.core.progress import progress
from threatmodel.core.terms import Effect
from threatmodel.policy.call import NOWHERE, Call
from threatmodel.policy.documents import Policy
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.languages.lookup import ENGINE, LANGUAGES
from threatmodel.policy.languages.whose_rules import native_of
from threatmodel.policy.rules import Rule, RuleIndex
from threatmodel.policy.wording import place_of
from threatmodel.rules.diff.proofs import Changed, Way, recoveries, ways
from threatmodel.rules.expectations.files import Expectation
from threatmodel.rules.expectations.retests import Retests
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
    testable, retests = _testable_scopes(workspace), Retests(workspace, expectations)
    mutants = []
    with progress(
        "Mutating rules", sum(len(each.written) for each in workspace.policies)
    ) as advance:
        for policy in workspace.policies:
            scopes = testable.get(id(policy), [])
            for at, (rule, *_) in enumerate(policy.written):
                for change, rules, differing in _variants(policy, at):
                    mutated = replace(policy, rules=rules)
                    changed = workspace.with_swapped(policy, mutated)
                    # A harness's own rule may also change how its language splits a call.
                    known = differing if policy.language == ENGINE.name else None
                    if retests.any_fails(changed, policy, known and [*chain(*known)]):
                        mutants.append(Mutant(rule, change, "noticed"))
                    else:
                        mutants.append(Mutant(rule, change, *_fate(scopes, changed, policy, known)))
                advance(1)
    return tuple(mutants)


def _variants(policy: Policy, at: int) -> Iterator[tuple[str, Rules, Changed]]:
    written = policy.written
    before, own, after = tuple(chain(*written[:at])), written[at], tuple(chain(*written[at + 1 :]))
    rule = own[0]
    yield "deleted", (*before, *after), (own, ())
    for change, mutant in () if rule.fault else LANGUAGES[policy.language].mutants(rule):
        yield change, (*before, mutant, *after), (own, (mutant,))
    if before:
        yield "moved to the top", (*own, *before, *after), (own, own)
    if after:
        yield "moved to the bottom", (*before, *after, *own), (own, own)


def _fate(
    scopes: Sequence[Scope], changed: Workspace, policy: Policy, known: Changed | None
) -> tuple[Fate, MissingTest | None]:
    """Of a mutant that no test notices. `scopes` are those that have the policy, as it was."""
    fate: Fate = "equivalent"
    alike: dict[Hashable, bool] = {}
    for scope in scopes:
        # Later rules only take calls away, so what is alike without them is alike with them.
        if alike.get(start := known and _up_to(policy, scope)):
            continue
        after = changed.scope_at(scope.layers[-1].key)
        for old, new in zip(scope.rulesets, after.rulesets, strict=True):
            for way in _differences(old, new, known):
                fate = "unnoticed"
                if way and way.call and (test := _missing_test(scope, after, old, way.call)):
                    return fate, test
        if start and start not in alike and scope is not scopes[-1]:
            old, new = (_first(len(start[0]), each.ruleset) for each in (scope, after))
            alike[start] = all(False for _ in _differences(old, new, known))
    return fate, None


def _differences(old: RuleSet, new: RuleSet, known: Changed | None) -> Iterator[Way | None]:
    """None stands for one that no test of a decision is sought for."""
    if old == new:
        return
    can_fail = known is None or any(rule.can_fail for rule in chain(*known))
    if old.mode == "off" or (can_fail and any(chain(recoveries(old, new), recoveries(new, old)))):
        yield None
    yield from ways(old, new, ne, known)


def _up_to(policy: Policy, scope: Scope) -> tuple[tuple[RuleIndex, ...], Effect, bool]:
    """All that `_first` depends on, for the engine's rules as far as those of this policy."""
    parts = scope.ruleset.index.parts
    return parts[: parts.index(policy.index) + 1], scope.default_effect, scope.mode == "off"


def _first(count: int, ruleset: RuleSet) -> RuleSet:
    """With only its first policies. Not enforced, since a later rule may lift any deny."""
    mode = "off" if ruleset.mode == "off" else "dry_run"
    return RuleSet.joining(ruleset.index.parts[:count], mode, ruleset.default_effect, (), ENGINE)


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


def _testable_scopes(workspace: Workspace) -> dict[int, list[Scope]]:
    """By a policy's identity: one scope for each distinct set of rules that a test can address."""
    scopes = [workspace.scope(), *map(workspace.scope, workspace.inventory.agents)]
    having = defaultdict(list)
    for scope in reversed({scope.rulesets: scope for scope in reversed(scopes)}.values()):
        for _, policy in scope.documents:
            having[id(policy)].append(scope)
    return having
