"""What Claude Code decides by itself. `split` marks a part, and the rule for that mark decides."""

from functools import cache

from threatmodel.core.terms import Effect
from threatmodel.policy.conditions import ArgumentFits
from threatmodel.policy.evaluate import Texts
from threatmodel.policy.rules import Rule

ALLOWANCES = {
    "read-only": "Claude Code knows that this only reads.",
    "in the project": "The file is in a working folder.",
    "accepted edit": "acceptEdits mode allows this change in a working folder.",
    "own file": "Claude Code keeps this file for itself.",
    "documentation host": "Claude Code fetches from this host without asking.",
    "needs no permission": "Claude Code does not ask about this tool.",
    "no objection": "No rule objects.",
}
CHECKS = {
    "syntax": "Claude Code cannot parse the line.",
    "group": "No rule can allow a group in brackets or braces.",
    "control flow": "No rule can allow `for`, `case` or a function.",
    "substitution": "No rule can allow a command substitution.",
    "variable": "No rule can allow a line that sets or reads this variable.",
    "escape": "An escape, or a # at the start of a quoted line, could hide a file's name.",
    "equals": "No rule can allow a word such as `=ls`, for which zsh puts a program's path.",
    "braces": "No rule can allow a brace expansion.",
    "heredoc": "No rule can allow a heredoc with an unquoted marker, or with more on its line.",
    "background": "No rule can allow `&`.",
    "runs commands": "This can run other commands, or delete files.",
    "changes folder": "After this change of folder, Claude Code cannot tell what is touched.",
    "copied in": "A copy from outside the working folders needs leave to edit its source.",
    "unclear files": "Claude Code cannot tell which files this touches.",
}
"""They ask despite a rule for the command. A rule for all of `Bash` lifts them."""
GUARDS = {
    "protected path": "Claude Code asks before any change to this file.",
    "critical removal": "Claude Code asks before this folder is removed, in every mode.",
    "removal in a script": "A script for a shell removes files, and has a part that is denied.",
    "plan mode": "In plan mode, edits and MCP tools ask even when they are allowed.",
    "kept to the project": "The settings keep commands to the working folders.",
    "new host": "The sandbox asks before a command reaches a host that is not in allowedDomains.",
}
"""They ask despite any allow rule."""
BLOCKS = {
    "outside the project": "The settings block files outside the project.",
    "denied host": "The settings keep the sandbox from this host.",
    "host not allowed": "Under strictAllowlist, the sandbox reaches only allowedDomains.",
}


def _rules(effect: Effect, reasons: dict[str, str]) -> tuple[Rule, ...]:
    return tuple(
        Rule(mark, effect, (ArgumentFits("mark*", (mark,)),), reason=reason)
        for mark, reason in reasons.items()
    )


ALLOWING = _rules("allow", ALLOWANCES)
CHECKING = _rules("ask", CHECKS)
BYPASSING = _rules("allow", {"bypass": "bypassPermissions mode asks only under an ask rule."})
SANDBOXING = _rules("allow", {"sandbox": "A command in the sandbox runs without a prompt."})
GUARDING = _rules("ask", GUARDS)
BLOCKING = _rules("deny", BLOCKS)
(LEAVING,) = _rules("ask", {"leaves the sandbox": "Only a rule that names it spares the prompt."})
BUILT_IN = (*ALLOWING, *CHECKING, *BYPASSING, *SANDBOXING, *GUARDING, *BLOCKING, LEAVING)


@cache
def marks(*names: str | None) -> Texts:
    """As arguments of a part."""
    given = dict.fromkeys(filter(None, names))
    return tuple((f"mark {n + 1}" if n else "mark", name) for n, name in enumerate(given))
