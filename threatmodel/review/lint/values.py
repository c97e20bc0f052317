"""Patterns that the engine takes in another sense than their author did."""

import re
from collections.abc import Iterator

from threatmodel.core.findings import Finding
from threatmodel.policy.conditions import ArgumentFits
from threatmodel.policy.globs import Globs, fits, literal_runs
from threatmodel.review.lint.subjects import Subject
from threatmodel.review.overlap import tool_globs

_IN_NO_TOOL_NAME = re.compile(r"[|,{}()^$\\\s]")
_OTHER_SYNTAX = re.compile(r"^\^|\.[*+].*\$$|\{[\w.*-]+(,[\w.*-]+)+\}|\([\w.-]+(\|[\w.-]+)+\)")
_AS_PYTHON = {"true": "True", "false": "False", "null": "None"}
_ONLY_GLOBS = "Only *, ? and [...] are special. Give alternatives as a list."


def misread_values(subject: Subject) -> Iterator[Finding]:
    rule = subject.rule
    found = [
        (glob, "is taken for the name of one tool", _ONLY_GLOBS)
        for glob in tool_globs(rule)
        if any(map(_IN_NO_TOOL_NAME.search, literal_runs(glob)))
    ]
    for step in rule.steps:
        if isinstance(step, ArgumentFits):
            found += _in_argument(step.globs)
    for glob, why, remedy in found:
        message = f"In {rule.name}, '{glob}' {why}."
        yield subject.finding("misread-value", "medium", message, remedy, about=glob)


def _in_argument(globs: Globs) -> Iterator[tuple[str, str, str]]:
    for glob in globs:
        if (python := _AS_PYTHON.get(glob)) and not fits(globs, python):
            why = f"does not fit JSON's {glob}, which rules see as '{python}'"
            yield glob, why, f"List '{python}' too."
        elif _OTHER_SYNTAX.search(glob):
            yield glob, "is read as a glob, with no anchors, groups or braces", _ONLY_GLOBS
