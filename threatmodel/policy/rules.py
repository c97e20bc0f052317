"""A rule, turned into the steps that the engine takes and in the engine's order."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from threatmodel.core.errors import Location
from threatmodel.core.terms import EFFECTS, Effect
from threatmodel.policy.conditions import (
    UNPARSEABLE,
    AnyProgram,
    ArgumentFits,
    Condition,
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


@dataclass(frozen=True)
class Rule:
    id: str | None
    effect: Effect
    """`deny` stands in where the effect is malformed. Such a rule fails before it can match."""
    steps: tuple[RulePart, ...]
    location: Location | None = None
    reason: str | None = None
    raw: Mapping[Any, Any] = field(default_factory=dict, compare=False, repr=False)
    """The rule as it was written."""

    @property
    def name(self) -> str:
        """What to call it in a sentence, since an id is optional."""
        return self.id or (f"the rule at {self.location}" if self.location else "a rule with no id")

    @property
    def fault(self) -> Fault | None:
        """What is malformed in it, if anything."""
        last = self.steps[-1] if self.steps else None
        return last if isinstance(last, Fault) and last.when is None else None

    def conditions(self, until: Fault | None = None) -> tuple[Condition, ...]:
        """What holds for each call that the rule matches, or that meets its fault `until`."""
        steps = (
            self.steps if until is None else (*self.steps[: self.steps.index(until)], until.when)
        )
        return tuple(step for step in steps if step and not isinstance(step, Fault))

    @cached_property
    def _hash(self) -> int:
        return hash((self.id, self.effect, self.steps, self.location))

    def __hash__(self) -> int:
        return self._hash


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
    # These two are compared for equality. No value but the exact word has that word as its str().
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
