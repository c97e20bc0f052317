"""Mistakes in rules about shell commands."""

from collections.abc import Iterator

from threatmodel.core.findings import Finding
from threatmodel.policy.conditions import (
    AnyProgram,
    ArgumentFits,
    ParseCondition,
    PipesInto,
    ProgramFits,
)
from threatmodel.policy.globs import literal_runs, literal_text
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.proofs.programs import runs_placeholder
from threatmodel.policy.proofs.search import Wins, find_call
from threatmodel.policy.rules import Rule
from threatmodel.policy.shell.programs import WRAPPERS
from threatmodel.rules.lint.subjects import Subject


def chained_commands(subject: Subject) -> Iterator[Finding]:
    rule = subject.rule
    if rule.effect != "allow" or not _leaves_room(rule):
        return
    found = find_call(Wins(subject.ruleset, rule), harm=Harm(shell=True))
    if found.call and runs_placeholder(str(found.call.args["command"])):
        yield subject.finding(
            "chained-command",
            "high",
            f"{rule.name} also allows any program that is chained to the command it is meant for.",
            "List whole commands under args.command, with no wildcard.",
            found.call,
        )
    elif not found.proved:
        yield subject.undecided("allows a chained command")


def _leaves_room(rule: Rule) -> bool:
    """Whether it picks out commands, and by something less than their whole text."""
    texts = [
        step.globs
        for step in rule.steps
        if isinstance(step, ArgumentFits) and step.key == "command"
    ]
    if any(all(literal_text(glob) is not None for glob in globs) for globs in texts):
        return False
    by_parse = any(isinstance(step, ParseCondition) for step in rule.steps)
    return by_parse or any("*" not in globs for globs in texts)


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
