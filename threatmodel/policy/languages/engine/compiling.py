"""Compiles a rule's `match` mapping to conditions, in the order that the engine tests them."""

from collections.abc import Iterator, Mapping
from typing import Any

from threatmodel.core.errors import Location
from threatmodel.core.terms import EFFECTS, Effect
from threatmodel.policy.conditions import (
    UNPARSEABLE,
    AnyProgram,
    ArgumentFits,
    Fault,
    HasCommand,
    OriginIs,
    PipesInto,
    ProgramFits,
    ProvenanceIs,
    RulePart,
    ToolFits,
)
from threatmodel.policy.globs import Globs
from threatmodel.policy.rules import Rule


class _MalformedError(Exception):
    pass


def compile_rule(raw: Mapping[Any, Any], location: Location | None = None) -> Rule:
    """Never fails: a malformed part becomes a `Fault` at the point where the engine meets it."""
    steps: list[RulePart] = []
    try:
        for step in _steps(raw):
            steps.append(step)
    except _MalformedError as error:
        steps.append(Fault(str(error)))
    rule_id, reason = (None if raw.get(key) is None else str(raw[key]) for key in ("id", "reason"))
    effect: Effect = raw["effect"] if raw.get("effect") in EFFECTS else "deny"
    return Rule(rule_id, effect, tuple(steps), location, reason, raw)


def _steps(raw: Mapping[Any, Any]) -> Iterator[RulePart]:
    for key in ("match", "effect"):
        if key not in raw:
            raise _MalformedError(f"it has no '{key}'")
    if raw["effect"] not in EFFECTS:
        raise _MalformedError(f"'{raw['effect']}' is not an effect (allow, ask or deny)")
    match = _object(raw["match"], "match")
    if "tool" in match:
        yield ToolFits(_globs(match["tool"], "tool"))
    # The engine compares these two for equality, so a list or a glob here matches no call.
    if "provenance" in match:
        yield ProvenanceIs(str(match["provenance"]))
    if "source" in match:
        yield OriginIs(str(match["source"]))
    for key, value in _object(match.get("args") or {}, "args").items():
        if not isinstance(key, str):
            raise _MalformedError(f"the argument name {key!r} is not text")
        yield ArgumentFits(key, _globs(value, key))
    if "command" in match:
        yield HasCommand()
        yield UNPARSEABLE
        yield from _command_steps(_object(match["command"], "command"))


def _command_steps(command: Mapping[Any, Any]) -> Iterator[RulePart]:
    if "any_program" in command:
        yield AnyProgram(_globs(command["any_program"], "any_program"))
    if "pipes_into" in command:
        yield PipesInto(_globs(command["pipes_into"], "pipes_into"))
    if "program" in command:
        keys = ("program", "args_all_of", "args_any_of")
        yield ProgramFits(*(_globs(command.get(key, []), key) for key in keys))


def _object(value: Any, key: str) -> Mapping[Any, Any]:
    if not isinstance(value, dict):
        raise _MalformedError(f"'{key}' must hold keys and values, not {value!r}")
    return value


def _globs(value: Any, key: str) -> Globs:
    if isinstance(value, str):
        return (value,)
    if not isinstance(value, list | tuple):
        raise _MalformedError(f"'{key}' must be quoted text or a list, not {value!r}")
    return tuple(map(str, value))
