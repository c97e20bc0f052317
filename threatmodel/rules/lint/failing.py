"""What fails closed, and so blocks work even in dry_run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from threatmodel.core.findings import Finding
from threatmodel.policy.call import Call
from threatmodel.policy.conditions import UNPARSEABLE, ToolFits
from threatmodel.policy.documents import Policy
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.globs import escape, fits, is_literal
from threatmodel.policy.overlap import tool_globs
from threatmodel.policy.proofs.search import FailsClosed, find_call
from threatmodel.rules.lint.subjects import Subject

_BASELINE_SHELL = "bash"


def document_findings(policy: Policy) -> Iterator[Finding]:
    """What reading the document found, with a call that fails closed where there is one."""
    faulty = {(rule.id, rule.location): rule for rule in policy.rules if rule.fault}
    for finding in policy.warnings:
        call = Call("read") if finding.check == "broken-policy" else None
        rule = faulty.get((finding.rule, finding.location))
        if finding.check == "malformed-rule" and rule and rule.fault:
            call = find_call(FailsClosed(RuleSet((rule,)), rule, rule.fault)).call
        yield replace(finding, witness=call.to_json()) if call else finding


def unparseable_commands(subject: Subject, shells: Sequence[str]) -> Iterator[Finding]:
    """The baseline parses only bash. A `command` condition brings that to other tools."""
    rule = subject.rule
    if UNPARSEABLE not in rule.steps:
        return
    globs = tool_globs(rule)
    tools = [*filter(is_literal, globs), *(shell for shell in shells if fits(globs, shell))]
    if not (tool := next((name for name in tools if name.lower() != _BASELINE_SHELL), None)):
        return
    fails = FailsClosed(subject.ruleset, rule, UNPARSEABLE)
    if call := find_call(fails, fixed=[ToolFits((escape(tool),))]).call:
        yield subject.finding(
            "fails-closed",
            "medium",
            f"Because of {rule.name}, a {tool} command that the engine cannot parse, such as a "
            "quoted here-document, is denied even in dry_run.",
            "Match the text under args.command instead, if that blocks honest work.",
            call,
        )
