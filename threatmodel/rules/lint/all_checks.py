"""Runs every check."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from threatmodel.core.findings import Finding, worst_first
from threatmodel.core.masking import mask_data
from threatmodel.policy.proofs.search import Evaluates, Matches, Wins, find_call
from threatmodel.render.result import Result
from threatmodel.rules.lint.documents import document_order
from threatmodel.rules.lint.failing import document_findings, unparseable_commands
from threatmodel.rules.lint.names import ToolNames
from threatmodel.rules.lint.precedence import shadowing, undoing
from threatmodel.rules.lint.shell import chained_commands, unseen_programs
from threatmodel.rules.lint.subjects import Subject, subjects
from threatmodel.rules.lint.values import misread_values
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.untranslated_names import untranslated_names

if TYPE_CHECKING:
    import pandas as pd

    from threatmodel.traces.table import Traces

_NO_RULES = Finding(
    "no-rules",
    "medium",
    "There are no rules to check, so only the engine's baseline applies.",
    remedy="Name a policy with --policy, or link one under 'policies' in organization.yaml.",
)


@dataclass(frozen=True, eq=False, repr=False)
class Lint(Result):
    findings: tuple[Finding, ...]
    """The worst first."""
    rules: int
    """How many rules were checked."""
    strict: bool = False
    warnings: tuple[Finding, ...] = ()

    @property
    def failing(self) -> tuple[Finding, ...]:
        """Low findings are advice, and fail only a strict run."""
        return tuple(each for each in self.findings if self.strict or each.severity != "low")

    def to_json(self) -> list[dict[str, Any]]:
        return [finding.to_json() for finding in self.findings]

    @cached_property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        columns = ["check", "severity", "rule", "location", "message", "remedy", "witness"]
        return pd.DataFrame(mask_data(self.to_json()), columns=columns)


def lint(workspace: Workspace, traces: "Traces | None" = None, strict: bool = False) -> Lint:
    """With `traces`, also the rules that no call matches and the calls that fail closed."""
    checked = list(subjects(workspace))
    recorded = [] if traces is None else traces.calls["engine_tool"].unique().to_list()
    names = ToolNames(workspace, recorded)
    shells = [tool.short_name for tool in workspace.inventory.tools.values() if tool.shell]
    rules = sum(len(policy.rules) for policy in workspace.policies)

    findings = [each for policy in workspace.policies for each in document_findings(policy)]
    findings += (each for each in workspace.warnings if each.check == "unlinked-policy")
    dead = {(each.rule, each.location) for each in findings if each.check == "never-matches"}
    for subject in checked:
        findings += (*names.in_rule(subject), *unseen_programs(subject), *misread_values(subject))
        if (subject.rule.id, subject.rule.location) not in dead:
            findings += (*_proved(subject, strict), *unparseable_commands(subject, shells))
    miscased = {(each.location, each.subject) for each in findings if each.check == "tool-case"}
    copied = untranslated_names(workspace, traces)
    findings += (each for each in copied if (each.location, each.subject) not in miscased)
    findings += (*names.in_taint_lists(), *document_order(workspace))
    if not rules and not findings:
        findings.append(_NO_RULES)

    warnings = workspace.warnings
    if traces is not None:
        from threatmodel.replays.decisions import Decisions
        from threatmodel.rules.lint.usage import blocked_calls, unused_rules

        replayed = Decisions.of(traces, workspace)
        findings += (*unused_rules(replayed, checked), *blocked_calls(replayed))
        warnings = replayed.warnings
    # A document that several scopes link would repeat its findings for each.
    distinct = {str(each): each for each in reversed(findings)}
    ordered = worst_first(reversed(distinct.values()))
    return Lint(ordered, rules, strict, tuple(w for w in warnings if str(w) not in distinct))


def _proved(subject: Subject, strict: bool) -> Iterator[Finding]:
    deciding = find_call(Wins(subject.ruleset, subject.rule))
    if deciding.proved:
        yield from shadowing(subject)
        return
    # Where no call is known even to match the rule, the doubt is not about the later ones.
    if not deciding.call and find_call(Matches(subject.rule), Evaluates(subject.ruleset)).call:
        yield subject.undecided("is shadowed by later rules")
    yield from undoing(subject, strict)
    yield from chained_commands(subject)
