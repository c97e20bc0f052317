"""The agents that share a harness's files, and what changes to those files would do."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from threatmodel.advice.needs import gate_needed
from threatmodel.core.terms import SEVERITIES
from threatmodel.paths.analysis import Analysis
from threatmodel.paths.gate_order import STRENGTH
from threatmodel.paths.graph import Use
from threatmodel.paths.guards import Guards
from threatmodel.policy.call import Context
from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.measures import Measure, Setting
from threatmodel.policy.languages.native import Confinement, NativeLanguage
from threatmodel.policy.languages.reach import Reach
from threatmodel.policy.rules import Rule
from threatmodel.runtimes.local_tools import WRITERS
from threatmodel.workspace.candidates import candidate_of
from threatmodel.workspace.departments.model import Sink
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Scope

Documents = dict[str, str]
"""The new text of each changed file, by its name in the workspace."""
Allow = tuple[str, str]
"""An allow rule: the name of its file, and its own."""


class Edit(NamedTuple):
    """Measures to add, and allow rules to take out."""

    measures: tuple[Measure, ...] = ()
    removed: frozenset[Allow] = frozenset()

    def plus(self, *others: "Edit") -> "Edit":
        measures = (measure for each in (self, *others) for measure in each.measures)
        removed = self.removed.union(*(each.removed for each in others))
        return Edit(tuple(dict.fromkeys(measures)), removed)


@dataclass(frozen=True, eq=False)
class Team:
    """Agents that run in one harness under the same files."""

    workspace: Workspace
    agents: tuple[str, ...]
    harness: str

    @property
    def scope(self) -> Scope:
        return self.workspace.scope(self.agents[0])

    @cached_property
    def language(self) -> NativeLanguage:
        return _language(self.scope, self.harness)

    @cached_property
    def policies(self) -> list[Policy]:
        return self.scope.files_in(self.harness)

    @cached_property
    def allows(self) -> dict[Allow, Rule]:
        """The allow rules of its files. Managed ones are not the team's to change."""
        own = (each for each in self.policies if each.layer != "managed")
        return {(e.name, r.name): r for e in own for r in self.language.allows(e)}

    def policies_after(self, edit: Edit) -> list[Policy]:
        return self.changed(edit).scope(self.agents[0]).files_in(self.harness)

    def removed(self, edit: Edit) -> list[Rule]:
        """The allow rules that an edit takes out, and does not write again."""
        after = self.policies_after(edit)
        kept = {rule.name for each in after for rule in self.language.allows(each)}
        return [r for key, r in self.allows.items() if key in edit.removed and r.name not in kept]

    @cached_property
    def harms(self) -> list[tuple[Use, Sink]]:
        """Each call that its agents can make, with each sink behind it that needs a gate."""
        graph = Analysis(self.workspace).graph
        return [
            (use, sink)
            for name, hops in graph.harms.items()
            if gate_needed(sink := graph.inventory.sinks[name])
            for use in dict.fromkeys(hop.use for hop, _ in hops)
            if use and use.session.host.name in self.agents
            if use.provenance == "trusted" and not use.tool.unbound
        ]

    def settings(self, measure: Measure) -> Sequence[Setting]:
        return self.language.settings_for(measure, self.policies)

    def documents(self, edit: Edit) -> Documents:
        files = {}
        for each in self.policies:
            gone = (self.allows.get(key) for key in edit.removed if key[0] == each.name)
            files[each] = self.language.without(each.text, list(filter(None, gone)))
        settings = [setting for measure in edit.measures for setting in self.settings(measure)]
        texts = self.language.with_settings(files, settings) if settings else files
        return {each.name: text for each, text in texts.items() if text != each.text}

    def changed(self, edit: Edit) -> Workspace:
        if edit not in self._changed:
            self._changed[edit] = with_documents(self.workspace, self.documents(edit))
        return self._changed[edit]

    @cached_property
    def _changed(self) -> dict[Edit, Workspace]:
        return {}

    def language_after(self, edit: Edit) -> NativeLanguage:
        return _language(self.changed(edit).scope(self.agents[0]), self.harness)

    def sandbox(self, edit: Edit) -> Confinement | None:
        return self.language_after(edit).confinement(Context())

    def ways_out(self, edit: Edit) -> list[str]:
        """How a program can still get out of the sandbox, each as a clause."""
        box = self.sandbox(edit)
        return [each.clause for each in Reach(box, self.scope.context).escapes()] if box else []

    def unguarded(self, edit: Edit, edits: bool = True) -> set[tuple[Use, Sink]]:
        """The calls that would meet a weaker gate than their sink needs.

        Proofs about the tools that edit files take longest, and only `edits` asks for them.
        """
        guards = Guards(self.changed(edit))
        return {
            (use, sink)
            for use, sink in self.harms
            if edits or use.tool.engine_name not in WRITERS
            if STRENGTH[guards.ruling(use).gate] < STRENGTH[gate_needed(sink) or "open"]
        }


def worst_first(sinks: Iterable[Sink]) -> tuple[Sink, ...]:
    return tuple(sorted(set(sinks), key=lambda e: (-SEVERITIES.index(e.severity), e.name)))


def with_documents(workspace: Workspace, documents: Documents) -> Workspace:
    if not documents:
        return workspace
    return workspace.with_candidate(candidate_of({"documents": dict(documents)}, "suggestion"))


def teams_of(workspace: Workspace) -> list[Team]:
    """The agents that the engine has no say over."""
    groups: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name in workspace.inventory.agents:
        scope = workspace.scope(name)
        for language, _ in () if scope.engine else scope.obeyed:
            files = (each.name for each in scope.files_in(language.name))
            groups[language.name, *files].append(name)
    return [Team(workspace, tuple(names), key[0]) for key, names in groups.items()]


def _language(scope: Scope, harness: str) -> NativeLanguage:
    return next(language for language, _ in scope.native if language.name == harness)
