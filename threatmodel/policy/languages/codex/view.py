"""One of Codex's files, for people."""

from threatmodel.core.words import counted
from threatmodel.policy.documents import Policy
from threatmodel.policy.view import rules_table
from threatmodel.render.blocks import Block, Heading, Text


def describe(policy: Policy) -> list[Block]:
    rules = f"{counted(len(policy.rules), 'rule')} in Codex's {policy.layer} layer."
    summary = Text(f"{rules} The strictest that matches decides.")
    return [Heading(policy.name, 1), summary, *([rules_table(policy)] if policy.rules else [])]
