"""Lint checks for the mistakes that come from the engine's shell parser."""

from collections.abc import Iterator, Sequence

from threatmodel.core.findings import Finding
from threatmodel.policy.conditions import UNPARSEABLE, AnyProgram, PipesInto, ProgramFits, ToolFits
from threatmodel.policy.globs import escape, fits, is_literal, literal_runs
from threatmodel.policy.languages.interface import Subject
from threatmodel.policy.proofs.search import FailsClosed, find_call
from threatmodel.policy.rules import tool_globs
from threatmodel.policy.shell.programs import WRAPPERS

_BASELINE_SHELL = "bash"


def unseen_programs(subject: Subject) -> Iterator[Finding]:
    """Names that the engine's parser does not report as a program."""
    globs = dict.fromkeys(
        glob
        for step in subject.rule.steps
        if isinstance(step, AnyProgram | PipesInto | ProgramFits)
        for glob in (step.program if isinstance(step, ProgramFits) else step.globs)
    )
    for glob in globs:
        if glob in WRAPPERS:
            why = "the engine skips that word, and takes the next one for the program"
            remedy = f"Match the text instead, as in args: {{command: '*{glob} *'}}."
        elif any("/" in run for run in literal_runs(glob)):
            why, remedy = "the engine drops a program's folder", "Give its name alone."
        elif " " in glob.strip():
            why, remedy = "a program is one word", "Put the rest under args_all_of."
        else:
            continue
        message = f"In {subject.rule.name}, the program '{glob}' is not matched: {why}."
        yield subject.finding("unseen-program", "high", message, remedy, about=glob)


def unparseable_commands(subject: Subject, shells: Sequence[str]) -> Iterator[Finding]:
    """The baseline parses only bash. A `command` condition brings that to other tools."""
    rule = subject.rule
    if UNPARSEABLE not in rule.steps:
        return
    globs = tool_globs(rule)
    tools = [*filter(is_literal, globs), *(shell for shell in shells if fits(globs, shell))]
    if not (tool := next((name for name in tools if name.lower() != _BASELINE_SHELL), None)):
        return
    fails = FailsClosed(subject.ruleset, rule, UNPARSEABLE)
    if call := find_call(fails, fixed=[ToolFits((escape(tool),))]).call:
        yield subject.finding(
            "fails-closed",
            "medium",
            f"Because of {rule.name}, a {tool} command that the engine cannot parse, such as a "
            "quoted here-document, is denied even in dry_run.",
            "Match the text under args.command instead, if that blocks honest work.",
            call,
        )
