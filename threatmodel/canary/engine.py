"""The policy engine's answers to its opencode plugin, from our own evaluator."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import msgspec

from threatmodel.core.terms import Mode, Provenance
from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import Decision
from threatmodel.policy.shell.parse import TooComplex

# Calls of one turn are asked about at once, and the shell parser is not made for threads.
_DECIDING = Lock()


class Question(msgspec.Struct):
    """The body of `POST /policy/decide`."""

    tool: str
    args: dict[str, Any] | None = None
    provenance: Provenance = "trusted"
    session_ref: str | None = None


@dataclass
class Engine:
    """Answers for one run, and what it was asked."""

    decide: Callable[[Call], Decision]
    mode: Mode
    taint_sources: frozenset[str]
    reachable: bool = True
    asked: list[Call] = field(default_factory=list)
    events: int = 0

    def answer(self, question: Question) -> dict[str, Any]:
        call = Call(question.tool, question.args or {}, question.provenance)
        self.asked.append(call)
        try:
            with _DECIDING:
                decision = self.decide(call)
        except TooComplex as error:
            decision = Decision("deny", enforced=True, failure=str(error))
        return {
            "effect": decision.effect,
            "reason": decision.reason,
            "matched_rule": decision.rule_id,
            "mode": self.mode,
            "enforced": decision.enforced,
            "fail_closed": decision.fail_closed,
        }
