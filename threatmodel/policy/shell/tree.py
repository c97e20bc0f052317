"""The engine's own way to parse a command: bashlex, then a walk over its tree."""

from collections.abc import Iterable
from typing import Any

from threatmodel.policy.shell.limits import Refused, parse_within_limits
from threatmodel.policy.shell.programs import (
    ParsedCommand,
    Stage,
    StageOrPipeline,
    assemble,
    make_stage,
)


def parse_with_bashlex(text: str) -> ParsedCommand | None:
    """Parse any command, slowly. None if the engine cannot; `TooComplex` past the limits."""
    try:
        parsed = _walk(parse_within_limits(text))
    except (Refused, RecursionError):
        return None
    return parsed if parsed.commands else None


def substitutions(word: Any) -> list[ParsedCommand]:
    """Return what a word node runs. The engine does not look into `<(...)`."""
    return [_walk([part.command]) for part in word.parts if part.kind == "commandsubstitution"]


class Outline:
    """The simple commands of a tree, and the steps that join them."""

    def __init__(self, nodes: Iterable[Any]) -> None:
        self.commands: list[Any] = []
        self.steps: list[StageOrPipeline] = []
        for node in nodes:
            self._visit(node)

    def _visit(self, node: Any) -> None:
        if node.kind == "command":
            self.steps.append(len(self.commands))
            self.commands.append(node)
            return
        stages = []
        # A substitution keeps its content in neither place, so `for x in $(a)` hides `a`.
        for part in [*getattr(node, "parts", ()), *getattr(node, "list", ())]:
            if part.kind == "command":
                stages.append(len(self.commands))
            self._visit(part)
        if node.kind == "pipeline":
            self.steps.append(tuple(stages))


def _walk(nodes: Iterable[Any]) -> ParsedCommand:
    outline = Outline(nodes)
    return assemble(outline.steps, [_stage(command) for command in outline.commands])


def _stage(command: Any) -> Stage:
    words = [part for part in command.parts if part.kind == "word"]
    inner = [parsed for word in words for parsed in substitutions(word)]
    return make_stage([word.word for word in words if word.word], inner)
