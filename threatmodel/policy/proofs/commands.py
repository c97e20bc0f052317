"""A shell command that meets some conditions on its text and its parse, and fails others.

"No such command" is proved on the text alone, or on the parse alone, taken as any list of programs
with arguments. All that ties the two together is that plain words at the start of the text are its
first command. That allows more than the shell does, so the proof is cautious.
"""

import re
import shlex
from collections.abc import Iterator
from functools import lru_cache
from itertools import count, islice, product
from typing import Any, NamedTuple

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
from threatmodel.policy.globs import STAR, Globs, literal_runs, literal_text, parse
from threatmodel.policy.proofs.programs import (
    PLACEHOLDERS,
    StrangersCommand,
    runs_placeholder,
    runs_written_code,
)
from threatmodel.policy.proofs.text_kinds import ANY_TEXT, TooHard, Wanted
from threatmodel.policy.proofs.texts import find_text, guesses
from threatmodel.policy.shell.parse import ParsedCommand, parse_command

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
# A lone word and a space could still go on to define a function of that name.
_FIRST_WORDS = re.compile(r"[\w./+-]+ +(?=[\w./+-])(?:[\w./+-]+ +)*", re.ASCII)


class Value(NamedTuple):
    value: Any
    shown: bool = True
    """False if it only stands in for a value that may exist."""


@lru_cache(maxsize=16384)
def find_command(
    yes: tuple[Condition, ...], no: tuple[Condition, ...], wanted: Wanted
) -> Value | None:
    """A value for the `command` argument, to which all these conditions apply. None is a proof."""
    harmful = isinstance(wanted, StrangersCommand)
    # Parsing is the slow part, so the conditions on the text come first.
    tests = [*((each, True) for each in yes), *((each, False) for each in no)]
    tests.sort(key=lambda test: not isinstance(test[0], ArgumentFits))

    def meets(command: str | None) -> bool:
        call = Call("", {"command": command})
        return all(call.meets(condition) == holds for condition, holds in tests)

    if HasCommand() in no:
        return Value(None) if meets(None) and not harmful else None
    fit = tuple(each.globs for each in yes if isinstance(each, ArgumentFits))
    if CommandUnparseable() in no:
        fit = tuple(tuple(g for g in globs if not _starts_with_any(g, no)) for globs in fit)
    avoid = tuple(glob for each in no if isinstance(each, ArgumentFits) for glob in each.globs)
    text = find_text(fit, avoid, wanted)
    parts = _parts(yes, no)
    if text is None or parts is None:
        return None

    if any(all(literal_text(glob) is not None for glob in globs) for globs in fit):
        commands = list(filter(meets, guesses(fit, avoid, wanted)))
        if not commands:
            return Value(None) if meets(None) and not harmful else None
    else:
        commands = []
        parsed = bool(parts) or CommandUnparseable() in no
        rounds = _rounds(fit, avoid, wanted, parts, text)
        for command in filter(meets, _candidates(rounds, harmful, parsed)):
            if not harmful or runs_placeholder(command):
                return Value(command)
            commands.append(command)
    convincing = filter(runs_written_code, commands) if harmful else commands
    return next(map(Value, convincing), Value(commands[0] if commands else text, shown=False))


def _starts_with_any(glob: str, conditions: tuple[Condition, ...]) -> bool:
    """Whether every command that fits the glob, and can be parsed, meets one of the conditions."""
    words = _FIRST_WORDS.match(literal_runs(glob)[0])
    first = parse_command(words[0]) if words else None
    by_parse = (each for each in conditions if isinstance(each, ParseCondition))
    return first is not None and any(parse_meets(first, each) for each in by_parse)


def _rounds(
    fit: tuple[Globs, ...], avoid: Globs, wanted: Wanted, parts: list[str], text: str
) -> Iterator[list[str]]:
    """The plainest lines first, then those whose text and parse tell different stories."""
    yield _chained([*_starts(fit, avoid, wanted), text], parts)
    loose = [next(filter(_fits_anywhere, globs), None) for globs in fit]
    pieces = [" ".join(literal_runs(glob)) for glob in loose if glob]
    anchored = tuple(globs for globs, glob in zip(fit, loose, strict=True) if not glob)
    starts = _starts(anchored, avoid, wanted)
    quoted = [f"echo {shlex.quote(piece)}" for piece in pieces]
    disguised = [re.sub(r"(?<![^ ])(\w)(?=\w)", r"\1\\", part) for part in parts]
    for each in ([*parts, *pieces], [*parts, *quoted], [*disguised, *quoted]):
        yield _chained(starts, each)
    for ending in ("x", " () { example; }"):
        longer = [start.removesuffix(" example") + ending for start in starts]
        yield _chained(longer, [*parts, *quoted])


def _candidates(rounds: Iterator[list[str]], harmful: bool, parsed: bool) -> Iterator[str]:
    for lines in rounds:
        yield from lines
        for program, form, line in product(PLACEHOLDERS if harmful else (), _SMUGGLED, lines):
            yield form.format(line, program)
        for form, line in product(() if parsed else _UNPARSEABLE, lines):
            yield form.format(line)
    yield from (*PLACEHOLDERS, "")


def _fits_anywhere(glob: str) -> bool:
    return parse(glob)[:1] == parse(glob)[-1:] == (STAR,)


def _starts(fit: tuple[Globs, ...], avoid: Globs, wanted: Wanted) -> list[str]:
    return [
        t for each in (wanted, ANY_TEXT) for t in islice(guesses(fit, avoid, each), MAX_GUESSES)
    ]


def _chained(starts: list[str], parts: list[str]) -> list[str]:
    lines: list[str] = []
    for join, start in product(_JOINS, starts):
        lines += (join.join(parts), join.join([*parts, start]), join.join([start, *parts]))
    return [line for line in dict.fromkeys(lines) if line.strip()]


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
