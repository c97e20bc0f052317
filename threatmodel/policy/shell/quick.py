"""A quick way to the same parse as bashlex's, for the commands that people mostly write.

Patterns cut a command into simple commands and words. bashlex is still asked about the two hard
things, but each only once: the command's shape, such as `X && X | X`, and any word that holds a
substitution. So its grammar, with all its quirks, is not written a second time.
"""

import re
from functools import lru_cache
from itertools import accumulate

from threatmodel.policy.shell import syntax
from threatmodel.policy.shell.limits import Refused, parse_within_limits
from threatmodel.policy.shell.programs import (
    ParsedCommand,
    Stage,
    StageOrPipeline,
    TooComplex,
    assemble,
    make_stage,
)
from threatmodel.policy.shell.tree import Outline, substitutions

# Keeps the work on all the pieces of a command in proportion to its length.
_STEPS_PER_CHARACTER = 20
_REMEMBERED = 1 << 14

_ASSIGNMENT = re.compile(r"\w+\+?=")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_PIPELINE = r"X(?: >Y)?(?: *\| *X(?: >Y)?)*"
_BETWEEN_PIPELINES = re.compile(r" *+(?:&&|\|\||;|\n[ \n]*+) *+")
# A longer list goes to bashlex whole, so that the limit on work holds for it.
_PLAIN_LIST = re.compile(rf" *{_PIPELINE}(?:{_BETWEEN_PIPELINES.pattern}{_PIPELINE}){{,200}}")


class Unsure(Exception):
    """The command is outside the subset, and must go to bashlex whole."""


def parse_quickly(text: str) -> ParsedCommand | None:
    """Return what `parse_with_bashlex` would, or raise `Unsure`."""
    shape = ""
    stages = []
    for joint, command, rest in syntax.SEGMENT.findall(text):
        shape += joint
        if command:
            stand_in, stage = _read_command(command)
            # The space keeps it apart from what precedes it, as in `if&>log a`.
            shape += " " + stand_in
            stages.append(stage)
        elif rest:
            if _opens_endless_here_document(rest):
                return None
            raise Unsure
    parsed = assemble(_steps(syntax.COMMENT.sub("", shape) if "#" in shape else shape), stages)
    return parsed if parsed.commands else None


def has_endless_here_document(text: str) -> bool:
    """Tell whether a command surely fails on a here-document with a quoted delimiter."""
    try:
        return any(_opens_endless_here_document(rest) for *_, rest in syntax.SEGMENT.findall(text))
    except Unsure:
        return False


@lru_cache(_REMEMBERED)
def _steps(shape: str) -> tuple[StageOrPipeline, ...]:
    """Return the steps of a shape, in which each `X` is a stage. One that is refused has none."""
    if _PLAIN_LIST.fullmatch(shape) and len(pipelines := _BETWEEN_PIPELINES.split(shape)) > 1:
        # Such lists come in endless variety, and their pipelines in very little.
        firsts = accumulate((pipeline.count("X") for pipeline in pipelines), initial=0)
        return tuple(
            first + step if isinstance(step, int) else tuple(first + stage for stage in step)
            for first, pipeline in zip(firsts, pipelines, strict=False)
            for step in _steps(pipeline)
        )
    try:
        outline = Outline(parse_within_limits(shape, _STEPS_PER_CHARACTER * (len(shape) + 1)))
    except Refused:
        return ()
    except (TooComplex, RecursionError):
        raise Unsure from None
    # Not every X is a command: some are the words after `for v in`, or a redirect after `done`.
    places = {found.start(): n for n, found in enumerate(re.finditer(r">?\bX\b", shape))}
    numbers = [places[command.pos[0]] for command in outline.commands]
    return tuple(
        numbers[step] if isinstance(step, int) else tuple(numbers[stage] for stage in step)
        for step in outline.steps
    )


@lru_cache(_REMEMBERED)
def _read_command(command: str) -> tuple[str, Stage]:
    """Return what stands for a simple command in a shape, and the command itself."""
    if not syntax.NOT_BARE.search(command):
        return "X", make_stage(command.split())
    words = []
    inner: list[ParsedCommand] = []
    has_words = has_redirects = False
    may_assign = True
    for redirect, raw in syntax.ELEMENT.findall(command):
        word, runs = _read_word(raw)
        if redirect or not raw:
            has_redirects, may_assign = True, False
            continue
        has_words = True
        may_assign = may_assign and _is_assignment(raw)
        if word and not may_assign:
            words.append(word)
            inner += runs
    stand_in = ">X" if not has_words else "X >Y" if has_redirects else "X"
    return stand_in, make_stage(words, inner)


def _is_assignment(raw: str) -> bool:
    return _ASSIGNMENT.match(raw) is not None and (raw[0].isalpha() or raw[0] == "_")


@lru_cache(_REMEMBERED)
def _read_word(raw: str) -> tuple[str, tuple[ParsedCommand, ...]]:
    """Return a word without its quotes, and what its substitutions run."""
    if syntax.INERT_WORD.fullmatch(raw):
        return _unquote(raw), ()
    text = f": {raw}"
    try:
        command = parse_within_limits(text, _STEPS_PER_CHARACTER * len(text))[0]
        if command.kind == "command" and command.parts[1].pos == (2, len(text)):
            return command.parts[1].word, tuple(substitutions(command.parts[1]))
    except (Refused, TooComplex, RecursionError):
        raise Unsure from None
    raise Unsure


def _unquote(raw: str) -> str:
    """Remove quotes as bashlex does: by how the word begins, not by which quotes are open."""
    if raw.startswith("'") and raw.endswith("'"):
        return raw[1:-1]
    parts = _ESCAPE.split(raw) if "\\" in raw else [raw]
    single = "" if raw.startswith('"') else "'"
    parts[::2] = [part.replace('"', "").replace(single, "") for part in parts[::2]]
    return "".join(parts)


def _opens_endless_here_document(rest: str) -> bool:
    """Tell whether bashlex will wait in vain for a line that repeats a delimiter's quotes too."""
    found = syntax.QUOTED_HERE_DOCUMENT.match(rest)
    if not found:
        return False
    # Raises Unsure unless bashlex cuts the words before the opener where the patterns do.
    _read_command(found["before"])
    joined = rest.replace("\\\n", "")
    never_closed = joined.count(found["delimiter"]) == joined.count(found["opener"])
    return never_closed and not syntax.OPEN_BRACE.search(joined)
