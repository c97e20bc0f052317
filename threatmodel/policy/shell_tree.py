"""The engine's own way to parse a command: bashlex, then a walk over its tree."""

from collections.abc import Iterable
from typing import Any

from threatmodel.policy.shell_limits import parse_within_limits
from threatmodel.policy.shell_programs import (
    ParsedCommand,
    SimpleCommand,
    TooComplex,
    simple_command,
)


def parse_with_bashlex(text: str) -> ParsedCommand | None:
    """Parse any command, slowly. None if the engine cannot; `TooComplex` past the limits."""
    walk = _Walk()
    try:
        walk.visit(parse_within_limits(text))
    except (TooComplex, MemoryError):
        raise
    except Exception:
        # bashlex refuses with errors of many types, and the engine fails closed on them all.
        return None
    return ParsedCommand(tuple(walk.commands), tuple(walk.pipelines)) if walk.commands else None


class _Walk:
    """Collects commands and pipelines in the engine's order: inner ones first."""

    def __init__(self) -> None:
        self.commands: list[SimpleCommand] = []
        self.pipelines: list[tuple[str, ...]] = []

    def visit(self, nodes: Iterable[Any]) -> None:
        for node in nodes:
            if node.kind == "command":
                self._command(node)
            elif node.kind == "pipeline":
                self._pipeline(node)
            else:
                # A substitution keeps its content in neither, so `for x in $(a)` hides `a`.
                self.visit(getattr(node, "parts", ()))
                self.visit(getattr(node, "list", ()))

    def _pipeline(self, node: Any) -> None:
        programs = []
        for stage in node.parts:
            if stage.kind != "command":
                self.visit([stage])
            elif program := self._command(stage):
                programs.append(program)
        if programs:
            self.pipelines.append(tuple(programs))

    def _command(self, node: Any) -> str | None:
        words = [part for part in node.parts if part.kind == "word"]
        for word in words:
            self.visit([part.command for part in word.parts if part.kind == "commandsubstitution"])
        found = simple_command([word.word for word in words if word.word])
        if found is None:
            return None
        self.commands.append(found)
        return found[0]
