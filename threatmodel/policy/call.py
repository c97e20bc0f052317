"""One call, and its decision."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from threatmodel.core.terms import Origin, Provenance
from threatmodel.policy.conditions import (
    AnyProgram,
    ArgumentFits,
    CommandUnparseable,
    Condition,
    HasCommand,
    OriginIs,
    ParseCondition,
    PipesInto,
    ProgramFits,
    ProvenanceIs,
    ToolFits,
)
from threatmodel.policy.evaluate import Decision, RuleSet, decide
from threatmodel.policy.globs import fits
from threatmodel.policy.shell.parse import ParsedCommand, parse_command


@dataclass(frozen=True)
class Call:
    tool: str
    args: Mapping[str, Any] = field(default_factory=dict)
    provenance: Provenance = "trusted"
    origin: Origin = "workstation"

    def to_json(self) -> dict[str, Any]:
        """The form of a witness. The origin is named only where it is not the default."""
        origin = {} if self.origin == "workstation" else {"origin": self.origin}
        return {"tool": self.tool, "args": dict(self.args), "provenance": self.provenance, **origin}

    @cached_property
    def parsed(self) -> ParsedCommand | None:
        command = self.args.get("command")
        return None if command is None else parse_command(str(command))

    def holds(self, condition: Condition, among: int) -> int:
        return among if self.meets(condition) else 0

    def meets(self, condition: Condition) -> bool:
        match condition:
            case ToolFits(globs):
                return fits(globs, self.tool)
            case ProvenanceIs(value):
                return self.provenance == value
            case OriginIs(value):
                return self.origin == value
            case ArgumentFits(key, globs):
                named = (value for name, value in self.args.items() if fits((key,), name))
                return any(fits(globs, str(value)) for value in named)
            case HasCommand():
                return self.args.get("command") is not None
            case CommandUnparseable():
                return self.meets(HasCommand()) and self.parsed is None
            case _:
                return self.parsed is not None and parse_meets(self.parsed, condition)


def parse_meets(parsed: ParsedCommand, condition: ParseCondition) -> bool:
    match condition:
        case AnyProgram(globs):
            return any(fits(globs, program) for program, _ in parsed.commands)
        case PipesInto(globs):
            return any(fits(globs, stage) for stages in parsed.pipelines for stage in stages[1:])
        case ProgramFits(programs, needs=needs):
            return any(
                all(any(fits(need, argument) for argument in arguments) for need in needs)
                for program, arguments in parsed.commands
                if fits(programs, program)
            )


def decide_call(ruleset: RuleSet, call: Call) -> Decision:
    """Raises `TooComplex` for a command past the shell parser's limit of work."""
    ((decision, _),) = decide(ruleset, call, 1).decisions
    return decision
