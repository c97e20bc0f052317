"""What a harness's own rules made of each part of one call."""

import re
from dataclasses import dataclass
from typing import Any

from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import Decision, RuleSet, decide
from threatmodel.policy.languages.whose_rules import in_engine_names
from threatmodel.policy.wording import decision_json
from threatmodel.replays.explain.rules import RuleTest, trials

_FATES = ("near_miss", "overridden", "fails_closed", "wins")


@dataclass(frozen=True)
class Part:
    text: str
    decision: Decision

    def to_json(self) -> dict[str, Any]:
        return {"part": self.text, **decision_json(self.decision)}


def parts_and_rules(
    ruleset: RuleSet, call: Call, decision: Decision
) -> tuple[tuple[Part, ...], tuple[RuleTest, ...]]:
    """Each part with its decision, and each rule that matches one or names the call's program."""
    language = ruleset.language
    parts: list[Part] = []
    tried: list[RuleTest] = []
    for each in language.split(call):
        if isinstance(each, Call):
            text = language.part_words(each).removeprefix(f"{call.tool}: ")
            parts.append(Part(text, decide(ruleset, each, 1).decisions[0][0]))
            tried += trials(ruleset, each, decision)
        elif each.effect != "allow" or each.rule:
            parts.append(Part("(the call as a whole)", each))
    command = str(in_engine_names(call).args.get("command", ""))
    programs = set(re.findall(r"(?:^|[;&|(\n])\s*(?:\w+=\S*\s+)*([\w.-]+)", command))
    best: dict[Any, RuleTest] = {}
    for trial in sorted(tried, key=lambda each: _FATES.index(each.result)):
        is_near = not programs.isdisjoint(re.findall(r"[\w.-]+", trial.rule.name))
        if trial.result == "wins" or (
            trial.rule.location and (trial.result != "near_miss" or is_near)
        ):
            best[trial.rule.id, trial.rule.location] = RuleTest(trial.rule, trial.result)
    ordered = sorted(best.values(), key=lambda each: -_FATES.index(each.result))
    return tuple(dict.fromkeys(parts)), tuple(ordered)
