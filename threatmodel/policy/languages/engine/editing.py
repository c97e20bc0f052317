"""One of the engine's rules as text that a person edits, comments included."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from textwrap import dedent, indent
from typing import Any

import yaml

from threatmodel.core.errors import InputError, Location
from threatmodel.core.terms import Effect
from threatmodel.policy.rules import Rule
from threatmodel.policy.syntax import UnreadableError, decode

RawRule = Mapping[Any, Any]

_DASH = re.compile(r"^( *)-(?: |$)", re.MULTILINE)
_EFFECT = re.compile(r"""(\beffect["']?: *["']?)\w+""")


def placeholder_rule(rule_id: str) -> str:
    """A rule that matches nothing yet."""
    return rule_text({"id": rule_id, "match": {"tool": "name_of_a_tool"}, "effect": "ask"})


def rule_label(rule: RawRule) -> str:
    return f"{rule.get('effect')}: {rule.get('id') or rule.get('match')}"


def rule_text(rule: RawRule) -> str:
    options: dict[str, Any] = {"sort_keys": False, "default_flow_style": None, "width": 10**9}
    text = yaml.safe_dump(dict(rule), allow_unicode=True, **options)
    # YAML writes some characters as line ends, which a text box would not keep apart.
    plain = text.replace("\n", "").isprintable() and "\n\n" not in text
    return str(text if plain else yaml.safe_dump(dict(rule), default_style='"', **options))


def tidied(text: str) -> str:
    """Typed text in a form that can stand in a list of rules. Raises `InputError` if no rule."""
    rule = parse_rule(text)
    tidy = dedent(text).strip("\n").rstrip() + "\n"
    for attempt in (_without_dash(tidy), tidy):
        with suppress(UnreadableError, InputError):
            listed = decode(as_item(attempt), Location("the rule")).value
            if repr(listed) == repr([rule]) and _reads_as(attempt, rule):
                return attempt
    return _comments(text) + rule_text(rule)


def as_item(text: str, depth: int = 0) -> str:
    """A rule's text as an item of a YAML list, indented by `depth`."""
    lines = text.splitlines(keepends=True)
    first = next(at for at, line in enumerate(lines) if line.strip()[:1] not in ("", "#"))
    body = indent("".join(lines[first:]), "  ")
    return indent("".join(lines[:first]) + "- " + body[2:], " " * depth)


def with_effect(text: str, effect: Effect) -> str:
    wanted = {**parse_rule(text), "effect": effect}
    for found in _EFFECT.finditer(text):
        if _reads_as(changed := text[: found.end(1)] + effect + text[found.end() :], wanted):
            return changed
    return _comments(text) + rule_text(wanted)


def lines_of(rule: Rule, lines: Sequence[str]) -> range | None:
    """Which of its file's lines hold a rule and its comments, if it has them to itself."""
    at = (rule.location.line or 0) - 1 if rule.location else -1
    if not 0 <= at < len(lines) or not (dash := _DASH.match(lines[at])):
        return None
    start, stop = at, at + 1
    while start and lines[start - 1].startswith(f"{dash[1]}#"):
        start -= 1
    while stop < len(lines) and (lines[stop].startswith(f"{dash[1]} ") or not lines[stop].strip()):
        stop += 1
    while not lines[stop - 1].strip():
        stop -= 1
    return range(start, stop) if _reads_as(_text_in(lines[start:stop]), rule.raw) else None


def written_text(rule: Rule, lines: Sequence[str]) -> str:
    """A rule as its author wrote it in these lines, or else written afresh."""
    span = lines_of(rule, lines)
    return _text_in(lines[span.start : span.stop]) if span else rule_text(rule.raw)


def _text_in(lines: Sequence[str]) -> str:
    return _without_dash(dedent("".join(f"{line}\n" for line in lines)).rstrip() + "\n")


def _without_dash(text: str) -> str:
    dash = _DASH.search(text)
    if not dash or dash[1] or _comments(above := text[: dash.start()]).split() != above.split():
        return text
    return above + re.sub("(?m)^  ", "", text[dash.end() :])


def _comments(text: str) -> str:
    found = (re.search(r"(?:^|\s)(#.*)", line) for line in text.splitlines())
    return "".join(f"{each[1]}\n" for each in found if each)


def _reads_as(text: str, rule: RawRule) -> bool:
    with suppress(InputError):
        # Compared as text, since 1, 1.0 and True are equal in Python and differ as globs.
        return repr(parse_rule(text)) == repr(dict(rule))
    return False


@lru_cache(maxsize=8192)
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
