"""One call, and which conditions it meets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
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
from threatmodel.policy.globs import fits
from threatmodel.policy.shell.parse import ParsedCommand, parse_command


@dataclass(frozen=True)
class Context:
    """Where a call was made, for a harness's own rules. None is not known."""

    harness: str | None = None
    """Whose names the call has. None means those of the rules that decide it."""
    cwd: str | None = None
    home: str | None = None
    permission_mode: str | None = None
    """Claude Code's mode, opencode's agent, or Codex's `approval policy/sandbox mode`."""
    top: str | None = None
    """The project's top folder, if it is not `cwd`."""


NOWHERE = Context()


@dataclass(frozen=True, init=False)
class Call:
    tool: str
    args: Mapping[str, Any]
    provenance: Provenance
    origin: Origin
    context: Context

    def __init__(
        self,
        tool: str,
        args: Mapping[str, Any] | None = None,
        provenance: Provenance = "trusted",
        origin: Origin = "workstation",
        context: Context = NOWHERE,
    ) -> None:
        # A replay makes millions, and a frozen dataclass's own way is three times slower.
        own = self.__dict__
        own["tool"], own["args"] = tool, {} if args is None else args
        own["provenance"], own["origin"], own["context"] = provenance, origin, context

    def with_parts(self, tool: str, args: Mapping[str, Any], context: Context) -> "Call":
        """Several times as quick as `dataclasses.replace`."""
        return Call(tool, args, self.provenance, self.origin, context)

    def to_json(self) -> dict[str, Any]:
        """The form of a witness. The origin is named only where it is not the default."""
        origin = {} if self.origin == "workstation" else {"origin": self.origin}
        return {"tool": self.tool, "args": dict(self.args), "provenance": self.provenance, **origin}

    @cached_property
    def parsed(self) -> ParsedCommand | None:
        command = self.args.get("command")
        return None if command is None else parse_command(str(command))

    @property
    def hidden_arguments(self) -> list[str]:
        """The names of the arguments that the tool receives and no rule sees."""
        return list(filter(hidden_on_backend, self.args)) if self.origin == "backend" else []

    def holds(self, condition: Condition, among: int) -> int:
        """Answers the evaluator as `Facts` does, so hidden arguments are left out."""
        call = self
        hidden = self.origin == "backend" and self.hidden_arguments
        if hidden and isinstance(condition, ArgumentFits):
            call = replace(self, args={k: v for k, v in self.args.items() if k not in hidden})
        return among if call.meets(condition) else 0

    def meets(self, condition: Condition) -> bool:
        """What is true of the call, its hidden arguments included."""
        match condition:
            case ToolFits():
                return fits(condition.globs, self.tool)
            case ArgumentFits():
                for name, value in self.args.items():
                    if fits((condition.key,), name) and fits(condition.globs, str(value)):
                        return True
                return False
            case ProvenanceIs():
                return self.provenance == condition.value
            case OriginIs():
                return self.origin == condition.value
            case HasCommand():
                return self.args.get("command") is not None
            case CommandUnparseable():
                return self.parsed is None and self.args.get("command") is not None
            case _:
                return self.parsed is not None and parse_meets(self.parsed, condition)


def parse_meets(parsed: ParsedCommand, condition: ParseCondition) -> bool:
    match condition:
        case AnyProgram(globs):
            return any(fits(globs, program) for program, _ in parsed.commands)
        case PipesInto(globs):
            return any(fits(globs, stage) for stages in parsed.pipelines for stage in stages[1:])
        case ProgramFits(programs):
            return any(
                all(any(fits(need, argument) for argument in arguments) for need in condition.needs)
                for program, arguments in parsed.commands
                if fits(programs, program)
            )


def hidden_on_backend(argument: str) -> bool:
    """Whether no rule sees this argument of a backend call. The tool still receives it.

    Given a rule's glob of argument names, True means that it fits only hidden ones.
    """
    return argument.startswith("_")
