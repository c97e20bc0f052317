"""Patterns that the engine takes in another sense than their author did."""

import json
import re
from collections.abc import Iterator

from threatmodel.core.findings import Finding
from threatmodel.policy.conditions import AnyProgram, ArgumentFits, PipesInto, ProgramFits, RulePart
from threatmodel.policy.globs import Globs, fits, literal_runs
from threatmodel.policy.languages.engine.comparisons import meant_numbers
from threatmodel.policy.languages.interface import Subject
from threatmodel.policy.rules import tool_globs

_IN_NO_NAME = re.compile(r"[|,{}()^$\\\s]")
_CHOICES = re.compile(
    r"""\{ ( [\w./*@~-]* (?:,[\w./*@~-]*)+ | [\w./@-]+ (?:,\ [\w./@-]+)+ ) \}
      | \( (?:\?:)? ( [\w./@-][\w./@ -]*+ (?<!\ ) (?:\|[\w./@-][\w./@ -]*+)+ ) \)""",
    re.VERBOSE,
)
# A backslash or `.*` alone proves nothing: `*\.ssh\*` and `.env.*` are good globs.
_REGULAR_EXPRESSION = re.compile(
    r"""^\^ | [\w)*+]\$$ | \(\?[:=!i]      # anchors and special groups
      | \[\^ | \][+{] | \\[dsw][+{] | \.\+  # sets and repeats
      | ^\.\*(?:[@\\/]|.+\.\*$) | [@/]\.\*\\\.  # `.*` for any text
      | ^[a-z]+(?:\ [a-z]+)+\ ?\.\*$        # `git push.*`""",
    re.VERBOSE,
)
_BARE_CHOICES = re.compile(r"[^\s|]+(?:\|[^\s|]+)+")
_OPERATOR = re.compile(r"![=*/.]|<>|[<>]=? ?\d")
_AS_PYTHON = {"true": "True", "false": "False", "null": "None"}
_ONLY_GLOBS = "Only *, ? and [...] are special, and * is any text. Give alternatives as a list."
_MOST_CHOICES = 20

_Misreading = tuple[str, str, str]
"""A glob, how it is read, and what to do."""


def misread_values(subject: Subject) -> Iterator[Finding]:
    rule = subject.rule
    found = list(_in_names(tool_globs(rule), "tool"))
    for step in rule.steps:
        found += _in_step(step)
    for glob, why, remedy in found:
        message = f"In {rule.name}, '{glob}' {why}."
        yield subject.finding("misread-value", "medium", message, remedy, about=glob)


def _in_step(step: RulePart) -> Iterator[_Misreading]:
    match step:
        case ArgumentFits(key, globs):
            yield from _in_names((key,), "argument")
            yield from _in_argument(key, globs)
        case AnyProgram(globs) | PipesInto(globs):
            yield from _in_other_syntax(globs)
        case ProgramFits(programs, all_of, any_of):
            yield from _in_other_syntax((*programs, *all_of, *any_of))


def _in_names(globs: Globs, kind: str) -> Iterator[_Misreading]:
    for glob in globs:
        # An argument's name may well hold a space or a dollar sign.
        runs = literal_runs(glob if kind == "tool" else re.sub(r"[ $]", "", glob))
        if any(map(_IN_NO_NAME.search, runs)):
            remedy = _remedy(glob) if kind == "tool" else "Write a rule for each argument."
            yield glob, f"is taken for the name of one {kind}", remedy
        elif kind == "tool" and (glob.endswith("_.*") or glob.startswith((".*", "!"))):
            yield glob, "is read as a glob, in which '.' and '!' stand for themselves", _ONLY_GLOBS


def _in_argument(key: str, globs: Globs) -> Iterator[_Misreading]:
    for glob in globs:
        if meant_numbers(key, glob) is not None:
            continue  # Reading the policy has reported it.
        if (python := _AS_PYTHON.get(glob)) and not fits(globs, python):
            why = f"does not fit JSON's {glob}, which rules see as '{python}'"
            yield glob, why, f"List '{python}' too."
        elif _OPERATOR.match(glob):
            remedy = "List the values. For 'all but these', follow a wide rule with an exception."
            yield glob, "is read as text, since a glob cannot compare or negate", remedy
        else:
            yield from _in_other_syntax((glob,), has_pipes=key in ("command", "cmd", "script"))


def _in_other_syntax(globs: Globs, *, has_pipes: bool = False) -> Iterator[_Misreading]:
    for glob in globs:
        is_choice = _CHOICES.search(glob) or (not has_pipes and _BARE_CHOICES.fullmatch(glob))
        if is_choice or _REGULAR_EXPRESSION.search(glob):
            yield glob, "is read as a glob, not as a regular expression or a list", _remedy(glob)


def _remedy(glob: str) -> str:
    """The list that was meant, if alternatives are all that is wrong."""
    is_bare = _BARE_CHOICES.fullmatch(glob) and not _CHOICES.search(glob)
    globs = glob.split("|") if is_bare else [glob]
    while len(globs) <= _MOST_CHOICES and any(map(_CHOICES.search, globs)):
        globs = [choice for each in globs for choice in _spelled_out(each)]
    if not 1 < len(globs) <= _MOST_CHOICES or _REGULAR_EXPRESSION.search(glob) or ".*" in glob:
        return _ONLY_GLOBS
    return f"Write {json.dumps(globs, ensure_ascii=False)}."


def _spelled_out(glob: str) -> list[str]:
    if not (found := _CHOICES.search(glob)):
        return [glob]
    choices = re.split(r", ?|\|", found[1] or found[2])
    return [glob[: found.start()] + choice + glob[found.end() :] for choice in choices]
