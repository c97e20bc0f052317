"""Runs again only those tests on which a change to a few rules can have any bearing."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

from threatmodel.policy.call import Call
from threatmodel.policy.documents import Policy
from threatmodel.policy.globs import Globs, fits
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.policy.languages.whose_rules import in_engine_names
from threatmodel.policy.overlap import reaches
from threatmodel.policy.rules import Rule, tool_globs
from threatmodel.rules.expectations.check import Checker, call_in
from threatmodel.rules.expectations.files import Expectation, ExpectedDecision, ExpectedGate
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    from threatmodel.paths.small_edits import SmallEdits

_Request = tuple[Call, ExpectedDecision]
"""A call as the engine's rules are asked about it, and the test that makes it."""


class Retests:
    """The expectations must pass on the workspace as it is."""

    def __init__(self, workspace: Workspace, expectations: Sequence[Expectation]) -> None:
        self._workspace = workspace
        self._gates = [each for each in expectations if isinstance(each, ExpectedGate)]
        self._requests: dict[int, list[_Request]] = defaultdict(list)
        """By the identity of each policy in their scope."""
        for test in (each for each in expectations if isinstance(each, ExpectedDecision)):
            scope = workspace.scope(test.agent)
            call = in_engine_names(scope.located(call_in(scope, test)))
            requests = [(each, test) for each in (call, ENGINE.second_call(call)) if each]
            for _, policy in scope.documents:
                self._requests[id(policy)] += requests
        self._about = cache(self._requests_about)

    def any_fails(self, changed: Workspace, policy: Policy, rules: Sequence[Rule] | None) -> bool:
        """`changed` differs in this policy, and in just these of the engine's rules if given."""
        if rules is None:
            tests = [test for _, test in self._requests[id(policy)]]
        else:
            near = ((r, each) for r in rules for each in self._about(id(policy), tool_globs(r)))
            tests = [test for rule, (call, test) in near if reaches(rule, call)]
        distinct = {id(test): test for test in tests}.values()
        if not all(each.passed for each in Checker(changed).check(distinct)):
            return True
        if self._gates and (search := self._edits.search_of(changed, policy, rules)):
            return not all(each.passed for each in Checker(changed, search).check(self._gates))
        return False

    def _requests_about(self, policy: int, tools: Globs) -> list[_Request]:
        return [each for each in self._requests[policy] if fits(tools, each[0].tool)]

    @cached_property
    def _edits(self) -> "SmallEdits":
        from threatmodel.paths.small_edits import SmallEdits

        return SmallEdits(self._workspace, {each.sink for each in self._gates})
