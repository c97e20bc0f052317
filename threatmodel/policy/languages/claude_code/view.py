"""A settings file, as Claude Code reads it."""

from threatmodel.core.words import counted
from threatmodel.policy.languages.claude_code.documents import ClaudeCodePolicy
from threatmodel.policy.view import effect_cell
from threatmodel.render.blocks import Block, Heading, Table, Text


def describe(policy: ClaudeCodePolicy) -> list[Block]:
    heading = Heading(policy.name, 1)
    if not policy.entries:
        return [heading, Text("Claude Code finds no rules in it.", "warn")]
    rows = [
        (
            entry.location.line if entry.location else None,
            effect_cell(entry.effect),
            entry.text,
            None if entry.rules or entry.is_exception else "never matches",
        )
        for entry in policy.entries
    ]
    about = f"{counted(len(rows), 'rule')} of Claude Code's, read as {policy.layer} settings."
    order = "A deny beats an ask, and an ask beats an allow."
    return [
        heading,
        Text(f"{about} {order}"),
        Table(("Line", "Effect", "Rule", "Note"), rows, limit=100),
    ]
