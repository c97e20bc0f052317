"""A `prefix_rule`, and the rule that it is compiled to."""

import json
import shlex
from collections.abc import Iterable, Sequence
from itertools import product

from threatmodel.core.errors import Location
from threatmodel.core.terms import Effect
from threatmodel.core.words import shortened
from threatmodel.policy.conditions import ArgumentFits, ToolFits
from threatmodel.policy.globs import Globs, escape
from threatmodel.policy.rules import Rule

SHELL_TOOL = "exec_command"
EFFECT_OF: dict[str, Effect] = {"allow": "allow", "prompt": "ask", "forbidden": "deny"}
DECISION_OF = {effect: decision for decision, effect in EFFECT_OF.items()}

Words = tuple[str, ...]
Pattern = tuple[Words, ...]
"""For each word at the start of a command, its alternatives."""


def one_way(words: Iterable[str]) -> Pattern:
    return tuple((word,) for word in words)


def spellings(pattern: Pattern) -> list[Words]:
    return list(product(*pattern))


def globs_of(prefixes: Iterable[Sequence[str]]) -> Globs:
    """Rules see a command's words quoted in one way, so a space ends a word only between two."""
    texts = (escape(shlex.join(words)) for words in prefixes)
    return tuple(dict.fromkeys(glob for text in texts for glob in (text, f"{text} *")))


def pattern_text(pattern: Pattern) -> str:
    return _literal([each[0] if len(each) == 1 else each for each in pattern])


def prefix_rule(
    pattern: Pattern, effect: Effect, reason: str | None = None, location: Location | None = None
) -> Rule:
    steps = (ToolFits((SHELL_TOOL,)), ArgumentFits("command", globs_of(spellings(pattern))))
    name = f"{DECISION_OF[effect]} {shortened(pattern_text(pattern), 120)}"
    return Rule(name, effect, steps, location, reason, {"pattern": pattern})


def pattern_of(rule: Rule) -> Pattern:
    """Empty for a rule that is built in, or that stands for a setting."""
    pattern: Pattern = rule.raw.get("pattern", ())
    return pattern


def prefixes_of(rules: Iterable[Rule], *effects: Effect) -> list[Words]:
    patterns = (pattern_of(rule) for rule in rules if rule.effect in effects)
    return list(dict.fromkeys(words for each in patterns if each for words in spellings(each)))


def rule_line(pattern: Pattern, effect: Effect, reason: str | None = None) -> str:
    why = f", justification={_literal(reason)}" if reason and reason.strip() else ""
    return f'prefix_rule(pattern={pattern_text(pattern)}, decision="{DECISION_OF[effect]}"{why})'


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
