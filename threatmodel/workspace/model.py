"""A loaded workspace: the inventory, and the rules and settings of every scope."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from threatmodel.core.errors import InputError, Location, Problem, did_you_mean
from threatmodel.core.findings import Finding, distinct
from threatmodel.core.terms import MODES, Mode
from threatmodel.policy.commands.table import Added
from threatmodel.policy.documents import Policy
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.policy.languages.modes import mistyped_modes
from threatmodel.workspace.candidates import Candidate, NewPolicy
from threatmodel.workspace.changes import Editor, with_policy
from threatmodel.workspace.departments.department_file import DepartmentFile
from threatmodel.workspace.departments.model import Inventory
from threatmodel.workspace.departments.references import References
from threatmodel.workspace.departments.runtime import unlisted_built_ins
from threatmodel.workspace.departments.values import loosely, quoted
from threatmodel.workspace.layers import LayerReader, policy_files
from threatmodel.workspace.logged_arguments import audit_logs_in, logged_arguments
from threatmodel.workspace.receipts import digest
from threatmodel.workspace.scopes import (
    TOP,
    Layer,
    Scope,
    ScopeKey,
    chain,
    own_scope,
    resolve_scope,
    shared_scope,
    tool_names,
)
from threatmodel.workspace.untranslated_names import untranslated_arguments

if TYPE_CHECKING:
    from threatmodel.traces.table import Traces


@dataclass(frozen=True)
class BrokenDepartment:
    """A department that lenient loading left out."""

    name: str
    file: Path
    problems: tuple[Problem, ...]


@dataclass(eq=False)
class Family:
    """What a loaded workspace shares with all that are made from it by a change.

    They have the same departments, sources, sinks and tools.
    """

    logged_arguments: Mapping[str, bool] | None = None
    """What the logs in traces/ tell, once they have been read."""


@dataclass(frozen=True, eq=False, repr=False)
class Workspace:
    name: str
    layers: Mapping[ScopeKey, Layer]
    """What each scope says itself: the organization, then each department and its agents."""
    inventory: Inventory = field(default_factory=Inventory)
    root: Path | None = None
    """None where loose policies stand in for a workspace."""
    files: tuple[Path, ...] = ()
    """Every file that was read to make it, candidates included."""
    digests: Mapping[Path, str | None] = field(default_factory=dict)
    """The SHA-256 that each of them had then."""
    department_files: Mapping[str, DepartmentFile] = field(default_factory=dict)
    """Each department as it is written, before any candidate."""
    broken: tuple[BrokenDepartment, ...] = ()
    candidates: tuple[str, ...] = ()
    """The names of the candidates that were applied, in order."""
    notes: tuple[Finding, ...] = ()
    """What loading noticed. `warnings` has these and the policies' own."""
    base: "Workspace | None" = None
    logged_arguments: Mapping[str, bool] | None = None
    """Whether the engine got each agent's arguments. With None, the logs in traces/ tell."""
    commands: Added = ()
    """What it adds to the table of commands."""
    family: Family = field(default_factory=Family)

    @property
    def before_candidates(self) -> "Workspace":
        """The workspace as it runs today."""
        return self.base or self

    @cached_property
    def has_engine(self) -> bool:
        """Whether the engine's rules decide for any agent. With no agents, for any call."""
        return any(self.scope(name).engine for name in self.inventory.agents or [None])

    @cached_property
    def scopes_without_engine(self) -> frozenset[ScopeKey]:
        """The scopes that hold an agent over which the engine has no say."""
        agents = (name for name in self.inventory.agents if not self.scope(name).engine)
        return frozenset(key for name in agents for key in chain(self.inventory, ("agent", name)))

    @property
    def trace_folder(self) -> Path | None:
        return self.root / "traces" if self.root else None

    @property
    def has_traces(self) -> bool:
        """Whether its traces/ folder holds any file or link that is not hidden."""
        files = self.trace_folder.rglob("[!.]*") if self.trace_folder else ()
        return any(path.is_file() or path.is_symlink() for path in files)

    @cached_property
    def policies(self) -> tuple[Policy, ...]:
        """Every document and list of rules that some scope has, once each."""
        every = (p for layer in self.layers.values() for p in (*layer.policies, *layer.in_place))
        return tuple({id(policy): policy for policy in every}.values())

    @cached_property
    def own_documents(self) -> tuple[tuple[Layer, Policy], ...]:
        """Each policy with each scope that has it itself, and does not just inherit it."""
        return tuple(
            (layer, policy)
            for key, layer in self.layers.items()
            if layer.policies or layer.in_place
            for owner, policy in self.scope_at(key).documents
            if owner is layer
        )

    @cached_property
    def warnings(self) -> tuple[Finding, ...]:
        """What to know before trusting any result from this workspace."""
        from_policies = (warning for policy in self.policies for warning in policy.warnings)
        receipts = filter(None, (layer.receipt for layer in self.layers.values()))
        every = (
            *self.notes,
            *from_policies,
            *self._unlinked_policies(),
            *(warning for receipt in receipts for warning in receipt.warnings),
            *unlisted_built_ins(self.inventory),
            *untranslated_arguments(self),
        )
        return distinct(every)

    def scope(self, agent: str | None = None) -> Scope:
        """An agent's scope. One that the workspace lacks, or None, gets the organization's."""
        return self.scope_at(("agent", agent) if agent and agent in self.inventory.agents else TOP)

    def scope_at(self, key: ScopeKey) -> Scope:
        if (scope := self._scopes.get(key)) is None:
            if key[0] == "agent":
                scope = own_scope(self.shared_scope(key[1]), self.layers[key])
            else:
                scope = resolve_scope(self._layers_to(key))
            self._scopes[key] = scope
        return scope

    def shared_scope(self, agent: str) -> Scope:
        """An agent's scope in all but its name, so that work on it serves many agents."""
        if (scope := self._shared.get(agent)) is None:
            entry = self.inventory.agents[agent]
            wider = self._layers_to(("department", entry.department))
            scope = self._shared[agent] = shared_scope(wider, self.layers["agent", agent], entry)
        return scope

    def sees_arguments(self, agent: str | None) -> bool | None:
        """Whether the engine gets an agent's arguments. None if nothing confirms it.

        The stock plugin sends none. The engine's own log outweighs a setting or a receipt.
        """
        scope = (
            self.shared_scope(agent) if agent and agent in self.inventory.agents else self.scope()
        )
        if not scope.engine:
            return True
        if scope.origin == "backend" or not scope.control.sees_arguments:
            return scope.control.sees_arguments
        return self._logged.get(agent or "", "sees_arguments" in scope.control.stated) or None

    def with_log_in(self, traces: "Traces") -> Self:
        """With what an audit log among these traces shows of each agent's arguments."""
        logged = logged_arguments(traces)
        return replace(self, logged_arguments={**self._logged, **logged}) if logged else self

    def with_arguments_confirmed(self) -> Self:
        """As it would be once someone has shown that the engine gets every agent's arguments."""
        return replace(self, logged_arguments=dict.fromkeys(self.inventory.agents, True))

    def find_scope(self, name: str | None) -> ScopeKey:
        """The scope that a user named.

        A department wins over an agent of the same name, which is then `agent:NAME`.
        """
        if name is None:
            return TOP
        for kind in ("department", "agent"):
            for key in ((kind, name), (kind, name.removeprefix(f"{kind}:"))):
                if key in self.layers:
                    return key
        if name in (self.name, "organization"):
            return TOP
        if (
            len(alike := [d for d in self.inventory.departments if loosely(d) == loosely(name)])
            == 1
        ):
            return "department", alike[0]
        hint = did_you_mean(name[:100], {layer.name for layer in self.layers.values()})
        raise InputError(f"There is no department or agent named {quoted(name)}.{hint}")

    def agents_in(self, scope: str | None) -> tuple[str, ...]:
        """The agents of a named scope, those of its sub-departments included."""
        return tuple(self._agents_within.get(self.find_scope(scope), ()))

    def with_mode(self, mode: Mode, scope: str | None = None) -> Self:
        """Switch every scope, or only the named one.

        As in the engine, a scope within the named one keeps a mode that it sets itself.
        """
        if mode not in MODES:
            raise InputError(f"{quoted(mode)} is not a mode.{did_you_mean(str(mode), MODES)}")
        if scope is None:
            keys = [key for key, layer in self.layers.items() if layer.mode or key == TOP]
        else:
            keys = [self.find_scope(scope)]
        switched = {key: self.layers[key].in_mode(mode) for key in keys}
        if switched.items() <= self.layers.items():
            return self
        return replace(self, layers={**self.layers, **switched})

    def with_permission_mode(self, mode: str) -> Self:
        """Decide every harness's own rules in this mode, whichever a trace recorded."""
        if problems := mistyped_modes([(mode, None)], self.policies):
            raise InputError(problems)
        return self.in_recorded_mode(mode)

    def in_recorded_mode(self, mode: str) -> Self:
        """`with_permission_mode` for a mode from a trace, which may be one that we do not know."""
        if all(policy.language == ENGINE.name for policy in self.policies):
            raise InputError(
                "A permission mode is for a harness's own rules, and none are given. "
                "Name them with --policy. The engine's mode is set with --mode."
            )
        layers = {key: replace(layer, permission_mode=None) for key, layer in self.layers.items()}
        layers[TOP] = layers[TOP].overridden(permission_mode=mode)
        return replace(self, layers=layers)

    def with_taint_sources(self, tools: Iterable[str]) -> Self:
        """Give every scope this list. Like a candidate, it is a change from what runs today."""
        layers = {key: replace(layer, taint_sources=None) for key, layer in self.layers.items()}
        layers[TOP] = layers[TOP].overridden(taint_sources=tool_names(tools))
        return replace(self, layers=layers, base=self.before_candidates)

    def with_swapped(self, old: Policy, new: Policy) -> Self:
        """With `new` wherever a scope has `old`."""

        def swapped(policies: tuple[Policy, ...]) -> tuple[Policy, ...]:
            return tuple(new if policy is old else policy for policy in policies)

        layers = {
            each.key: replace(
                each, policies=swapped(each.policies), in_place=swapped(each.in_place)
            )
            for each in self._layers_with.get(id(old), ())
        }
        return replace(self, layers={**self.layers, **layers})

    def with_candidate(self, candidate: Candidate) -> Self:
        """This workspace as it would be after a change."""
        reader = LayerReader(
            self.root or Path(), self._policy_files, References.into(self.inventory)
        )
        if isinstance(candidate, NewPolicy):
            layers = with_policy(self.layers, candidate, standalone=self.root is None)
            inventory = self.inventory
        else:
            layers, inventory = Editor(self.layers, self.inventory, candidate, reader).apply()
        files = (*self.files, *filter(None, [candidate.file]), *reader.files)
        changed = replace(
            self,
            layers=layers,
            inventory=inventory,
            files=tuple(dict.fromkeys(files)),
            digests={file: self.digests.get(file) or digest(file) for file in files},
            candidates=(*self.candidates, candidate.name),
            base=self.before_candidates,
        )
        if problems := changed.mode_problems():
            raise InputError(problems)
        return changed

    def mode_problems(self) -> list[Problem]:
        """One for each scope whose `permission_mode` is mistyped."""
        stated = (
            (layer.permission_mode, layer.stated("permission_mode").location)
            for layer in self.layers.values()
            if layer.permission_mode
        )
        return mistyped_modes(stated, self.policies)

    def __repr__(self) -> str:
        return f"Workspace({self.name!r})"

    @property
    def _logged(self) -> Mapping[str, bool]:
        if self.logged_arguments is not None:
            return self.logged_arguments
        if self.family.logged_arguments is None:
            self.family.logged_arguments = self._read_logs()
        return self.family.logged_arguments

    def _read_logs(self) -> Mapping[str, bool]:
        if not (self.trace_folder and (logs := audit_logs_in(self.trace_folder))):
            return {}
        from threatmodel.workspace.trace_agents import with_agents

        return logged_arguments(with_agents(logs, self.inventory))

    @cached_property
    def _shared(self) -> dict[str, Scope]:
        return {}

    def _layers_to(self, key: ScopeKey) -> tuple[Layer, ...]:
        if (layers := self._chains.get(key)) is None:
            layers = self._chains[key] = tuple(self.layers[e] for e in chain(self.inventory, key))
        return layers

    @cached_property
    def _agents_within(self) -> dict[ScopeKey, list[str]]:
        found: dict[ScopeKey, list[str]] = {}
        for name in self.inventory.agents:
            for key in chain(self.inventory, ("agent", name)):
                found.setdefault(key, []).append(name)
        return found

    @cached_property
    def _chains(self) -> dict[ScopeKey, tuple[Layer, ...]]:
        return {}

    @cached_property
    def _scopes(self) -> dict[ScopeKey, Scope]:
        return {}

    @cached_property
    def _layers_with(self) -> dict[int, list[Layer]]:
        """By the identity of a policy, the layers that have it."""
        found: dict[int, list[Layer]] = {}
        for layer in self.layers.values():
            for policy in (*layer.policies, *layer.in_place):
                found.setdefault(id(policy), []).append(layer)
        return found

    @cached_property
    def _policy_files(self) -> dict[str, Path]:
        if self.root is None:
            return {path.name: path for path in self.files}
        return policy_files(self.root / "policies")

    def _unlinked_policies(self) -> Iterator[Finding]:
        # A broken department's links are not known.
        if self.broken:
            return
        used = {path.resolve() for path in self.files}
        for name, path in self._policy_files.items():
            if path.resolve() not in used and path.stem.lower() != "readme":
                yield Finding(
                    "unlinked-policy",
                    "medium",
                    "No scope links this policy, so its rules are not used.",
                    (name,),
                    location=Location(str(path)),
                    remedy="Name it under 'policies', or move it out of policies/.",
                )
