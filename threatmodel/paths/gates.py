"""The gate of one call: the weakest decision that the rules give any harmful use of a tool."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

from threatmodel.core.terms import Origin, Provenance
from threatmodel.inventory.model import Destination
from threatmodel.paths.model import Ruling
from threatmodel.paths.order import GATE_OF, STRENGTH
from threatmodel.policy.call import Call, decide_call
from threatmodel.policy.conditions import Fault, OriginIs, ProvenanceIs, ToolFits
from threatmodel.policy.evaluate import Decision, RuleSet
from threatmodel.policy.globs import fits
from threatmodel.policy.rules import Rule

_STRANGERS = {
    "email": "someone@stranger.example",
    "url": "https://stranger.example/",
    "name": "stranger",
}


class Harm(NamedTuple):
    """Which calls of a tool are harmful. By default, all."""

    when: tuple[tuple[str, tuple[str, ...]], ...] = ()
    destination: Destination | None = None
    shell: bool = False


@lru_cache(maxsize=1 << 17)
def gate_of(
    ruleset: RuleSet, tool: str, provenance: Provenance, origin: Origin, harm: Harm
) -> Ruling:
    """`open` where a harmful call is seen to get through, `unknown` where arguments decide."""
    call = Call(tool, _harmful_arguments(harm), provenance, origin)
    ruling = ruling_on(decide_call(ruleset, call), call.args)
    if ruling.gate == "open":
        harmful = all(fits(globs, call.args[name]) for name, globs in harm.when)
        return ruling if harmful else Ruling("unknown")
    # Were every rule about arguments to match or not as the stranger likes, what is the weakest?
    applicable = [rule for rule in ruleset.rules if _applies(rule, call)]
    plain = tuple(rule for rule in applicable if all(map(_is_plain, rule.steps)))
    floor = ruling_on(decide_call(replace(ruleset, rules=plain), call), call.args)
    later = takewhile(lambda rule: not all(map(_is_plain, rule.steps)), reversed(applicable))
    looser = any(STRENGTH[GATE_OF[rule.effect]] < STRENGTH[floor.gate] for rule in later)
    if floor.gate == "open" or (looser and not floor.reason):
        return Ruling("unknown", reason="the decision depends on the arguments")
    return floor


def ruling_on(decision: Decision, arguments: Mapping[str, Any]) -> Ruling:
    """What one decision means for the harmful call that got it."""
    if decision.fail_closed:
        return Ruling("deny", reason=f"it is denied, but only because {decision.failure}")
    rule = decision.rule.name if decision.rule else None
    if decision.enforced:
        return Ruling(GATE_OF[decision.effect], rule)
    unenforced = f"the rules say {decision.effect}, but they are not enforced"
    return Ruling("open", rule, arguments, None if decision.effect == "allow" else unenforced)


def _harmful_arguments(harm: Harm) -> dict[str, str]:
    arguments = {"command": "stranger-program"} if harm.shell else {}
    if harm.destination:
        arguments[harm.destination.arguments[0]] = _STRANGERS[harm.destination.kind]
    return arguments | {name: "".join(globs[:1]).replace("*", "") for name, globs in harm.when}


def _is_plain(step: object) -> bool:
    if isinstance(step, Fault):
        return step.when is None
    return isinstance(step, ToolFits | ProvenanceIs | OriginIs)


def _applies(rule: Rule, call: Call) -> bool:
    return all(
        call.meets(step)
        for step in rule.steps
        if isinstance(step, ToolFits | ProvenanceIs | OriginIs)
    )
