"""What the engine accepts without a word, although its author cannot have meant it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from threatmodel.core.errors import Location, did_you_mean, nearest
from threatmodel.core.findings import Finding
from threatmodel.core.terms import ORIGINS, PROVENANCES
from threatmodel.policy.fences import Fence
from threatmodel.policy.rules import Rule

_RULE_KEYS = ("id", "reason", "effect", "match")
_MATCH_KEYS = ("tool", "provenance", "source", "args", "command")
_COMMAND_KEYS = ("any_program", "pipes_into", "program", "args_all_of", "args_any_of")
_EFFECT_LINE = re.compile(r"""\beffect["']?\s*:\s*["']?(?:allow|ask|deny)\b""", re.IGNORECASE)
# The engine's own way to show a rule without running it.
_EXAMPLE_LANGUAGE = "text"


def rule_findings(rule: Rule) -> Iterator[Finding]:
    def finding(check: str, key: str, message: str, remedy: str) -> Finding:
        subject = (key,) if rule.id else (key, repr(rule.raw))
        text = f"In {rule.name}, {message}"
        return Finding(check, "high", text, subject, rule.id, None, rule.location, remedy.strip())

    if rule.fault:
        reach = "every call" if len(rule.steps) == 1 else "each call that gets that far"
        message = f"{rule.fault.reason}. The engine denies {reach}, even in dry_run."
        yield finding("malformed-rule", "", message, "Correct the rule.")
    if not isinstance(match := rule.raw.get("match"), dict):
        return
    for key, message, remedy in _ignored_keys(rule.raw, match):
        yield finding("ignored-key", key, message, remedy)
    for key, message, remedy in _dead_values(match):
        yield finding("never-matches", key, f"{message}, so the rule never matches.", remedy)


def _ignored_keys(raw: Mapping[Any, Any], match: dict[Any, Any]) -> Iterator[tuple[str, str, str]]:
    wider = "so the rule matches more calls than it seems to."
    for key in map(str, raw):
        if key not in _RULE_KEYS and nearest(key, (*_RULE_KEYS, *_MATCH_KEYS)) in _MATCH_KEYS:
            yield key, f"the engine ignores '{key}' outside 'match', {wider}", "Move it there."
    command = match["command"] if isinstance(match.get("command"), dict) else {}
    for written, known in ((match, _MATCH_KEYS), (command, _COMMAND_KEYS)):
        for key in map(str, written):
            if key not in known:
                hint = did_you_mean("source" if key == "origin" else key, known)
                yield key, f"the engine ignores the key '{key}', {wider}", hint
    for key in ("args_all_of", "args_any_of"):
        if key in command and "program" not in command:
            yield key, f"the engine ignores '{key}' without 'program', {wider}", "Add 'program'."
        elif command.get(key) == []:
            yield key, f"the engine ignores an empty '{key}', {wider}", "List the arguments."


def _dead_values(match: dict[Any, Any]) -> Iterator[tuple[str, str, str]]:
    for key, valid in (("provenance", PROVENANCES), ("source", ORIGINS)):
        if key in match and match[key] not in valid:
            remedy = f"Write exactly '{valid[0]}' or '{valid[1]}': no list, glob or capitals."
            yield key, f"no call has the {key} {match[key]!r}", remedy
    lists = [("tool", match.get("tool"))]
    if isinstance(match.get("args"), dict):
        lists += match["args"].items()
    if isinstance(match.get("command"), dict):
        lists += [(key, match["command"].get(key)) for key in _COMMAND_KEYS[:3]]
    for key, value in lists:
        if value == []:
            yield str(key), f"'{key}' is an empty list", "List the values, or remove the rule."


def repeated_key(key: str, place: Location) -> Finding:
    message = f"The key '{key}' is given twice, and the engine ignores all but the last."
    return Finding("ignored-key", "high", message, (key,), location=place, remedy="Keep one.")


def idle_rules(text: str, blocks: list[Fence], ran: set[int], file: str) -> Iterator[Finding]:
    """Rules in a document that never run. `ran` has the lines that open blocks which gave rules."""
    block_at = {
        line: block
        for block in blocks
        for line in range(block.line, block.line + len(block.body) + 2)
    }
    reported: set[tuple[int, str]] = set()
    for number, line in enumerate(text.splitlines(), start=1):
        block = block_at.get(number)
        if not _EFFECT_LINE.search(line):
            continue
        if block is None and "`" not in line:
            why = "it is not in a block fenced by backticks and indented by at most three spaces"
        elif block is None or block.line in ran or block.language == _EXAMPLE_LANGUAGE:
            continue
        elif block.runs:
            why = "its block does not hold a plain list of rules"
        else:
            why = f"the engine does not run a block marked '{block.language}'"
        if (key := (block.line if block else 0, why)) not in reported:
            reported.add(key)
            yield Finding(
                "fence-not-run",
                "high",
                f"This looks like a rule, but {why}.",
                (line.strip(),),
                location=Location(file, block.line if block else number),
                remedy="Put rules in a ```policy block, and examples in a ```text block.",
            )
