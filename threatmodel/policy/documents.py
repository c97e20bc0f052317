"""A policy: the rules that one file holds, in any language."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import ClassVar, Self

from threatmodel.core.errors import Problem
from threatmodel.core.findings import Finding
from threatmodel.policy.rules import Rule, RuleIndex
from threatmodel.render.result import Shown

LIST_SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(frozen=True, repr=False)
class Policy(Shown):
    """Each language has a subclass, which names the language and may add to `warnings`."""

    language: ClassVar[str]

    name: str
    rules: tuple[Rule, ...] = ()
    problems: tuple[Problem, ...] = ()
    """What makes the file invalid. The language's `combine` says what that does to calls."""
    notes: tuple[Finding, ...] = field(default=(), compare=False)
    """What is odd about the document's text, as opposed to its rules."""
    has_list: bool = field(default=False, compare=False)
    """Whether its text holds a list of rules, even an empty one."""
    layer: str | None = field(default=None, kw_only=True)
    """For a harness's own file, its place among the others, such as `user` or `project`."""
    trusted: bool = field(default=True, kw_only=True)
    """Whether the harness trusts the project that such a file is in."""
    text: str = field(default="", compare=False, kw_only=True)
    """All of such a file, for a suggestion to add to."""

    @cached_property
    def written(self) -> tuple[tuple[Rule, ...], ...]:
        """Its rules as their author counts them, since a language may compile one to several."""
        groups = groupby(self.rules, lambda rule: (rule.id, rule.location, id(rule.raw)))
        return tuple(tuple(rules) for _, rules in groups)

    @cached_property
    def index(self) -> RuleIndex:
        return RuleIndex(self.rules)

    @cached_property
    def without_faults(self) -> Self:
        """With its problems and malformed rules set aside, so that they hide no other mistake."""
        return replace(self, rules=tuple(r for r in self.rules if not r.fault), problems=())

    @cached_property
    def warnings(self) -> tuple[Finding, ...]:
        """All that its author should hear before trusting a result."""
        return self.notes
