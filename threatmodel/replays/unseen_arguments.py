"""The decisions that hold only if the engine gets the calls' arguments."""

from functools import lru_cache

import numpy as np

from threatmodel.core.findings import Finding
from threatmodel.core.terms import PROVENANCES, Provenance
from threatmodel.core.words import share
from threatmodel.policy.call import Call
from threatmodel.policy.columns.arrays import Mask, marked
from threatmodel.policy.evaluate import RuleSet, decide_call
from threatmodel.policy.globs import fits
from threatmodel.policy.rules import is_particular, tool_globs
from threatmodel.replays.both_ways import kind_of
from threatmodel.replays.decisions import Decisions


def _resting_on_arguments(replay: Decisions) -> Mask:
    """The calls that would be decided otherwise without arguments, where those may not arrive."""
    calls, placement = replay.calls, replay.placement
    tools = len(calls.tool_names)
    rules = (rule for each in {s.engine for s in placement.scopes} if each for rule in each.rules)
    particular = filter(is_particular, {id(rule): rule for rule in rules}.values())
    # Most tools have no rule that reads an argument.
    globs = tuple(sorted({glob for rule in particular for glob in tool_globs(rule)}))
    may_rest = np.array([fits(globs, name) for _, name in calls.tool_names]).take(calls.tool)

    def kind_without_arguments(situation: int) -> int:
        agent, tool = divmod(situation // 2, tools)
        engine, name = placement.scopes[agent].engine, calls.tool_names[tool][1]
        return _kind_of_bare_call(engine, name, PROVENANCES[situation % 2]) if engine else 0

    # One number for each combination of agent, tool and provenance.
    situation = (placement.under.astype(np.int64) * tools + calls.tool) * 2 + replay.taint.untrusted
    blind = np.zeros(len(placement.agents) * tools * 2, np.uint8)
    for each in np.flatnonzero(marked(situation[may_rest], len(blind))).tolist():
        blind[each] = kind_without_arguments(each)
    kinds = np.array([kind_of(each) for each in replay.outcomes], np.uint8)
    differs = may_rest & (blind.take(situation) != kinds.take(replay.outcome))
    differs &= replay.where(lambda decision: not decision.second and not decision.harness)
    differs &= ~placement.backend
    if not differs.any():
        return np.asarray(differs)
    workspace = replay.workspace.with_log_in(replay.traces)
    doubted = np.array([not workspace.sees_arguments(agent) for agent in placement.agents])
    return np.asarray(differs & doubted.take(placement.under))


@lru_cache(maxsize=4096)
def _kind_of_bare_call(engine: RuleSet, tool: str, provenance: Provenance) -> int:
    return kind_of(decide_call(engine, Call(tool, {}, provenance)))


def unseen_arguments(replay: Decisions) -> list[Finding]:
    if not (resting := int(_resting_on_arguments(replay).sum())):
        return []
    message = (
        f"{share(resting, len(replay.traces))} decisions depend on the call's arguments. The "
        "engine's stock plugin sends none, and nothing shows that yours does."
    )
    return [Finding("decisions-need-arguments", "medium", message)]
