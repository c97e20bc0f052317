"""Checks expectations against a workspace."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from threatmodel.core.words import listed
from threatmodel.paths.gate_order import STRENGTH, Gate
from threatmodel.policy.shell.parse import TooComplex
from threatmodel.policy.wording import decider
from threatmodel.rules.expectations.files import Expectation, ExpectedDecision, ExpectedGate
from threatmodel.workspace.model import Workspace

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

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def check(self, expectations: Iterable[Expectation]) -> Iterator[Checked]:
        for each in expectations:
            yield self._decision(each) if isinstance(each, ExpectedDecision) else self._gate(each)

    def _decision(self, wanted: ExpectedDecision) -> Checked:
        scope = self._workspace.scope(wanted.agent)
        call = replace(wanted.call, origin="backend") if scope.origin == "backend" else wanted.call
        try:
            decision, _ = scope.decide(call)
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
        gates = {
            source: gate
            for (source, sink), gate in self._gates.items()
            if sink == wanted.sink and wanted.source in (None, source)
        }
        if not gates:
            return Checked(wanted, "no_path" in wanted.expect, "no_path")
        source, gate = min(gates.items(), key=lambda each: (STRENGTH[each[1]], each[0]))
        return Checked(wanted, gate in wanted.expect, f"{gate} from {source}")

    @cached_property
    def _gates(self) -> Mapping[tuple[str, str], Gate]:
        from threatmodel.paths.analysis import Analysis

        return Analysis(self._workspace).enforced.gates()
