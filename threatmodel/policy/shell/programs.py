"""What the engine keeps of a shell command: its programs, their arguments and its pipelines."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

SimpleCommand = tuple[str, tuple[str, ...]]
"""A program's base name and its arguments."""

StageOrPipeline = int | tuple[int, ...]
"""A stage, by its number, or a pipeline of such stages. The engine notes them in this order."""

WRAPPERS = frozenset({
    "command", "doas", "env", "ionice", "nice", "nohup",
    "setsid", "stdbuf", "sudo", "time", "timeout", "xargs",
})  # fmt: skip


# Left out of garbage collection: there can be millions, and holding only text they form no cycle.
class ParsedCommand(Struct, frozen=True, gc=False):
    """A command as `command` rules see it."""

    commands: tuple[SimpleCommand, ...]
    pipelines: tuple[tuple[str, ...], ...]


class TooComplex(Exception):
    """Parsing was given up, so what the engine would decide is unknown. The message says why."""


class Stage(Struct, frozen=True, gc=False):
    """One simple command, after all that its substitutions run. Its program may be empty."""

    program: str
    commands: tuple[SimpleCommand, ...]
    pipelines: tuple[tuple[str, ...], ...]


def make_stage(words: Sequence[str], substitutions: Iterable[ParsedCommand] = ()) -> Stage:
    """Find the program among non-empty words, past any wrappers and assignments.

    A wrapper's options are not skipped, so the program of `timeout 5 make` is `5`.
    """
    commands: list[SimpleCommand] = []
    pipelines: list[tuple[str, ...]] = []
    for inner in substitutions:
        commands += inner.commands
        pipelines += inner.pipelines
    for position, word in enumerate(words, 1):
        program = word.rpartition("/")[2]
        if program not in WRAPPERS and not ("=" in word and _assigns(word)):
            commands.append((program, tuple(words[position:])))
            return Stage(program, tuple(commands), tuple(pipelines))
    return Stage("", tuple(commands), tuple(pipelines))


def assemble(steps: Iterable[StageOrPipeline], stages: Sequence[Stage]) -> ParsedCommand:
    """Join the stages of a command. A pipeline lists only those that have a program."""
    commands: list[SimpleCommand] = []
    pipelines: list[tuple[str, ...]] = []
    for step in steps:
        if isinstance(step, int):
            commands += stages[step].commands
            pipelines += stages[step].pipelines
        elif programs := [stages[number].program for number in step if stages[number].program]:
            pipelines.append(tuple(programs))
    return ParsedCommand(tuple(commands), tuple(pipelines))


def _assigns(word: str) -> bool:
    return not word.startswith("-") and "/" not in word.partition("=")[0]
