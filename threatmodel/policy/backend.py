"""What the engine's backend does differently from the plugin.

It leaves some arguments out before it decides. And it decides a call to its own MCP server a
second time, after the plugin has let the call through.
"""

from dataclasses import replace

from threatmodel.core.terms import EFFECTS
from threatmodel.policy.evaluate import Facts, Outcome, RuleSet, decide


def hidden_on_backend(argument: str) -> bool:
    """Whether no rule sees this argument of a backend call. The tool still receives it.

    Given a rule's glob of argument names, True means that it fits only hidden ones.
    """
    return argument.startswith("_")


def decide_again(ruleset: RuleSet, first: Outcome, as_backend: Facts, among: int) -> Outcome:
    """The backend's decisions on those of the calls `among` that `first` did not block."""
    for decision, calls in first.decisions:
        if among and decision.enforced:
            among &= ~calls
    return decide(ruleset, as_backend, among)


def stricter_of(first: Outcome, second: Outcome) -> Outcome:
    """Each call with the stricter of its two decisions, or with the first if they are equal."""
    if not second.decisions:
        return first
    decisions = []
    for decision, calls in first.decisions:
        kept = calls
        for later, again in second.decisions:
            stricter = EFFECTS.index(later.effect) > EFFECTS.index(decision.effect)
            if (stricter or later.enforced) and (overruled := calls & again):
                decisions.append((replace(later, second=True), overruled))
                kept ^= overruled
        if kept:
            decisions.append((decision, kept))
    return Outcome(tuple(decisions), first.matches + second.matches)
