"""Runs every check."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from threatmodel.core.findings import Finding, worst_first
from threatmodel.policy.languages.interface import Subject
from threatmodel.policy.languages.lookup import ENGINE, LANGUAGES, rulesets_of
from threatmodel.policy.overlap import around
from threatmodel.policy.proofs.search import Evaluates, Matches, Wins, find_call
from threatmodel.policy.rules import JoinedIndex, RuleIndex
from threatmodel.render.result import Result
from threatmodel.rules.lint.chained_commands import chained_commands
from threatmodel.rules.lint.documents import document_findings, document_order, repeated_ids
from threatmodel.rules.lint.evaded_denies import evaded_denies
from threatmodel.rules.lint.names import ToolNames
from threatmodel.rules.lint.native import native_findings
from threatmodel.rules.lint.precedence import shadowing, undoing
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
    has_taint: bool = True
    """False if all the rules are a harness's own."""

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
        return pd.DataFrame(self.to_json(), columns=columns)


def lint(workspace: Workspace, traces: "Traces | None" = None, strict: bool = False) -> Lint:
    """With `traces`, also the rules that no call matches and the calls that fail closed."""
    checked = list(_subjects(workspace))
    recorded = [] if traces is None else traces.calls["engine_tool"].unique().to_list()
    names = ToolNames(workspace, recorded)
    tools = workspace.inventory.tools.values()
    shells = tuple(dict.fromkeys(tool.short_name for tool in tools if tool.shell))
    rules = sum(len(policy.written) for policy in workspace.policies)

    findings = [each for policy in workspace.policies for each in document_findings(policy)]
    findings += native_findings(workspace)
    findings += (each for each in workspace.warnings if each.check == "unlinked-policy")
    dead = {(each.rule, each.location) for each in findings if each.check == "never-matches"}
    for subject in (each for each in checked if each.language is ENGINE):
        findings += names.in_rule(subject)
        is_dead = (subject.rule.id, subject.rule.location) in dead
        findings += _in_rule(subject, repr(subject.rule.raw), is_dead, strict, shells)
    miscased = {(each.location, each.subject) for each in findings if each.check == "tool-case"}
    copied = [each for each in workspace.warnings if each.check == "untranslated-name"]
    copied += untranslated_names(workspace, traces)
    findings += (each for each in copied if (each.location, each.subject) not in miscased)
    findings += (*names.in_taint_lists(), *document_order(workspace), *repeated_ids(workspace))
    if not rules and not findings and workspace.scope().engine:
        findings.append(_NO_RULES)

    warnings = workspace.warnings
    if traces is not None:
        from threatmodel.replays.decisions import Decisions
        from threatmodel.rules.lint.saved_approvals import saved_approvals
        from threatmodel.rules.lint.usage import blocked_calls, unused_rules

        replayed = Decisions.of(traces, workspace)
        findings += (*unused_rules(replayed, checked), *blocked_calls(replayed))
        findings += saved_approvals(replayed)
        warnings = replayed.warnings
    # A document that several scopes link is checked in each. Its findings are given for the first.
    first: dict[str, Finding] = {}
    for each in findings:
        first.setdefault(str(each), each)
    others = tuple(each for each in warnings if str(each) not in first and each not in copied)
    has_taint = any(policy.language == ENGINE.name for policy in workspace.policies)
    return Lint(worst_first(first.values()), rules, strict, others, has_taint)


def _subjects(workspace: Workspace) -> Iterator[Subject]:
    """Malformed rules and the mode are set aside, so that neither hides another mistake."""
    built_in = {each: RuleIndex(each.built_in) for each in LANGUAGES.values()}
    for layer, policy in workspace.own_documents:
        scope, language = workspace.scope_at(layer.key), LANGUAGES[policy.language]
        alike = [(at, p.without_faults) for at, p in scope.documents if p.language == language.name]
        (ruleset,) = rulesets_of([p for _, p in alike], "enforce", scope.default_effect)
        wider = JoinedIndex(*(p.index for at, p in alike if at is not layer))
        for rule in policy.without_faults.rules:
            nearby = built_in[language].near(rule), wider.near(rule), around(ruleset, rule)
            yield Subject(rule, language, layer.scope_name, *nearby)


@lru_cache(maxsize=1 << 14)
def _in_rule(
    subject: Subject, _written: str, is_dead: bool, strict: bool, shells: tuple[str, ...]
) -> tuple[Finding, ...]:
    """Remembered, so that an edit has only the rules that it can meet proved again."""
    misread = tuple(subject.language.misreadings(subject))
    if is_dead:
        return misread
    failures = subject.language.failures(subject, shells)
    return (*misread, *_proved(subject, strict, shells), *failures)


def _proved(subject: Subject, strict: bool, shells: Sequence[str]) -> Iterator[Finding]:
    deciding = find_call(Wins(subject.ruleset, subject.rule))
    if deciding.proved:
        yield from shadowing(subject)
        return
    # Later rules can be suspected of shadowing it only if some call is known to match it.
    if not deciding.call and find_call(Matches(subject.rule), Evaluates(subject.ruleset)).call:
        yield subject.undecided("is shadowed by later rules")
    yield from undoing(subject, strict)
    yield from chained_commands(subject)
    yield from evaded_denies(subject, deciding.call, shells)
