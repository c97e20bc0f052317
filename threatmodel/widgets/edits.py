"""The simulator's edits. They are tried as a candidate, so what is saved is what was seen."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from threatmodel.core.terms import Mode
from threatmodel.policy.rules import Rule
from threatmodel.workspace.candidates import candidate_of
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import ScopeKey

RawRule = Mapping[Any, Any]


@dataclass(frozen=True)
class Edits:
    """A workspace and edits to its scopes. Each edit gives a new `Edits`."""

    base: Workspace
    rules: Mapping[ScopeKey, Sequence[RawRule]] = field(default_factory=dict)
    modes: Mapping[ScopeKey, Mode] = field(default_factory=dict)
    marks: Mapping[ScopeKey, Mapping[str, bool]] = field(default_factory=dict)
    """The tools that were marked as taint sources, or unmarked."""

    def rules_of(self, key: ScopeKey) -> list[RawRule]:
        """The scope's own rules, in order."""
        return list(self.rules.get(key, [rule.raw for rule in self._written(key)]))

    def with_rules(self, key: ScopeKey, rules: Sequence[RawRule]) -> Self:
        return replace(self, rules={**self.rules, key: tuple(rules)})

    def with_mode(self, key: ScopeKey, mode: Mode) -> Self:
        others = replace(self, modes={k: each for k, each in self.modes.items() if k != key})
        if others.workspace.scope_at(key).mode == mode:
            return others
        return replace(self, modes={**self.modes, key: mode})

    def with_mark(self, key: ScopeKey, tool: str, marked: bool) -> Self:
        tool = tool.strip().lower()
        own = {name: each for name, each in self.marks.get(key, {}).items() if name != tool}
        without = replace(self, marks={**self.marks, key: own})
        if (tool in without._marked(key)) == marked:
            return without
        return replace(self, marks={**self.marks, key: own | {tool: marked}})

    def moved_to(self, base: Workspace) -> "Edits":
        """The same edits on a workspace that was loaded again, where they still apply."""
        fresh, keys = Edits(base), base.layers.keys()
        unchanged = (
            key
            for key in self.rules
            if key in keys and fresh.rules_of(key) == Edits(self.base).rules_of(key)
        )
        return Edits(
            base,
            {key: self.rules[key] for key in unchanged},
            {key: mode for key, mode in self.modes.items() if key in keys},
            {key: marks for key, marks in self.marks.items() if key in keys},
        )

    @cached_property
    def candidate(self) -> dict[str, Any]:
        """The edits, in the shape of a candidate's file."""
        changes: dict[str, Any] = {}
        for key in dict.fromkeys([*self.modes, *self.marks, *self.rules]):
            if change := self._change(key):
                kind, name = key
                if kind == "organization":
                    changes = change | changes
                else:
                    changes.setdefault(f"{kind}s", {})[name] = change
        return changes

    @cached_property
    def workspace(self) -> Workspace:
        if not self.candidate:
            return self.base
        return self.base.with_candidate(candidate_of(self.candidate, "your changes"))

    def _change(self, key: ScopeKey) -> dict[str, Any]:
        change: dict[str, Any] = {"mode": self.modes[key]} if key in self.modes else {}
        if self.marks.get(key):
            change["taint_sources"] = sorted(self._marked(key))
        return change | (self._rule_changes(key) if key in self.rules else {})

    def _marked(self, key: ScopeKey) -> frozenset[str]:
        """A scope's list replaces the wider one, so it repeats what was marked there."""
        scope = self.base.scope_at(key)
        edits: dict[str, bool] = {}
        for layer in scope.layers:
            if layer.taint_sources is not None:
                edits.clear()
            edits |= self.marks.get(layer.key, {})
        return frozenset(tool for tool in {*scope.taint_sources, *edits} if edits.get(tool, True))

    def _rule_changes(self, key: ScopeKey) -> dict[str, Any]:
        """A candidate only removes and appends, so a moved rule and all after it are added anew."""
        wanted, kept, dropped = self.rules[key], 0, []
        for rule in self._written(key):
            # Compared as text, since 1, 1.0 and True are equal in Python and differ as globs.
            if kept < len(wanted) and repr(rule.raw) == repr(wanted[kept]):
                kept += 1
            else:
                dropped.append(rule.id)
        uses = Counter(rule.id for policy in self.base.policies for rule in policy.rules)
        change: dict[str, Any]
        if all(name and name == name.strip() and uses[name] == 1 for name in dropped):
            change = {"remove_rules": dropped, "rules": [dict(raw) for raw in wanted[kept:]]}
        else:
            change = {"clear_rules": True, "rules": [dict(raw) for raw in wanted]}
        return {name: value for name, value in change.items() if value}

    def _written(self, key: ScopeKey) -> list[Rule]:
        return self.base.scope_at(key).own_rules
