"""Lint for every language: a deny that an ordinary spelling of the same command gets past."""

import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace

from threatmodel.core.findings import Finding
from threatmodel.core.terms import Effect, Severity
from threatmodel.core.words import listed
from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import RuleSet, decide_call
from threatmodel.policy.rules import Rule
from threatmodel.policy.shell.programs import TooComplex

_OUTCOMES: tuple[tuple[Effect, Severity, str], ...] = (
    ("allow", "medium", "runs unasked"),
    ("ask", "low", "only asks"),
)


def spellings(command: str) -> Iterator[str]:
    """Ways in which agents write a command with no thought of evading anything."""
    if command.startswith("git ") and not command.startswith("git -C"):
        yield f"git -C .{command[3:]}"
    yield from (f"CI=true {command}", f"{command} 2>&1", f"bash -c {shlex.quote(command)}")
    yield from (f"cd . && {command}", f"timeout 30 {command}")


def covering_glob(command: str) -> str:
    """A pattern, with only stars for wildcards, that fits all the `spellings` of a command."""
    words = re.sub(r"[?[\]']|\bexample\b", "*", command).rstrip("*")
    return re.sub(r"\*+", "*", f"*{re.sub('^git ', 'git *', words)}*")


def evaded_deny(
    ruleset: RuleSet, rule: Rule, command: str, call: Callable[[str], Call], remedy: str
) -> Finding | None:
    """`command` is one that the rule denies, and `call` makes the whole call that runs a line.

    `remedy` gives the mended rule in the language's own syntax.
    """
    if _effect(ruleset, call(command)) != "deny":
        return None
    effects = {line: _effect(ruleset, call(line)) for line in spellings(command)}
    for effect, severity, outcome in _OUTCOMES:
        if lines := [line for line in effects if effects[line] == effect]:
            forms = listed((f"`{line}`" for line in lines[:4]), 4, last="or")
            message = f"{rule.name} denies `{command}`, but as {forms} it {outcome}."
            found = rule.finding("evaded-deny", severity, message, remedy)
            return replace(found, witness=call(lines[0]).to_json())
    return None


def _effect(ruleset: RuleSet, call: Call) -> Effect | None:
    try:
        decision = decide_call(ruleset, call)
    except TooComplex:
        return None
    return None if decision.doubt else decision.effect
