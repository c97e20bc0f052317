"""The decisions that hold only if the engine gets the calls' arguments."""

import numpy as np

from threatmodel.core.findings import Finding
from threatmodel.core.terms import PROVENANCES
from threatmodel.core.words import share
from threatmodel.policy.call import Call
from threatmodel.policy.columns.arrays import Mask, marked
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.overlap import narrowed
from threatmodel.replays.both_ways import kind_of
from threatmodel.replays.decisions import Decisions


def _resting_on_arguments(replay: Decisions) -> Mask:
    """The calls that would be decided otherwise without arguments, where those may not arrive."""
    calls, placement = replay.calls, replay.placement
    tools = len(calls.tool_names)

    def kind_without_arguments(situation: int) -> int:
        agent, tool = divmod(situation // 2, tools)
        call = Call(calls.tool_names[tool][1], {}, PROVENANCES[situation % 2])
        engine = placement.scopes[agent].engine
        return kind_of(decide_call(narrowed(engine, call), call)) if engine else 0

    # One number for each combination of agent, tool and provenance.
    situation = (placement.under.astype(np.int64) * tools + calls.tool) * 2 + replay.taint.untrusted
    blind = np.zeros(len(placement.agents) * tools * 2, np.uint8)
    for each in np.flatnonzero(marked(situation, len(blind))).tolist():
        blind[each] = kind_without_arguments(each)
    kinds = np.array([kind_of(each) for each in replay.outcomes], np.uint8)
    differs = blind.take(situation) != kinds.take(replay.outcome)
    differs &= replay.where(lambda decision: not decision.second and not decision.harness)
    differs &= ~placement.backend
    if not differs.any():
        return np.asarray(differs)
    workspace = replay.workspace.with_log_in(replay.traces)
    doubted = np.array([not workspace.sees_arguments(agent) for agent in placement.agents])
    return np.asarray(differs & doubted.take(placement.under))


def unseen_arguments(replay: Decisions) -> list[Finding]:
    if not (resting := int(_resting_on_arguments(replay).sum())):
        return []
    message = (
        f"{share(resting, len(replay.traces))} decisions depend on the call's arguments. The "
        "engine's stock plugin sends none, and nothing shows that yours does."
    )
    return [Finding("decisions-need-arguments", "medium", message)]
