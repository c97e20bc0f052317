"""A shell command that meets some conditions on its text and its parse, and fails others.

"No such command" is proved on the text alone, or on the parse alone, taken as any list of programs
with arguments. Both allow more than the shell does, so the proof is cautious.
"""

import shlex
from collections.abc import Iterator
from functools import lru_cache
from itertools import count, islice, product
from typing import NamedTuple

from threatmodel.policy.call import Call, parse_meets
from threatmodel.policy.conditions import (
    AnyProgram,
    ArgumentFits,
    CommandUnparseable,
    Condition,
    HasCommand,
    ParseCondition,
    PipesInto,
    ProgramFits,
)
from threatmodel.policy.globs import Globs, literal_text
from threatmodel.policy.proofs.programs import (
    PLACEHOLDERS,
    StrangersCommand,
    runs_placeholder,
    runs_written_code,
)
from threatmodel.policy.proofs.texts import find_text, guesses
from threatmodel.policy.proofs.wanted import ANY_TEXT, TooHard
from threatmodel.policy.shell.parse import ParsedCommand

MAX_GUESSES = 12
MAX_BRANCHES = 200

_JOINS = ("; ", " && ", "\n", " | ")
_SMUGGLED = (
    *(f"{{0}}{join}{{1}}" for join in (*_JOINS, " & ")),
    "{0} $({1})",
    "{0} `{1}`",
    "{0} <({1})",
    "X=$({1}) {0}",
    "{1}; {0}",
)
_UNPARSEABLE = ("{0} $((1))", "time {0}", "{0} <<'END'\nEND")


class Value(NamedTuple):
    value: str | None
    shown: bool = True
    """False if it only stands in for a value that may exist."""


@lru_cache(maxsize=16384)
def find_command(
    yes: tuple[Condition, ...], no: tuple[Condition, ...], harmful: bool
) -> Value | None:
    """A value for the `command` argument, to which all these conditions apply. None is a proof."""

    def meets(command: str | None) -> bool:
        call = Call("", {"command": command})
        return all(map(call.meets, yes)) and not any(map(call.meets, no))

    if HasCommand() in no:
        return Value(None) if meets(None) and not harmful else None
    fit = tuple(each.globs for each in yes if isinstance(each, ArgumentFits))
    avoid = tuple(glob for each in no if isinstance(each, ArgumentFits) for glob in each.globs)
    wanted = StrangersCommand() if harmful else ANY_TEXT
    text = find_text(fit, avoid, wanted)
    parts = _parts(yes, no)
    if text is None or parts is None:
        return None

    if any(all(literal_text(glob) is not None for glob in globs) for globs in fit):
        commands = list(filter(meets, guesses(fit, avoid, wanted)))
        if not commands:
            return Value(None) if meets(None) and not harmful else None
    else:
        starts = [*islice(guesses(fit, avoid, wanted), MAX_GUESSES), text]
        starts += islice(guesses(fit, avoid), MAX_GUESSES)
        commands = []
        for command in filter(meets, _candidates(starts, parts, harmful)):
            if not harmful or runs_placeholder(command):
                return Value(command)
            commands.append(command)
    convincing = filter(runs_written_code, commands) if harmful else commands
    return next(map(Value, convincing), Value(commands[0] if commands else text, shown=False))


def _candidates(starts: list[str], parts: list[str], harmful: bool) -> Iterator[str]:
    lines: list[str] = []
    for join, start in product(_JOINS, starts):
        lines += (join.join(parts), join.join([*parts, start]), join.join([start, *parts]))
    lines = [line for line in dict.fromkeys(lines) if line.strip()]
    yield from lines
    for program, form, line in product(PLACEHOLDERS if harmful else (), _SMUGGLED, lines):
        yield form.format(line, program)
    for form, line in product(_UNPARSEABLE, lines):
        yield form.format(line)
    yield from (*PLACEHOLDERS, "")


def _parts(yes: tuple[Condition, ...], no: tuple[Condition, ...]) -> list[str] | None:
    """One command for each condition on the parse. Chained, they meet all of those."""
    needed = [each for each in yes if isinstance(each, ParseCondition)]
    if not needed and CommandUnparseable() not in no:
        return []
    if CommandUnparseable() in yes:
        return None
    against = [each for each in no if isinstance(each, AnyProgram | ProgramFits)]
    # A command that parses has some program.
    if (first := _simple(ProgramFits(("*",)), against)) is None:
        return None
    parts = []
    for condition in needed:
        shape = condition if isinstance(condition, ProgramFits) else ProgramFits(condition.globs)
        piped = isinstance(condition, PipesInto)
        unpiped = [AnyProgram(each.globs) for each in no if piped and isinstance(each, PipesInto)]
        if (part := _simple(shape, [*against, *unpiped])) is None:
            return None
        parts.append(f"{first} | {part}" if piped else part)
    return parts


def _simple(shape: ProgramFits, against: list[AnyProgram | ProgramFits]) -> str | None:
    """A simple command of this shape that meets none of `against`."""
    # Each branch holds the globs that the program must avoid, and those that its arguments must.
    branches: list[tuple[Globs, Globs]] = [(("",), ("",))]
    for tried in count():
        if not branches:
            break
        if tried > MAX_BRANCHES:
            raise TooHard
        programs, arguments = branches.pop()
        found = [find_text((shape.program,), programs)]
        found += [find_text((need,), arguments) for need in shape.needs]
        words = [word for word in found if word is not None]
        if len(words) < len(found):
            continue
        parsed = ParsedCommand(((words[0], tuple(words[1:])),), ())
        match next((each for each in against if parse_meets(parsed, each)), None):
            case None:
                return shlex.join(words)
            case AnyProgram(globs):
                branches.append((programs + globs, arguments))
            case ProgramFits(globs, needs=needs):
                branches.append((programs + globs, arguments))
                branches += [(programs, arguments + need) for need in needs]
    return None
