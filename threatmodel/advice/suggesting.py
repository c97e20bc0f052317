"""Reads a suggestion's budget, and chooses between the engine's rules and a harness's settings."""

from collections.abc import Collection

from pydantic import TypeAdapter

from threatmodel.advice.settings.suggestion import SuggestedSettings, suggest_settings
from threatmodel.advice.settings.teams import teams_of
from threatmodel.advice.suggest.suggestion import USUAL_BUDGET, Suggestion, suggest
from threatmodel.core.errors import InputError
from threatmodel.traces.table import Traces
from threatmodel.workspace.departments.values import Share
from threatmodel.workspace.model import Workspace


def suggestion_for(
    workspace: Workspace,
    traces: Traces,
    budget: float | str | None,
    prompts: float | None,
    confirmed: Collection[str],
) -> Suggestion | SuggestedSettings:
    if isinstance(budget, str):
        try:
            budget = TypeAdapter[float | None](Share).validate_python(budget) or 0.0
        except ValueError:
            problem = f"--budget: '{budget}' is not a share. Write it as 10% or 0.1."
            raise InputError(problem) from None
    if budget is not None and not 0 <= budget <= 1:
        raise InputError(f"The budget is a share from 0 to 1, such as 0.1, and not {budget}.")
    if prompts is not None and not 0 <= prompts <= 100:
        raise InputError(f"--prompts is a number per 100 calls, from 0 to 100, not {prompts:g}.")
    if teams_of(workspace):
        return suggest_settings(workspace, traces, budget, prompts, confirmed)
    if prompts is not None:
        raise InputError(
            "--prompts is for agents that obey only a harness's own rules, and there are none. "
            "Give the share of sessions with --budget."
        )
    return suggest(workspace, traces, USUAL_BUDGET if budget is None else budget, confirmed)
