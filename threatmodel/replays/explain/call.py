"""The whole story of one decision, for a call that was typed or recorded."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from threatmodel.core.errors import InputError, Location, did_you_mean
from threatmodel.core.findings import Finding
from threatmodel.core.terms import ORIGINS, PROVENANCES, Origin, Provenance
from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import Decision
from threatmodel.policy.running_shell import types_text
from threatmodel.policy.shell.parse import TooComplex
from threatmodel.policy.wording import decision_json
from threatmodel.render.result import Result
from threatmodel.replays.explain.rules import RuleFate, RuleTest, trials
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Scope

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Recorded:
    """Where a call stands in the traces."""

    session: str
    number: int
    """Its place in the session, from 1."""
    tool: str
    """As recorded, which may differ from the name that rules see."""
    location: Location

    def __str__(self) -> str:
        return f"call {self.number} of session {self.session}, {self.tool} ({self.location})"

    def to_json(self) -> dict[str, Any]:
        return {
            "session": self.session,
            "call": self.number,
            "tool": self.tool,
            "location": str(self.location),
        }


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Result):
    call: Call
    scope: Scope
    decision: Decision
    trials: tuple[RuleTest, ...]
    warnings: tuple[Finding, ...] = ()
    recorded: Recorded | None = None
    tainted_by: Recorded | None = None
    certain: bool = True
    second_call: Call | None = None
    """The call as the backend would decide it again."""

    def having(self, result: RuleFate) -> tuple[RuleTest, ...]:
        return tuple(trial for trial in self.trials if trial.result == result)

    def to_json(self) -> dict[str, Any]:
        scope = self.scope
        return {
            "call": self.call.to_json(),
            "recorded": self.recorded and self.recorded.to_json(),
            "scope": scope.name,
            **decision_json(self.decision),
            "reason": self.decision.reason,
            "second_decision": self.decision.second,
            "certain": self.certain,
            "overridden": [trial.to_json() for trial in self.having("overridden")],
            "near_misses": [trial.to_json() for trial in self.having("near_miss")],
            "failed_on": next((trial.to_json() for trial in self.having("fails_closed")), None),
            "tainted_by": self.tainted_by and self.tainted_by.to_json(),
            "mode": scope.mode,
            "mode_from": str(scope.mode_from),
            "default_effect": scope.default_effect,
            "default_effect_from": str(scope.default_effect_from),
            "taint_sources_from": str(scope.taint_sources_from),
        }

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The rules that match or nearly match, in the order they are tried."""
        import pandas as pd

        columns = ["rule", "location", "effect", "result", "why"]
        return pd.DataFrame([trial.to_json() for trial in self.trials], columns=columns)


def explain_call(workspace: Workspace, call: Call, agent: str | None = None) -> Explanation:
    """A call that someone typed, decided in the agent's scope or else the organization's."""
    scope = agent_scope(workspace, agent)
    if scope.origin == "backend":
        call = replace(call, origin="backend")
    found = explain_in(scope, call, workspace.warnings)
    is_unchecked = found.decision.effect == "allow" and types_text(call.tool, call.args)
    return replace(found, certain=not is_unchecked)


def explain_in(scope: Scope, call: Call, warnings: tuple[Finding, ...]) -> Explanation:
    try:
        decision, ruleset = scope.decide(call)
        second = ruleset.language.second_call(call)
        parts = ruleset.language.split(second if second and decision.second else call)
        tried = tuple(
            trial
            for part in parts
            if isinstance(part, Call)
            for trial in trials(ruleset, part, decision)
        )
    except TooComplex as error:
        raise InputError(f"The decision is unknown. The command is too complex: {error}") from None
    return Explanation(call, scope, decision, tried, warnings, second_call=second)


def agent_scope(workspace: Workspace, agent: str | None) -> Scope:
    """An unknown name is an error here, though in a trace it gets the organization's scope."""
    agents = workspace.inventory.agents
    if agent is not None and agent not in agents:
        raise InputError(f"There is no agent named '{agent}'.{did_you_mean(agent[:100], agents)}")
    return workspace.scope(agent)


def explain(
    workspace: Workspace,
    tool: str,
    args: Mapping[str, Any] | None = None,
    *,
    agent: str | None = None,
    provenance: Provenance = "trusted",
    origin: Origin = "workstation",
) -> Explanation:
    """Why the rules decide a call as they do."""
    for value, valid in ((provenance, PROVENANCES), (origin, ORIGINS)):
        if value not in valid:
            raise InputError(f"'{value}' is not a valid value.{did_you_mean(str(value), valid)}")
    typed = Call(tool, args or {}, provenance, origin)
    return explain_call(workspace, typed, agent)
