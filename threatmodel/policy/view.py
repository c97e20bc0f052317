"""Rules and effects as parts of a view."""

from threatmodel.core.terms import Effect
from threatmodel.policy.documents import Policy
from threatmodel.policy.evaluate import Decision
from threatmodel.policy.wording import rule_words
from threatmodel.render.blocks import Callout, Table, Text, Tone

_TONES: dict[Effect, Tone] = {"allow": "plain", "ask": "warn", "deny": "bad"}
_WOULD: dict[Effect, str] = {
    "allow": "let this go ahead",
    "ask": "ask a person first",
    "deny": "refuse this",
}


def effect_cell(effect: Effect) -> Text:
    return Text(effect, _TONES[effect])


def answer_callout(decision: Decision, why: str) -> Callout:
    """The consequence, and then the decision in the rules' own terms."""
    effect = decision.effect
    return Callout(f"The rules would {_WOULD[effect]}. Decision: {why}", _TONES[effect])


def rules_table(policy: Policy) -> Table:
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
    return Table(("Line", "Id", "Effect", "When", "Reason"), rows, limit=100)
