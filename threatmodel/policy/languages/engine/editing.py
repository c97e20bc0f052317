"""One of the engine's rules as text that a person edits."""

from collections.abc import Mapping
from typing import Any

import yaml

from threatmodel.core.errors import InputError, Location
from threatmodel.policy.syntax import UnreadableError, decode

RawRule = Mapping[Any, Any]


def placeholder_rule(rule_id: str) -> RawRule:
    """A rule that matches nothing yet."""
    return {"id": rule_id, "match": {"tool": "name_of_a_tool"}, "effect": "ask"}


def rule_label(rule: RawRule) -> str:
    return f"{rule.get('effect')}: {rule.get('id') or rule.get('match')}"


def rule_text(rule: RawRule) -> str:
    return yaml.safe_dump(dict(rule), sort_keys=False, default_flow_style=None, allow_unicode=True)


def parse_rule(text: str) -> RawRule:
    try:
        decoded = decode(text, Location("the rule"))
    except UnreadableError as error:
        raise InputError(f"Not applied: line {error.line + 1} cannot be read: {error}.") from None
    rule = decoded.value
    if isinstance(rule, list) and len(rule) == 1:  # As pasted from a policy.
        rule = rule[0]
    if not isinstance(rule, dict):
        raise InputError("Not applied: expected one rule, with a 'match' and an 'effect'.")
    for key, line in decoded.repeated_keys:
        raise InputError(f"Not applied: line {line + 1} repeats '{key}'.")
    return rule
