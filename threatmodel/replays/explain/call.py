"""The whole story of one decision, for a call that was typed or recorded."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threatmodel.core.errors import InputError, Location, did_you_mean
from threatmodel.core.findings import Finding
from threatmodel.core.terms import ORIGINS, PROVENANCES, Origin, Provenance
from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import Decision
from threatmodel.policy.languages.whose_rules import seen_by
from threatmodel.policy.running_shell import types_text
from threatmodel.policy.shell.parse import TooComplex
from threatmodel.policy.wording import decision_json
from threatmodel.render.result import Result
from threatmodel.replays.explain.parts import Part, parts_and_rules
from threatmodel.replays.explain.rules import RuleFate, RuleTest, trials
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import PLACEHOLDER, Scope

if TYPE_CHECKING:
    import pandas as pd

_PROJECT_SETTINGS = (".claude", ".codex", ".opencode")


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
    parts: tuple[Part, ...] = ()
    """Under a harness's own rules, the parts that are decided one by one."""

    @property
    def deciding_part(self) -> Part | None:
        stricter = self.parts if self.decision.effect != "allow" or len(self.parts) == 1 else ()
        return next((each for each in stricter if each.decision.rule == self.decision.rule), None)

    def having(self, result: RuleFate) -> tuple[RuleTest, ...]:
        return tuple(trial for trial in self.trials if trial.result == result)

    def to_json(self) -> dict[str, Any]:
        scope = self.scope
        story = {
            "call": self.call.to_json(),
            "recorded": self.recorded and self.recorded.to_json(),
            "scope": scope.name,
            **decision_json(self.decision),
            "reason": self.decision.reason,
            "certain": self.certain,
            "overridden": [trial.to_json() for trial in self.having("overridden")],
            "near_misses": [trial.to_json() for trial in self.having("near_miss")],
        }
        if scope.native:
            context, part = self.call.context, self.deciding_part
            story |= {
                "doubt": self.decision.doubt,
                "sandboxed": self.decision.sandboxed,
                "part": part and part.text,
                "parts": [each.to_json() for each in self.parts],
                **{key: getattr(context, key) for key in ("cwd", "home", "permission_mode")},
            }
        if not scope.engine:
            return story
        return story | {
            "second_decision": self.decision.second,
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
    return replace(found, certain=found.certain and not (is_unchecked and scope.engine))


def explain_in(scope: Scope, call: Call, warnings: tuple[Finding, ...]) -> Explanation:
    try:
        call = scope.located(call)
        decision, ruleset = scope.decide(call)
        seen, _ = seen_by(ruleset, call)
        second = ruleset.language.second_call(seen)
        if decision.harness:
            parts, tried = parts_and_rules(ruleset, seen, decision)
        else:
            parts, tried = (
                (),
                tuple(trials(ruleset, (decision.second and second) or seen, decision)),
            )
    except TooComplex as error:
        raise InputError(f"The decision is unknown. The command is too complex: {error}") from None
    return Explanation(
        seen,
        scope,
        decision,
        tried,
        warnings,
        certain=not decision.doubt,
        second_call=second,
        parts=parts,
    )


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
    cwd: str | None = None,
    home: str | None = None,
) -> Explanation:
    """Why the rules decide a call as they do."""
    for value, valid in ((provenance, PROVENANCES), (origin, ORIGINS)):
        if value not in valid:
            raise InputError(f"'{value}' is not a valid value.{did_you_mean(str(value), valid)}")
    typed = Call(tool, args or {}, provenance, origin)
    scope = agent_scope(workspace, agent)
    if scope.native:
        stated = scope.context.cwd if scope.context.cwd != PLACEHOLDER.cwd else None
        folders = cwd or stated or _project_of(workspace.files), home or Path.home()
        cwd, home = (
            Path(os.path.normpath(Path(each).expanduser().absolute())).as_posix()
            for each in folders
        )
        typed = replace(typed, context=replace(scope.context, cwd=cwd, home=home))
    return explain_call(workspace, typed, agent)


def _project_of(files: Iterable[Path]) -> Path:
    """The folder that has a file of rules in its .claude or the like, or else the current one."""
    folders = (folder for file in files for folder in file.absolute().parents[:2])
    projects = (each.parent for each in folders if each.name in _PROJECT_SETTINGS)
    return next((each for each in projects if each != Path.home()), Path())
