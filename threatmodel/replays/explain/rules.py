"""What each rule made of one call."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from threatmodel.core.words import listed
from threatmodel.policy.call import Call
from threatmodel.policy.conditions import (
    ArgumentFits,
    Condition,
    HasCommand,
    OriginIs,
    ProvenanceIs,
    ToolFits,
)
from threatmodel.policy.evaluate import Decision, RuleSet, try_rule
from threatmodel.policy.globs import fits
from threatmodel.policy.rules import Rule
from threatmodel.policy.wording import arguments_words, condition_words, place_of

RuleFate = Literal["wins", "overridden", "fails_closed", "near_miss"]


@dataclass(frozen=True)
class RuleTest:
    rule: Rule
    result: RuleFate
    why: str = ""
    """For a near miss, the condition that failed and what the call had. For a fault, its cause."""

    def to_json(self) -> dict[str, Any]:
        return {
            "rule": self.rule.id,
            "location": place_of(self.rule),
            "effect": self.rule.effect,
            "result": self.result,
            **({"why": self.why} if self.why else {}),
        }


@dataclass
class _Watched:
    """Records the last condition tested. If a rule misses the call, that one failed."""

    call: Call
    last: Condition | None = None

    def holds(self, condition: Condition, among: int) -> int:
        self.last = condition
        return self.call.holds(condition, among)


def trials(ruleset: RuleSet, call: Call, decision: Decision) -> Iterator[RuleTest]:
    """In order, the rules that matched or nearly did. Rules about other tools are left out."""
    if ruleset.mode == "off" or ruleset.problems:
        return
    for rule in ruleset.rules:
        watched = _Watched(call)
        met = [fault for fault, _ in try_rule(rule, watched, 1)]
        if not met:
            assert watched.last
            if _is_near(watched.last, call):
                why = f"needs: {condition_words(watched.last)}; but {_instead(watched.last, call)}"
                yield RuleTest(rule, "near_miss", why)
        elif met[0] is None:
            yield RuleTest(rule, "wins" if rule is decision.rule else "overridden")
        else:
            yield RuleTest(rule, "fails_closed", met[0].reason)
            return


def _is_near(failed: Condition, call: Call) -> bool:
    if isinstance(failed, ToolFits):
        return fits(tuple(glob.lower() for glob in failed.globs), call.tool.lower())
    return True


def _instead(failed: Condition, call: Call) -> str:
    match failed:
        case ToolFits():
            return f"it is '{call.tool}', and case matters"
        case ProvenanceIs():
            return f"it is {call.provenance}"
        case OriginIs():
            return f"it is {call.origin}"
        case ArgumentFits(key, _):
            named = {name: value for name, value in call.args.items() if fits((key,), name)}
            if hidden := [name for name in call.hidden_arguments if name in named]:
                return f"the backend leaves out {listed(hidden)}"
            return f"it has {arguments_words(named, 80)}" if named else "it has no such argument"
        case HasCommand():
            return "it has none"
    assert call.parsed
    return f"it runs {', '.join(dict.fromkeys(name for name, _ in call.parsed.commands))}"
