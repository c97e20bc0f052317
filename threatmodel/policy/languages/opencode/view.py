"""A file's rules, as opencode reads them."""

from threatmodel.core.words import counted
from threatmodel.policy.documents import Policy
from threatmodel.policy.view import effect_cell
from threatmodel.render.blocks import Block, Heading, Table, Text


def describe(policy: Policy) -> list[Block]:
    rules = counted(len(policy.rules), "rule")
    rows = [
        (rule.location.line if rule.location else None, effect_cell(rule.effect), rule.name)
        for rule in policy.rules
    ]
    return [
        Heading(policy.name, 1),
        Text(f"{rules} in opencode's {policy.layer} layer. The last that matches decides."),
        Table(("Line", "Effect", "Rule"), rows, limit=100),
    ]
