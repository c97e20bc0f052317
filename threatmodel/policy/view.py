"""A policy, as the engine reads it."""

from threatmodel.core.terms import Effect
from threatmodel.core.words import counted
from threatmodel.policy.documents import Policy
from threatmodel.policy.wording import rule_words
from threatmodel.render.blocks import Block, Heading, Table, Text, Tone

_TONES: dict[Effect, Tone] = {"allow": "plain", "ask": "warn", "deny": "bad"}


def effect_cell(effect: Effect) -> Text:
    return Text(effect, _TONES[effect])


def describe(policy: Policy) -> list[Block]:
    heading = Heading(policy.name, 1)
    if not policy.rules:
        return [heading, Text("The engine finds no rules in it.", "warn")]
    rows = [
        (
            rule.location.line if rule.location else None,
            rule.id,
            effect_cell(rule.effect),
            rule_words(rule),
            rule.reason,
        )
        for rule in policy.rules
    ]
    order = "after the engine's baseline. The last that matches decides."
    return [
        heading,
        Text(f"{counted(len(rows), 'rule')}, tried {order}"),
        Table(("Line", "Id", "Effect", "When", "Reason"), rows, limit=100),
    ]
