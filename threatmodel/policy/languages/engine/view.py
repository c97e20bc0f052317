"""A policy, as the engine reads it."""

from threatmodel.core.words import counted
from threatmodel.policy.documents import Policy
from threatmodel.policy.view import rules_table
from threatmodel.render.blocks import Block, Heading, Text


def describe(policy: Policy) -> list[Block]:
    heading = Heading(policy.name, 1)
    if not policy.rules:
        return [heading, Text("The engine finds no rules in it.", "warn")]
    order = "tried after the engine's baseline. The last that matches decides."
    return [heading, Text(f"{counted(len(policy.rules), 'rule')}, {order}"), rules_table(policy)]
