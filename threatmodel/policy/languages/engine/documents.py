"""Reads Markdown documents exactly as the engine reads them, and bare lists of rules."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from threatmodel.core.errors import InputError, Location, Problem
from threatmodel.core.files import read_text
from threatmodel.core.findings import Finding
from threatmodel.policy.documents import LIST_SUFFIXES, Policy
from threatmodel.policy.languages.engine.compiling import compile_rule
from threatmodel.policy.languages.engine.fences import Fence, fences
from threatmodel.policy.languages.engine.idle_rules import idle_rules, no_rule_read, other_program
from threatmodel.policy.languages.engine.quirks import repeated_key, rule_findings
from threatmodel.policy.syntax import Decoded, UnreadableError, decode, decode_node

# The engine's limits. A document past one of them fails closed.
MAX_DOCUMENT_BYTES = 1024 * 1024
MAX_BLOCK_BYTES = 64 * 1024
MAX_RULES = 500

MAX_LIST_BYTES = 4 * 1024 * 1024


class EnginePolicy(Policy):
    language = "engine"

    @cached_property
    def warnings(self) -> tuple[Finding, ...]:
        broken = (
            Finding(
                "broken-policy",
                "critical",
                f"{problem.message} The engine would deny EVERY call in this policy's scope, "
                "even in dry_run, and refuses to save such a document.",
                (self.name, problem.message),
                location=problem.location,
                remedy="Correct it before you rely on any result.",
            )
            for problem in self.problems
        )
        odd_rules = (finding for rule in self.rules for finding in rule_findings(rule))
        return (*broken, *odd_rules, *self.notes)


def read_document(path: Path, lenient: bool) -> Policy:
    """Read a Markdown policy, or a bare list of rules in a .yaml or .json file."""
    is_list = path.suffix.lower() in LIST_SUFFIXES
    text = read_text(path, MAX_LIST_BYTES) if is_list else read_text(path)
    policy = (parse_rule_list if is_list else parse_markdown)(text, str(path))
    if policy.rules or policy.problems or (policy.has_list and not policy.notes):
        return policy
    finding = no_rule_read(text, path)
    if not lenient:
        raise InputError(f"{finding.message} {finding.remedy}", finding.location)
    return replace(policy, notes=(finding, *policy.notes))


def parse_markdown(text: str, file: str = "policy.md") -> Policy:
    """Mistakes go into `problems` and raise nothing, since the engine runs a broken document."""
    name = Path(file).name
    if _size(text) > MAX_DOCUMENT_BYTES:
        return EnginePolicy(
            name, problems=(Problem("The document is over 1 MiB.", Location(file)),)
        )
    blocks = list(fences(text))
    read = {
        block.line: part
        for number, block in enumerate(blocks, start=1)
        if block.runs and (part := _read_block(block, number, file))
    }
    rules = tuple(rule for part in read.values() for rule in part.rules)
    problems = [problem for part in read.values() for problem in part.problems]
    notes = [note for part in read.values() for note in part.notes]
    ran = {line for line, part in read.items() if part.rules or part.problems}
    notes += idle_rules(text, blocks, ran, file)
    if len(rules) > MAX_RULES:
        message = f"The document has {len(rules)} rules, and the limit is {MAX_RULES}."
        problems.append(Problem(message, rules[MAX_RULES].location))
    return EnginePolicy(name, rules, tuple(problems), tuple(notes), has_list=bool(read))


def parse_rule_list(text: str, file: str = "rules.yaml") -> Policy:
    """The engine never sees such a file, so one that is no list of rules is bad input."""
    try:
        decoded = decode(text, Location(file))
    except UnreadableError as error:
        place = Location(file, error.line + 1)
        raise InputError(f"cannot be read: {other_program(text) or error}.", place) from None
    if not isinstance(decoded.value, list) and (why := other_program(text)):
        raise InputError(f"gives no rules: {why}.", Location(file))
    return _rule_list(decoded, file, 1)


def rules_from_node(node: yaml.Node, file: str) -> Policy:
    """Rules written in place in another YAML file, typed as the engine would type them."""
    place = Location(file, node.start_mark.line + 1)
    try:
        return _rule_list(decode_node(node, place), file, place.line)
    except UnreadableError as error:
        raise InputError(f"these rules cannot be read: {error}.", place) from None


def policy_of(rules: Iterable[Mapping[str, Any]], name: str = "rules") -> Policy:
    """Rules that a program made."""
    return EnginePolicy(name, tuple(map(compile_rule, rules)))


def _rule_list(decoded: Decoded, file: str, line: int | None) -> Policy:
    if not isinstance(decoded.value, list | None):
        message = "expected a list of rules, each with a 'match' and an 'effect'."
        raise InputError(message, Location(file, line))
    policy = _items(decoded, file, 1, "The list")
    if policy.problems:
        raise InputError(policy.problems)
    return policy


def _read_block(block: Fence, number: int, file: str) -> Policy | None:
    """None if the engine passes over the block, as it holds no list."""
    label = f"Block {number} (```{block.language}, line {block.line})"

    def broken(what: str, line: int = block.line) -> Policy:
        return EnginePolicy(file, problems=(Problem(f"{label} {what}.", Location(file, line)),))

    whole = "\n".join(block.body).lstrip("\ufeff")
    # The engine strips the body, which unindents the first line of an indented block.
    body = whole.strip()
    first_line = block.line + 1 + whole.count("\n", 0, len(whole) - len(whole.lstrip()))
    if _size(body) > MAX_BLOCK_BYTES:
        return broken("is over 64 KiB")
    if not block.closed:
        return broken("is never closed")
    try:
        decoded = decode(body, Location(file, block.line))
    except UnreadableError as error:
        return broken(f"is neither JSON nor YAML: {error}", first_line + error.line)
    value = decoded.value
    if isinstance(value, list):
        return _items(decoded, file, first_line, label)
    if isinstance(value, dict) and ("match" in value or "effect" in value):
        return broken("holds a rule that is not in a list")
    if block.language == "policy" and value is not None:
        return broken("is not a list of rules")
    return None


def _items(decoded: Decoded, file: str, first_line: int, label: str) -> Policy:
    rules, problems = [], []
    for item, line in zip(decoded.value or (), decoded.item_lines, strict=True):
        place = Location(file, first_line + line)
        if isinstance(item, dict):
            rules.append(compile_rule(item, place))
        else:
            problems.append(Problem(f"{label} has an item that is not a rule.", place))
    has_list = decoded.value is not None
    notes = (
        repeated_key(key, Location(file, first_line + at)) for key, at in decoded.repeated_keys
    )
    return EnginePolicy(Path(file).name, tuple(rules), tuple(problems), tuple(notes), has_list)


def _size(text: str) -> int:
    return len(text.encode(errors="ignore"))
