"""The engine, behind the interface that every language has."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import yaml

from threatmodel.core.engine_tools import backend_name
from threatmodel.core.findings import Finding
from threatmodel.core.terms import Effect, Mode
from threatmodel.policy.call import Call
from threatmodel.policy.documents import Policy
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.languages.engine import baseline, documents, mutants, shell_checks
from threatmodel.policy.languages.engine.compiling import compile_rule
from threatmodel.policy.languages.engine.markdown import as_markdown
from threatmodel.policy.languages.engine.misread_values import misread_values
from threatmodel.policy.languages.engine.writing import write_rules
from threatmodel.policy.languages.interface import Language, Subject
from threatmodel.policy.rules import Rule, RuleIndex
from threatmodel.policy.wishes import Restated, Wish

_BUILT_IN = RuleIndex(baseline.BASELINE)


class EngineLanguage(Language):
    name = documents.EnginePolicy.language
    built_in = baseline.BASELINE
    taint_sources = baseline.DEFAULT_TAINT_SOURCES

    def recognises(self, path: Path) -> bool:
        return True  # Any text is a Markdown document.

    def read(self, path: Path, lenient: bool) -> Policy:
        return documents.read_document(path, lenient)

    def read_in_place(self, node: yaml.Node, file: str) -> Policy:
        """The `rules` of a workspace's own YAML file."""
        return documents.rules_from_node(node, file)

    def combine(
        self,
        policies: Iterable[Policy],
        mode: Mode | None = None,
        default_effect: Effect | None = None,
    ) -> RuleSet:
        policies = list(policies)
        return RuleSet.joining(
            (_BUILT_IN, *(policy.index for policy in policies)),
            mode or baseline.DEFAULT_MODE,
            default_effect or baseline.DEFAULT_EFFECT,
            tuple(problem for policy in policies for problem in policy.problems),
            self,
        )

    def second_call(self, call: Call) -> Call | None:
        """The backend decides a call to the engine's own MCP server again, after the plugin."""
        name = backend_name(call.tool) if call.origin == "workstation" else None
        return Call(name, call.args, "trusted", "backend") if name else None

    def add(self, wishes: Iterable[Wish | Restated]) -> list[Rule]:
        return [compile_rule(raw) for raw in write_rules(wishes)]

    def policy_of(self, name: str, rules: Iterable[Rule]) -> Policy:
        return documents.EnginePolicy(name, tuple(rules))

    def write(self, title: str, rules: Sequence[Rule]) -> str:
        return as_markdown(title, rules)

    def misreadings(self, subject: Subject) -> Iterable[Finding]:
        return (*shell_checks.unseen_programs(subject), *misread_values(subject))

    def failures(self, subject: Subject, shells: Sequence[str]) -> Iterable[Finding]:
        return shell_checks.unparseable_commands(subject, shells)

    def mutants(self, rule: Rule) -> Iterable[tuple[str, Rule]]:
        return mutants.mutants(rule)
