"""Lint findings, each with its place, its remedy and a call that shows it."""

from collections import Counter

from threatmodel.core.findings import Finding
from threatmodel.core.words import counted, listed
from threatmodel.policy.call import Call
from threatmodel.policy.wording import call_words
from threatmodel.render.blocks import TONES, Block, Bullets, Callout, Heading, Text
from threatmodel.rules.lint.all_checks import Lint

_BRIEF_FINDINGS = 3


def describe(lint: Lint) -> list[Block]:
    return [_answer(lint), *(block for each in lint.findings for block in _finding(each, lint))]


def brief(lint: Lint) -> list[Block]:
    worst = lint.findings[:_BRIEF_FINDINGS]
    return [_answer(lint), *(block for each in worst for block in _finding(each, lint))]


def _finding(finding: Finding, lint: Lint) -> list[Block]:
    place = f"{finding.location}: " if finding.location else ""
    lines: list[str | Text] = [Text(finding.message, TONES[finding.severity])]
    if finding.witness:
        lines.append(
            f"For example: {call_words(Call(**finding.witness), provenance=lint.has_taint)}"
        )
    if finding.remedy:
        lines.append(finding.remedy)
    return [Heading(f"{place}{finding.check} ({finding.severity})", 3), Bullets(lines)]


def _answer(lint: Lint) -> Callout:
    rules = counted(lint.rules, "rule")
    if not lint.findings:
        return Callout(f"No findings in {rules}.", "good")
    counts = Counter(finding.severity for finding in lint.findings)
    kinds = listed(f"{number:,} {severity}" for severity, number in counts.items())
    text = f"{counted(len(lint.findings), 'finding')} in {rules}: {kinds}."
    if lint.failing:
        return Callout(f"Some rules may not do what their author meant. {text}", "bad")
    return Callout(f"Only small things need a look. {text}", "plain")
