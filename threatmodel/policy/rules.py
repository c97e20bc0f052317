"""A rule of any language, compiled to the conditions that are tested one after another."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

from threatmodel.core.errors import Location
from threatmodel.core.findings import Finding
from threatmodel.core.terms import Effect, Severity
from threatmodel.policy.conditions import (
    ArgumentCondition,
    Condition,
    Fault,
    OriginIs,
    ProvenanceIs,
    RulePart,
    ToolFits,
)
from threatmodel.policy.globs import Globs, fits, is_literal


@dataclass(frozen=True)
class Rule:
    id: str | None
    effect: Effect
    """`deny` stands in where the effect is malformed. Such a rule fails before it can match."""
    steps: tuple[RulePart, ...]
    location: Location | None = None
    reason: str | None = None
    raw: Mapping[Any, Any] = field(default_factory=dict, compare=False, repr=False)
    """The rule as it was written. Only its own language knows what the keys mean."""

    @property
    def name(self) -> str:
        """What to call it in a sentence, since an id is optional."""
        return self.id or (f"the rule at {self.location}" if self.location else "a rule with no id")

    @property
    def fault(self) -> Fault | None:
        """What is malformed in it, if anything."""
        last = self.steps[-1] if self.steps else None
        return last if isinstance(last, Fault) and last.when is None else None

    @cached_property
    def can_fail(self) -> bool:
        """Whether some call may fail closed on it."""
        return any(isinstance(step, Fault) for step in self.steps)

    @cached_property
    def tool_names(self) -> tuple[str, ...] | None:
        """The tools that it applies to, if it spells out each of them."""
        return globs if all(map(is_literal, globs := tool_globs(self))) else None

    @cached_property
    def circumstances(self) -> tuple[ProvenanceIs | OriginIs, ...]:
        """The provenance and the origin that it asks for before all else."""
        return tuple(step for step in self.steps[:3] if isinstance(step, ProvenanceIs | OriginIs))

    @cached_property
    def takes_all(self) -> bool:
        """Whether it matches whatever the arguments are."""
        return all(isinstance(step, ToolFits | ProvenanceIs | OriginIs) for step in self.steps)

    def conditions(self, until: Fault | None = None) -> tuple[Condition, ...]:
        """The conditions for a call to match the rule, or with `until` to hit that fault."""
        steps = (
            self.steps if until is None else (*self.steps[: self.steps.index(until)], until.when)
        )
        return tuple(step for step in steps if step and not isinstance(step, Fault))

    def finding(
        self, check: str, severity: Severity, message: str, remedy: str, about: str = ""
    ) -> Finding:
        """`about` tells apart several findings of one check on this rule."""
        subject = (about,) if self.id else (about, repr(self.raw))
        return Finding(check, severity, message, subject, self.id, None, self.location, remedy)

    @cached_property
    def _hash(self) -> int:
        return hash((self.id, self.effect, self.steps, self.location))

    def __hash__(self) -> int:
        return self._hash

    def __getstate__(self) -> dict[str, Any]:
        """Text hashes differently in each process, so a kept hash must not travel."""
        return {name: value for name, value in vars(self).items() if name != "_hash"}


def tool_globs(rule: Rule | None) -> Globs:
    """The tools that a rule, or else the default effect, applies to."""
    first = rule.steps[0] if rule and rule.steps else None
    return first.globs if isinstance(first, ToolFits) else ("*",)


def is_particular(rule: Rule) -> bool:
    """Whether it looks at a call's arguments."""
    return any(isinstance(step, ArgumentCondition) for step in rule.steps)


class RuleIndex:
    """Rules, looked up by tool. Every answer keeps their order."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = tuple(rules)
        self._by_name: defaultdict[str, list[int]] = defaultdict(list)
        self._by_globs: defaultdict[Globs, list[int]] = defaultdict(list)
        for at, rule in enumerate(self.rules):
            if (names := rule.tool_names) is None:
                self._by_globs[tool_globs(rule)].append(at)
            for name in names or ():
                self._by_name[name].append(at)
        self._every_glob = tuple(chain(*self._by_globs))
        self._found: dict[str, tuple[Rule, ...]] = {}

    def for_tool(self, tool: str) -> tuple[Rule, ...]:
        if tool not in self._by_name and not self._by_globs:
            return ()
        if tool not in self._found:
            self._found[tool] = self._at(self._positions(tool))
        return self._found[tool]

    def near(self, rule: Rule | None) -> tuple[Rule, ...]:
        """The rules that may bear on a call that `rule`, or else the default effect, applies to."""
        globs = tool_globs(rule)
        if rule and rule.tool_names is not None:
            if len(globs) == 1:
                return self.for_tool(globs[0])
            return self._at(chain.from_iterable(map(self._positions, globs)))
        # Two lists of globs are always taken to overlap.
        named = (positions for name, positions in self._by_name.items() if fits(globs, name))
        return self._at(chain(*named, *self._by_globs.values()))

    def _positions(self, tool: str) -> Iterable[int]:
        # Most tools fit no glob at all, which one test can tell.
        possible = self._by_globs if fits(self._every_glob, tool) else {}
        by_glob = (positions for globs, positions in possible.items() if fits(globs, tool))
        return chain(self._by_name.get(tool, ()), *by_glob)

    def _at(self, positions: Iterable[int]) -> tuple[Rule, ...]:
        return tuple(map(self.rules.__getitem__, sorted(set(positions))))


class JoinedIndex:
    """Indexes one after another. Scopes that have the same policy share the index of it."""

    def __init__(self, *parts: RuleIndex) -> None:
        self.parts = parts
        self._found: dict[str, tuple[Rule, ...]] = {}

    def for_tool(self, tool: str) -> tuple[Rule, ...]:
        if tool not in self._found:
            self._found[tool] = tuple(chain(*[each.for_tool(tool) for each in self.parts]))
        return self._found[tool]

    def near(self, rule: Rule | None) -> tuple[Rule, ...]:
        return tuple(chain(*[each.near(rule) for each in self.parts]))
