"""What the engine accepts without a word, although its author cannot have meant it."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from threatmodel.core.errors import Location, did_you_mean, nearest
from threatmodel.core.findings import Finding
from threatmodel.core.terms import ORIGINS, PROVENANCES
from threatmodel.core.words import listed
from threatmodel.policy.conditions import ArgumentFits
from threatmodel.policy.languages.engine.comparisons import meant_numbers
from threatmodel.policy.languages.engine.number_globs import number_globs
from threatmodel.policy.rules import Rule

_RULE_KEYS = ("id", "reason", "effect", "match")
_MATCH_KEYS = ("tool", "provenance", "source", "args", "command")
_COMMAND_KEYS = ("any_program", "pipes_into", "program", "args_all_of", "args_any_of")


def rule_findings(rule: Rule) -> Iterator[Finding]:
    def finding(check: str, key: str, message: str, remedy: str) -> Finding:
        return rule.finding(check, "high", f"In {rule.name}, {message}", remedy.strip(), key)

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
    for step in rule.steps:
        if isinstance(step, ArgumentFits) and (found := _comparisons(step)):
            yield finding(*found)


def _comparisons(step: ArgumentFits) -> tuple[str, str, str, str] | None:
    meant = {
        glob: numbers
        for glob in step.globs
        if (numbers := meant_numbers(step.key, glob)) is not None
    }
    if not meant:
        return None
    others = [glob for glob in step.globs if glob not in meant]
    written = listed(f"'{glob}'" for glob in meant)
    message = f"{written} can never match the numbers meant: a glob fits text and cannot compare."
    remedy = "List the values, or check the number in the tool itself."
    if globs := number_globs(interval for numbers in meant.values() for interval in numbers):
        remedy = f"For exactly those numbers, write {step.key}: {json.dumps([*others, *globs])}"
    return "misread-value" if others else "never-matches", step.key, message, remedy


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
