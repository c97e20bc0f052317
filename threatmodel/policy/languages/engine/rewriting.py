"""Changes the rules in a file, and leaves its prose, comments and other rules as they are."""

import json
from collections.abc import Sequence

from threatmodel.policy.languages.engine.editing import as_item, lines_of, parse_rule, written_text
from threatmodel.policy.languages.engine.fences import fences
from threatmodel.policy.rules import Rule

Rewrite = tuple[Rule, Sequence[str]]
"""A rule, with the texts of the rules that are to stand in its place."""


def in_their_lines(text: str, rewrites: Sequence[Rewrite]) -> str | None:
    """None if a rule that changes shares its lines with something else."""
    lines, whole = text.splitlines(), text.splitlines(keepends=True)
    for rule, texts in sorted(rewrites, key=lambda each: -_line(each[0])):
        if list(texts) != [old := written_text(rule, lines)]:
            if not (span := lines_of(rule, lines)):
                return None
            depth = len(lines[span.start]) - len(lines[span.start].lstrip())
            same = "".join(f"{line}\n" for line in lines[span.start : span.stop])
            whole[span.start : span.stop] = [same if t == old else as_item(t, depth) for t in texts]
    return "".join(whole)


def rewritten(text: str, suffix: str, rewrites: Sequence[Rewrite]) -> str:
    """A policy document. Where a list is not written an item at a time, it is written afresh."""
    if (changed := in_their_lines(text, rewrites)) is not None:
        return changed
    every = [each for _, texts in rewrites for each in texts]
    if suffix.lower() == ".json":
        return json.dumps(list(map(parse_rule, every)), indent=2, default=str) + "\n"
    if suffix.lower() in (".yaml", ".yml"):
        return "".join(map(as_item, every)) or "[]\n"
    lines = text.splitlines(keepends=True)
    for fence in reversed(list(fences(text))):
        start, stop = fence.line, fence.line + len(fence.body)
        inside = [(rule, texts) for rule, texts in rewrites if start < _line(rule) <= stop]
        if any(list(texts) != [written_text(rule, text.splitlines())] for rule, texts in inside):
            opening = lines[start - 1][: lines[start - 1].rindex("`") + 1] + "policy\n"
            lines[start - 1 : stop] = [opening, *(as_item(t) for _, texts in inside for t in texts)]
    return "".join(lines)


def with_block(text: str, rules: Sequence[str]) -> str:
    """A Markdown document with these rules at its end."""
    return f"{text.rstrip()}\n\n```policy\n{''.join(map(as_item, rules))}```\n"


def _line(rule: Rule) -> int:
    return (rule.location and rule.location.line) or 0
