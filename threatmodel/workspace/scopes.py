"""Scopes, resolved as the engine resolves them."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from datetime import date
from functools import cached_property, lru_cache
from typing import Any, Literal

from threatmodel.core.errors import InputError, Location
from threatmodel.core.memory import token
from threatmodel.core.terms import Effect, Mode, Origin
from threatmodel.core.words import listed
from threatmodel.policy.call import NOWHERE, Call, Context
from threatmodel.policy.documents import Policy
from threatmodel.policy.evaluate import Decision, RuleSet, strictest, together
from threatmodel.policy.languages.lookup import ENGINE, rulesets_of
from threatmodel.policy.languages.native import NativeLanguage
from threatmodel.policy.languages.whose_rules import applying, decided_by, native_of
from threatmodel.policy.proofs.hosts import allowlist
from threatmodel.policy.rules import Rule
from threatmodel.runtimes.harness import harnesses
from threatmodel.workspace.coverage import Citation, control_for
from threatmodel.workspace.departments.model import Agent, Inventory
from threatmodel.workspace.departments.values import split_names
from threatmodel.workspace.settings import (
    Answers,
    Control,
    Sandbox,
    Thresholds,
    control_of,
    thresholds_of,
)

ScopeKind = Literal["organization", "department", "agent"]
ScopeKey = tuple[ScopeKind, str]
"""A department and an agent may have the same name, so a name alone is not enough."""

Native = tuple[NativeLanguage, RuleSet]
"""One harness's own rules, with the language that holds its settings."""

TOP: ScopeKey = ("organization", "")


@dataclass(frozen=True)
class Stated:
    """Where a setting comes from."""

    scope: str
    """In words: `department finance`, `the organization`, `the engine's default`."""
    location: Location | None = None

    def __str__(self) -> str:
        return f"{self.scope} ({self.location})" if self.location else self.scope


ENGINE_DEFAULT = Stated("the engine's default")
FOR_THIS_RUN = Location("set for this run")
PLACEHOLDER = Context(cwd="/home/user/project", home="/home/user")
"""Where a call is taken to be made when it is not a recorded one."""


@dataclass(frozen=True, eq=False)
class Layer:
    """What one scope says itself. A setting that it leaves to a wider scope is None."""

    kind: ScopeKind
    name: str
    location: Location | None = None
    department: str | None = None
    policies: tuple[Policy, ...] = ()
    """The files that it links, in order."""
    in_place: tuple[Policy, ...] = ()
    """Its own `rules`, and then those that candidates added."""
    mode: Mode | None = None
    default_effect: Effect | None = None
    permission_mode: str | None = None
    taint_sources: tuple[str, ...] | None = None
    control: Answers = ()
    sandbox: Sandbox | None = None
    own_hosts: tuple[str, ...] | None = None
    case_sensitive_paths: bool | None = None
    receipt: Citation | None = None
    thresholds: Answers = ()
    review_due: date | None = None
    places: tuple[tuple[str, Location], ...] = ()
    """Where each setting was written."""

    @property
    def key(self) -> ScopeKey:
        return TOP if self.kind == "organization" else (self.kind, self.name)

    @property
    def label(self) -> str:
        return "the organization" if self.kind == "organization" else f"{self.kind} {self.name}"

    @property
    def scope_name(self) -> str | None:
        """As a finding names its scope."""
        return None if self.kind == "organization" else self.name

    @cached_property
    def settings(self) -> tuple[str, ...]:
        """The names of those that it states."""
        return tuple(e.name for e in _SETTINGS if getattr(self, e.name) != e.default)

    def is_document(self, policy: Policy) -> bool:
        """Whether one of its policies is a document of the engine's, not rules written in place."""
        linked = any(policy is each for each in self.policies)
        return policy.language == ENGINE.name and (linked or policy.name.lower().endswith(".md"))

    def overridden(self, **settings: Any) -> "Layer":
        """With settings that come from an option or a call, and not from a file."""
        places = dict(self.places) | dict.fromkeys(settings, FOR_THIS_RUN)
        return replace(self, places=tuple(places.items()), **settings)

    def in_mode(self, mode: Mode) -> "Layer":
        """The same object each time, so that the scopes which hold it are resolved once."""
        if self.mode == mode and self.stated("mode").location == FOR_THIS_RUN:
            return self
        if mode not in self._in_modes:
            self._in_modes[mode] = self.overridden(mode=mode)
        return self._in_modes[mode]

    @cached_property
    def _in_modes(self) -> dict[Mode, "Layer"]:
        return {}

    def stated(self, setting: str) -> Stated:
        return Stated(self.label, dict(self.places).get(setting))


_SETTINGS = [
    each
    for each in fields(Layer)
    if each.name not in ("kind", "name", "location", "department", "places")
]


@dataclass(frozen=True, eq=False)
class Scope:
    """Everything that decides the calls of one agent, department or organization."""

    kind: ScopeKind
    name: str
    department: str | None
    rulesets: tuple[RuleSet, ...]
    """One for each language that its policies are in. The strictest decision wins."""
    taint_sources: frozenset[str]
    """Trimmed and in lower case, as the plugin compares them."""
    origin: Origin
    layers: tuple[Layer, ...]
    """From the organization down to this scope."""
    documents: tuple[tuple[Layer, Policy], ...]
    """Each policy that applies, in order, with the layer that it belongs to."""
    mode_from: Stated
    default_effect_from: Stated
    taint_sources_from: Stated
    control: Control
    sandbox: Sandbox | None
    thresholds: Thresholds
    own_hosts: tuple[str, ...]
    case_sensitive_paths: bool
    context: Context = PLACEHOLDER
    """For proofs and typed calls. Its permission mode, if stated, also replaces a recorded one."""
    runtime: str | None = None

    @cached_property
    def engine(self) -> RuleSet | None:
        """The engine's rules. None if the scope has only a harness's own."""
        return None if native_of(self.rulesets[0]) else self.rulesets[0]

    @cached_property
    def native(self) -> tuple[Native, ...]:
        return tuple((own, each) for each in self.rulesets if (own := native_of(each)))

    @cached_property
    def obeyed(self) -> tuple[Native, ...]:
        """Those of `native` that are for its harness. Where none is stated, any may be."""
        if self.origin == "backend":
            return ()
        return tuple(each for each in self.native if self.runtime in (None, each[0].name))

    @cached_property
    def surroundings(self) -> Hashable:
        """All that bears on a call here, besides the rules, their mode and the taint sources."""
        return token(
            (
                *(self.origin, self.runtime, self.context, self.control, self.sandbox),
                *(self.own_hosts, self.case_sensitive_paths),
                *(self.engine is None, bool(self.native)),
            )
        )

    @cached_property
    def other_orders(self) -> Mapping[str, RuleSet]:
        """For each document that shares its scope with another, the rules if it is loaded last.

        The engine loads one scope's documents in no fixed order. The last match decides, so no
        order gives a call a weaker decision than all of these and `ruleset` do.
        """
        policies = self.files_in(ENGINE.name)
        orders = {}
        for layer in self.layers:
            files = [p for at, p in self.documents if at is layer and layer.is_document(p)]
            for policy in files[:-1]:
                moved = [each for each in policies if each is not policy]
                moved.insert(next(n for n, p in enumerate(moved, 1) if p is files[-1]), policy)
                orders[policy.name] = ENGINE.combine(moved, self.mode, self.default_effect)
        return orders

    @property
    def ruleset(self) -> RuleSet:
        """The engine's rules. Raises `InputError` in a scope that has none."""
        if self.engine is None:
            raise InputError(
                f"This works on the engine's rules, and {self.layers[-1].label} has only "
                f"those of {listed(language.title for language, _ in self.native)}. "
                "Try a change to those with 'threatmodel diff' or 'threatmodel check --candidate'."
            )
        return self.engine

    @property
    def mode(self) -> Mode:
        return self.rulesets[0].mode

    @property
    def default_effect(self) -> Effect:
        return self.rulesets[0].default_effect

    @property
    def own_rules(self) -> list[Rule]:
        """In order, the rules that it states itself and does not inherit."""
        own = (policy for layer, policy in self.documents if layer is self.layers[-1])
        return [rule for policy in own for rule in policy.rules]

    def files_in(self, language: str) -> list[Policy]:
        return [policy for _, policy in self.documents if policy.language == language]

    def located(self, call: Call) -> Call:
        """A call that was not recorded, as a harness's own rules here would meet it."""
        if not self.native:
            return call
        context = self.context if call.context is NOWHERE else call.context
        known = (harnesses().get(language.name) for language, _ in self.native)
        makers = (each.name for each in known if each and call.tool in each.tools)
        return replace(
            call, context=replace(context, harness=context.harness or next(makers, None))
        )

    def decide(self, call: Call) -> tuple[Decision, RuleSet]:
        """What becomes of a call, and the rule set that has the last word on it."""
        call = self.located(call)
        rulesets = applying(self.rulesets, call.context.harness)
        decisions = [decided_by(each, call) for each in rulesets]
        return together(decisions), rulesets[decisions.index(strictest(decisions))]

    def marks(self, tool: str) -> bool:
        """Whether a finished call of `tool` makes the session untrusted."""
        # The marks live in the plugin, and a backend agent has none.
        return self.origin != "backend" and tool.strip().lower() in self.taint_sources


@lru_cache(maxsize=1 << 12)
def _rules_of(
    layers: tuple[Layer, ...], mode: Mode | None, effect: Effect | None
) -> tuple[RuleSet, ...]:
    """Scopes share their rule sets if the same layers give them their rules."""
    return rulesets_of([policy for _, policy in documents_in_order(layers)], mode, effect)


def shared_scope(wider: tuple[Layer, ...], own: Layer, agent: Agent) -> Scope:
    """An agent's scope in all but its name: one object for the agents that set nothing apart."""
    setup = agent.origin, agent.runtime, agent.in_traces.projects
    return resolve_scope((*wider, own) if own.settings else wider, *setup)


@lru_cache(maxsize=1 << 14)
def own_scope(shared: Scope, own: Layer) -> Scope:
    """A `shared_scope` under the name of one of its agents."""
    if shared.layers[-1] is own:
        return shared
    # What has been worked out from its rules is the same too.
    scope, _ = object.__new__(Scope), (shared.engine, shared.native, shared.obeyed)
    vars(scope).update(vars(shared), kind=own.kind, name=own.name, layers=(*shared.layers, own))
    return scope


@lru_cache(maxsize=1 << 14)
def resolve_scope(
    layers: tuple[Layer, ...],
    origin: Origin = "workstation",
    runtime: str | None = None,
    projects: tuple[str, ...] = (),
) -> Scope:
    """The scope of the last of `layers`, which run from the organization down.

    A changed workspace keeps the layers that the change leaves alone, and so gets the same scopes.
    """

    stating = {name: layer for layer in layers for name in layer.settings}

    def value(setting: str, default: Any = None) -> Any:
        """As the innermost layer that states it has it."""
        return getattr(stating[setting], setting) if setting in stating else default

    def source(setting: str) -> Stated:
        return stating[setting].stated(setting) if setting in stating else ENGINE_DEFAULT

    documents = documents_in_order(layers)
    answers = tuple(layer.control for layer in layers if layer.control)
    mode, effect, sandbox = value("mode"), value("default_effect"), value("sandbox")
    taint = value("taint_sources", ENGINE.taint_sources)
    rulesets = _rules_of(
        tuple(each for each in layers if each.policies or each.in_place), mode, effect
    )
    if native_of(rulesets[0]):
        taint = ()  # The marks live in the engine's plugin.
    languages = [own.name for each in rulesets if (own := native_of(each))]
    own_rules = origin != "backend" and any(runtime in (None, name) for name in languages)
    folder = next((each for each in projects if each.startswith("/")), PLACEHOLDER.cwd)
    return Scope(
        kind=layers[-1].kind,
        name=layers[-1].name,
        department=layers[-1].department,
        rulesets=rulesets,
        taint_sources=frozenset(name.strip().lower() for name in taint),
        origin=origin,
        layers=layers,
        documents=documents,
        mode_from=source("mode"),
        default_effect_from=source("default_effect"),
        taint_sources_from=source("taint_sources"),
        control=_control(answers, origin, runtime, value("receipt")),
        sandbox=None if sandbox == Sandbox() else sandbox,
        thresholds=thresholds_of((layer.thresholds for layer in layers), own_rules),
        own_hosts=allowlist(host for layer in layers for host in layer.own_hosts or ()),
        case_sensitive_paths=value("case_sensitive_paths", False),
        context=Context(None, folder, PLACEHOLDER.home, value("permission_mode")),
        runtime=runtime,
    )


@lru_cache(maxsize=1 << 10)
def _control(
    answers: tuple[Answers, ...], origin: Origin, runtime: str | None, receipt: Citation | None
) -> Control:
    return control_for(control_of(answers, origin), runtime, receipt)


def documents_in_order(layers: Iterable[Layer]) -> tuple[tuple[Layer, Policy], ...]:
    """Each layer's files and then its own rules. A file linked twice counts where it is first."""
    documents = []
    linked: set[str] = set()
    for layer in layers:
        for policy in layer.policies:
            if policy.name not in linked:
                linked.add(policy.name)
                documents.append((layer, policy))
        documents += [(layer, policy) for policy in layer.in_place]
    return tuple(documents)


def tool_names(given: Iterable[str]) -> tuple[str, ...]:
    """Commas separate names too, as in the plugin's own setting."""
    return split_names(given if isinstance(given, str) else ",".join(given))


def chain(inventory: Inventory, key: ScopeKey) -> tuple[ScopeKey, ...]:
    """The enclosing scopes, from the organization down, and then the scope itself."""
    kind, name = key
    if kind == "organization":
        return (TOP,)
    if kind == "agent":
        return (*chain(inventory, ("department", inventory.agents[name].department)), key)
    return (TOP, *(("department", each) for each in inventory.lineage(name)))
