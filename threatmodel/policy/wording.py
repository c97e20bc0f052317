"""Rules, calls and decisions as they stand in a sentence."""

from collections.abc import Mapping
from typing import Any

from threatmodel.core.json_text import masked_json
from threatmodel.core.masking import one_line
from threatmodel.core.words import listed, shortened
from threatmodel.policy.call import Call
from threatmodel.policy.conditions import (
    AnyProgram,
    ArgumentFits,
    CommandUnparseable,
    Condition,
    Fault,
    HasCommand,
    OriginIs,
    PipesInto,
    ProgramFits,
    ProvenanceIs,
    ToolFits,
)
from threatmodel.policy.evaluate import Decision
from threatmodel.policy.globs import Globs
from threatmodel.policy.rules import Rule


def condition_words(condition: Condition) -> str:
    """What a condition asks for, as a clause."""
    match condition:
        case ToolFits(globs):
            return f"the tool is {_any_of(globs)}"
        case ProvenanceIs(value):
            return f"the session is {value}"
        case OriginIs(value):
            return f"the origin is {value}"
        case ArgumentFits(key, globs):
            return f"{'some argument' if key == '*' else key} fits {_any_of(globs)}"
        case HasCommand():
            return "there is a command"
        case CommandUnparseable():
            return "the command cannot be parsed"
        case AnyProgram(globs):
            return f"it runs {_any_of(globs)}"
        case PipesInto(globs):
            return f"it pipes into {_any_of(globs)}"
        case ProgramFits(programs, all_of, any_of):
            needs = [_any_of((glob,)) for glob in all_of] + ([_any_of(any_of)] if any_of else [])
            return f"it runs {_any_of(programs)}" + (
                f" with {' and with '.join(needs)}" if needs else ""
            )


def rule_words(rule: Rule) -> str:
    """When a rule matches, as the engine reads it: without the keys that it ignores."""
    conditions = [step for step in rule.steps if not isinstance(step, Fault)]
    if conditions[-1:] != [HasCommand()]:
        conditions = [each for each in conditions if each != HasCommand()]
    words = "; ".join(map(condition_words, conditions)) or "every call"
    return f"{words}: MALFORMED, {rule.fault.reason}" if rule.fault else words


def decider(decision: Decision) -> str:
    """What made a decision."""
    if decision.rule:
        return decision.rule.name
    if decision.harness and decision.failure:
        return decision.failure
    return f"fails closed: {decision.failure}" if decision.fail_closed else "no rule"


def arguments_words(arguments: Mapping[str, Any] | None, width: int = 100) -> str:
    if arguments is None:
        return "(not recorded)"
    return shortened(masked_json(arguments, ensure_ascii=False), width)


def call_words(call: Call, width: int = 200, *, provenance: bool = True) -> str:
    """A harness's own rules know no `provenance`."""
    origin = ", from the backend" if call.origin == "backend" else ""
    session = f" ({call.provenance}{origin})" if provenance else ""
    return f"{one_line(call.tool)} {arguments_words(call.args, width)}{session}"


def decision_json(decision: Decision) -> dict[str, Any]:
    return {
        "effect": decision.effect,
        "rule": decision.rule_id,
        "location": place_of(decision.rule),
        "enforced": decision.enforced,
        "fail_closed": decision.fail_closed,
    }


def place_of(rule: Rule | None) -> str | None:
    return str(rule.location) if rule and rule.location else None


def _any_of(globs: Globs) -> str:
    return listed((f"'{glob}'" for glob in globs), last="or") or "nothing (an empty list)"
