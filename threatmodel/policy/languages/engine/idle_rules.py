"""Text in a policy file that looks like rules and never runs, and why."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from threatmodel.core.errors import Location
from threatmodel.core.findings import Finding
from threatmodel.policy.languages.engine.fences import Fence, fences

_OTHER_PROGRAMS = {
    "Codex": re.compile(r"\bprefix_rule\s*\("),
    "Claude Code": re.compile(r'"permissions"\s*:'),
    "opencode": re.compile(r'"permission"\s*:'),
    "Gemini CLI": re.compile(r"\[\[rule\]\]"),
}
_EFFECT = re.compile(r"""\beffect["']?\s*[:=]\s*["']?(?:allow|ask|deny)\b""", re.IGNORECASE)
# In a code block, `effect:` or `match:` is enough to suggest a rule. In prose it is not.
_RULE_KEY = re.compile(r"""(?:^|[-{,])\s*+["']?(?:effect|match)["']?\s*:""")
_INLINE_CODE = re.compile(r"(?<!`)(`{1,2})[^`]+\1(?!`)")
# The engine's own way to show a rule without running it.
_EXAMPLE_LANGUAGE = "text"


def other_program(text: str) -> str | None:
    """Says whose rules these are, if they are in another program's syntax."""
    for name, pattern in _OTHER_PROGRAMS.items():
        if pattern.search(text):
            return f"it is in {name}'s syntax, which the engine does not read"
    return None


def idle_rules(text: str, blocks: Sequence[Fence], ran: set[int], file: str) -> Iterator[Finding]:
    """`ran` has the first line number of each block that the engine read rules from."""
    for line, written, why in _idle(text, blocks, ran):
        yield Finding(
            "fence-not-run",
            "high",
            f"This looks like a rule, but {why}.",
            (written,),
            location=Location(file, line),
            remedy="Put rules in a ```policy block, and examples in a ```text block.",
        )


def no_rule_read(text: str, path: Path) -> Finding:
    """For a file that gave no rule: the likeliest cause."""
    blocks, line = list(fences(text)), None
    if first := next(_idle(text, blocks, set()), None):
        line, _, why = first
        cause = f"This looks like a rule, but {why}"
    elif not text.strip():
        cause = "The file is empty"
    elif any(block.language == _EXAMPLE_LANGUAGE for block in blocks):
        cause = "A block marked 'text' is only an example"
    else:
        cause = "It holds no list of rules"
    return Finding(
        "no-rule-read",
        "high",
        f"No rule is read from this policy. {cause}.",
        (path.name,),
        location=Location(str(path), line),
        remedy="Rules are a list in a ```policy block, or in a .yaml or .json file. "
        "If you mean it to have none, write that list as [].",
    )


def _idle(text: str, blocks: Sequence[Fence], ran: set[int]) -> Iterator[tuple[int, str, str]]:
    """A line number, the text that looks like a rule and the cause, once for each block."""
    lines = dict(enumerate(text.splitlines(), start=1))
    for block in blocks:
        for number in range(block.line, block.line + len(block.body) + 2):
            lines.pop(number, None)
        rule_like = (line for line in block.body if _RULE_KEY.search(line) or _is_rule(line))
        if block.line not in ran and (line := next(rule_like, "")) and (why := _why_not(block)):
            yield block.line, line.strip(), other_program(line) or why
    for number, line in lines.items():
        if _is_rule(_INLINE_CODE.sub("", line)):
            yield number, line.strip(), other_program(line) or _why_unfenced(text)
            return


def _is_rule(line: str) -> bool:
    return bool(_EFFECT.search(line) or other_program(line))


def _why_not(block: Fence) -> str | None:
    if block.runs:
        return "its block does not hold a plain list of rules"
    if any(inner.runs and not inner.closed for inner in fences("\n".join(block.body))):
        return "the block that opens here is not closed, so it swallows the next"
    if block.language == _EXAMPLE_LANGUAGE:
        return None
    mark = f"marked '{block.language}'" if block.language else "with no language"
    return f"the engine does not run a block {mark}"


def _why_unfenced(text: str) -> str:
    if re.search(r"(?m)^ {0,3}~~~", text):
        return "the engine does not run a block fenced by tildes"
    return "it is not in a block fenced by backticks and indented by at most three spaces"
