"""A `.rules` file with some allows taken out, and all else kept."""

import json
import tokenize
from collections.abc import Collection, Iterator, Sequence
from io import StringIO

from threatmodel.policy.languages.codex.prefixes import pattern_of
from threatmodel.policy.languages.codex.rule_files import Made, RuleFile
from threatmodel.policy.languages.codex.starlark_syntax import StarlarkError, parse
from threatmodel.policy.rules import Rule


def without(text: str, allows: Collection[Rule]) -> str:
    """A statement that made one gives way to its comments, and a plain line for each other call."""
    gone = set(filter(None, map(pattern_of, allows)))
    made = RuleFile(text, "").made
    cut = [e for e in made if e.rule and e.rule.effect == "allow" and pattern_of(e.rule) in gone]
    kept = [each for each in made if each not in cut]
    try:
        statements = parse(text).body if cut else []
    except StarlarkError:
        return text
    spans = [range(each.lineno, (each.end_lineno or each.lineno) + 1) for each in statements]
    theirs = [span for span in spans if any(each.line in span for each in cut)]
    rest = _spelt_out(text, theirs, kept)
    if list(map(_plain, RuleFile(rest, "").made)) == list(map(_plain, kept)):
        return rest
    return _spelt_out(text, spans, kept)  # A later statement needed a variable that these set.


def _spelt_out(text: str, spans: Sequence[range], kept: Sequence[Made]) -> str:
    lines = text.split("\n")
    comments = dict(_comments(text)) if spans else {}
    end = "\r" * ("\r\n" in text)
    for span in reversed(_joined(spans)):
        own = [comments[number] for number in span if number in comments]
        own += (_plain(each) for each in kept if each.line in span)
        lines[span.start - 1 : span.stop - 1] = [each + end for each in own]
    return "\n".join(lines)


def _joined(spans: Sequence[range]) -> list[range]:
    """Statements can share a line."""
    joined: list[range] = []
    for span in spans:
        is_shared = joined and span.start in joined[-1]
        joined.append(range(joined.pop().start, span.stop) if is_shared else span)
    return joined


def _comments(text: str) -> Iterator[tuple[int, str]]:
    for token in tokenize.generate_tokens(StringIO(text).readline):
        if token.type == tokenize.COMMENT:
            yield token.start[0], token.string


def _plain(made: Made) -> str:
    given = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in made.given.items())
    return f"{made.function}({', '.join(given)})"
