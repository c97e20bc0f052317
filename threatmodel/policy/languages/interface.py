"""What a rule language must be able to do. The evaluator, columns and proofs do the rest."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from threatmodel.core.findings import Finding
from threatmodel.core.terms import Effect, Mode, Severity
from threatmodel.policy.call import Call
from threatmodel.policy.documents import Policy
from threatmodel.policy.evaluate import RuleSet, Splitter
from threatmodel.policy.rules import Rule
from threatmodel.policy.wishes import Restated, Wish


@dataclass(frozen=True)
class Subject:
    """A well-formed rule that lint checks, in the scope that states it."""

    rule: Rule
    language: "Language"
    scope: str | None
    """The scope's name. None is the organization."""
    built_in: tuple[Rule, ...]
    """The language's own rules that could meet it."""
    wider: tuple[Rule, ...]
    """The rules of wider scopes that could meet it."""
    ruleset: RuleSet
    """All the scope's rules that could meet it."""

    def finding(
        self,
        check: str,
        severity: Severity,
        message: str,
        remedy: str,
        witness: Call | None = None,
        about: str = "",
    ) -> Finding:
        found = self.rule.finding(check, severity, message, remedy, about)
        return replace(found, scope=self.scope, witness=witness.to_json() if witness else None)

    def undecided(self, question: str) -> Finding:
        message = f"It could be neither shown nor ruled out that {self.rule.name} {question}."
        remedy = "Simplify the rule, or check it yourself."
        return self.finding("undecided", "medium", message, remedy, about=question)


class Language(Splitter, ABC):
    """A language that decides a call in parts also overrides `split`."""

    name: ClassVar[str]
    built_in: ClassVar[tuple[Rule, ...]] = ()
    """The rules that apply before anyone has written one."""
    taint_sources: ClassVar[frozenset[str]] = frozenset()
    """The tools that make a session untrusted, unless a scope lists its own."""

    @abstractmethod
    def recognises(self, path: Path) -> bool:
        """Whether a file is written in this language."""

    @abstractmethod
    def read(self, path: Path, lenient: bool) -> Policy:
        """A file's rules. If it gives none by mistake, that is an error unless `lenient`."""

    @abstractmethod
    def combine(
        self,
        policies: Iterable[Policy],
        mode: Mode | None = None,
        default_effect: Effect | None = None,
    ) -> RuleSet:
        """The built-in rules and these, the widest scope's first, as a list in last-match order.

        A setting of None is one that no scope states.
        """

    @abstractmethod
    def add(self, wishes: Iterable[Wish | Restated]) -> list[Rule]:
        """Rules that grant these wishes, when put after a scope's own."""

    @abstractmethod
    def write(self, title: str, rules: Sequence[Rule]) -> str:
        """A file that reads back as these rules. Raises `InputError` if there can be none."""

    @abstractmethod
    def misreadings(self, subject: Subject) -> Iterable[Finding]:
        """For lint: the parts of a rule that do not mean what they seem to."""

    def permission_modes(self) -> Iterable[str]:
        """Every mode that a user may state, given the files that were combined."""
        return ()

    def failures(self, subject: Subject, shells: Sequence[str]) -> Iterable[Finding]:
        """For lint: calls that a rule makes fail closed. `shells` are the shell tools' names."""
        return ()

    @abstractmethod
    def mutants(self, rule: Rule) -> Iterable[tuple[str, Rule]]:
        """Looser versions of a well-formed rule, each after the words for its change."""
