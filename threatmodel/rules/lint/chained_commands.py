"""An allow for one shell command that also lets others be chained to it."""

from collections.abc import Iterator

from threatmodel.core.findings import Finding
from threatmodel.policy.conditions import (
    ArgumentFits,
    ParseCondition,
)
from threatmodel.policy.globs import literal_text
from threatmodel.policy.languages.interface import Subject
from threatmodel.policy.proofs.harm import Harm
from threatmodel.policy.proofs.programs import runs_placeholder
from threatmodel.policy.proofs.search import Wins, find_call
from threatmodel.policy.rules import Rule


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
    """Whether it matches commands by a part of them, so that more could be chained on."""
    texts = [
        step.globs
        for step in rule.steps
        if isinstance(step, ArgumentFits) and step.key == "command"
    ]
    if any(all(literal_text(glob) is not None for glob in globs) for globs in texts):
        return False
    by_parse = any(isinstance(step, ParseCondition) for step in rule.steps)
    return by_parse or any("*" not in globs for globs in texts)
