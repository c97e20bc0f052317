"""Checks expectations against a workspace."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from threatmodel.core.words import listed
from threatmodel.paths.flow import members
from threatmodel.paths.gate_order import STRENGTH
from threatmodel.policy.call import Call
from threatmodel.policy.shell.parse import TooComplex
from threatmodel.policy.wording import decider
from threatmodel.rules.expectations.files import Expectation, ExpectedDecision, ExpectedGate
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Scope

if TYPE_CHECKING:
    from threatmodel.paths.search import Search

_SANDBOX = {None: "", True: " inside the sandbox", False: " outside the sandbox"}


@dataclass(frozen=True)
class Checked:
    expectation: Expectation
    passed: bool
    actual: str

    @property
    def message(self) -> str:
        wanted = self.expectation
        by = f" by {wanted.rule}" if isinstance(wanted, ExpectedDecision) and wanted.rule else ""
        box = _SANDBOX[wanted.sandboxed] if isinstance(wanted, ExpectedDecision) else ""
        return f"expected {listed(wanted.expect, last='or')}{by}{box}, got {self.actual}"

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.expectation.name,
            "location": str(self.expectation.location),
            "passed": self.passed,
            "expected": list(self.expectation.expect),
            "actual": self.actual,
        }


class Checker:
    """Searches the paths only if some expectation asks about them."""

    def __init__(self, workspace: Workspace, search: "Search | None" = None) -> None:
        """`search` is that of this workspace, if it is at hand."""
        self._workspace, self._search = workspace, search

    def check(self, expectations: Iterable[Expectation]) -> Iterator[Checked]:
        for each in expectations:
            yield self._decision(each) if isinstance(each, ExpectedDecision) else self._gate(each)

    def _decision(self, wanted: ExpectedDecision) -> Checked:
        scope = self._workspace.scope(wanted.agent)
        try:
            decision, _ = scope.decide(call_in(scope, wanted))
        except TooComplex as error:
            return Checked(wanted, False, f"no answer, as the command is too complex: {error}")
        # Otherwise a broken policy would pass every test that expects a deny.
        if decision.fail_closed:
            return Checked(
                wanted, "fail_closed" in wanted.expect, f"fail_closed: {decision.failure}"
            )
        passed = decision.effect in wanted.expect and wanted.rule in (None, decision.rule_id)
        passed &= wanted.sandboxed in (None, decision.sandboxed)
        box = _SANDBOX[None if wanted.sandboxed is None else decision.sandboxed]
        doubt = f" (uncertain: {decision.doubt})" if decision.doubt else ""
        return Checked(wanted, passed, f"{decision.effect} by {decider(decision)}{box}{doubt}")

    def _gate(self, wanted: ExpectedGate) -> Checked:
        from threatmodel.paths.analysis import Analysis

        search = self._search = self._search or Analysis(self._workspace).enforced
        among = 1 << search.graph.sources[wanted.source] if wanted.source else ~0
        for gate, strength in STRENGTH.items():
            if sources := search.reaching(wanted.sink, strength) & among:
                source = min(search.graph.nodes[each].name for each in members(sources))
                return Checked(wanted, gate in wanted.expect, f"{gate} from {source}")
        return Checked(wanted, "no_path" in wanted.expect, "no_path")


def call_in(scope: Scope, wanted: ExpectedDecision) -> Call:
    return replace(wanted.call, origin="backend") if scope.origin == "backend" else wanted.call
