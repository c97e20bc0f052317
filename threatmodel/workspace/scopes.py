"""Scopes, resolved as the engine resolves them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any, Literal

from threatmodel.core.errors import Location
from threatmodel.core.terms import Effect, Mode, Origin
from threatmodel.policy.baseline import DEFAULT_EFFECT, DEFAULT_MODE, DEFAULT_TAINT_SOURCES
from threatmodel.policy.documents import Policy
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.proofs.hosts import allowlist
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

    def is_document(self, policy: Policy) -> bool:
        """Whether one of its policies is a document of the engine's, not rules written in place."""
        return any(policy is each for each in self.policies) or policy.name.lower().endswith(".md")

    def overridden(self, **settings: Any) -> "Layer":
        """With settings that come from an option or a call, and not from a file."""
        places = dict(self.places) | dict.fromkeys(settings, FOR_THIS_RUN)
        return replace(self, places=tuple(places.items()), **settings)

    def stated(self, setting: str) -> Stated:
        return Stated(self.label, dict(self.places).get(setting))


@dataclass(frozen=True, eq=False)
class Scope:
    """Everything that decides the calls of one agent, department or organization."""

    kind: ScopeKind
    name: str
    department: str | None
    ruleset: RuleSet
    taint_sources: frozenset[str]
    """Trimmed and in lower case, as the plugin compares them."""
    origin: Origin
    layers: tuple[Layer, ...]
    """From the organization down to this scope."""
    documents: tuple[tuple[Layer, Policy], ...]
    """Where the rules after the baseline come from, in order."""
    mode_from: Stated
    default_effect_from: Stated
    taint_sources_from: Stated
    control: Control
    sandbox: Sandbox | None
    thresholds: Thresholds
    own_hosts: tuple[str, ...]
    case_sensitive_paths: bool

    @cached_property
    def other_orders(self) -> Mapping[str, RuleSet]:
        """For each document that shares its scope with another, the rules if it is loaded last.

        The engine loads one scope's documents in no fixed order. The last match decides, so no
        order gives a call a weaker decision than all of these and `ruleset` do.
        """
        policies = [policy for _, policy in self.documents]
        orders = {}
        for layer in self.layers:
            files = [p for at, p in self.documents if at is layer and layer.is_document(p)]
            for policy in files[:-1]:
                moved = [each for each in policies if each is not policy]
                moved.insert(next(n for n, p in enumerate(moved, 1) if p is files[-1]), policy)
                orders[policy.name] = RuleSet.of(moved, self.mode, self.ruleset.default_effect)
        return orders

    @property
    def mode(self) -> Mode:
        return self.ruleset.mode

    def marks(self, tool: str) -> bool:
        """Whether a finished call of `tool` makes the session untrusted."""
        # The marks live in the plugin, and a backend agent has none.
        return self.origin != "backend" and tool.strip().lower() in self.taint_sources


RuleSets = dict[tuple[tuple[int, ...], Mode, Effect], RuleSet]
"""The rule sets built so far, so that scopes with the same rules and settings share one."""


def nearest(layers: Sequence[Layer], setting: str) -> Layer | None:
    """The innermost of `layers` that states a setting."""
    return next((layer for layer in reversed(layers) if getattr(layer, setting) is not None), None)


def resolve_scope(layers: Sequence[Layer], agent: Agent | None, built: RuleSets) -> Scope:
    """The scope of the last of `layers`, which run from the organization down."""
    documents = documents_in_order(layers)
    with_mode, with_effect, with_taint, with_sandbox = (
        nearest(layers, setting)
        for setting in ("mode", "default_effect", "taint_sources", "sandbox")
    )
    origin = agent.origin if agent else "workstation"
    with_case = nearest(layers, "case_sensitive_paths")
    with_receipt = nearest(layers, "receipt")
    control = control_for(
        control_of((layer.control for layer in layers), origin),
        agent.runtime if agent else None,
        with_receipt.receipt if with_receipt else None,
    )
    sandbox = with_sandbox.sandbox if with_sandbox else None
    mode = (with_mode and with_mode.mode) or DEFAULT_MODE
    effect = (with_effect and with_effect.default_effect) or DEFAULT_EFFECT
    taint = (with_taint.taint_sources or ()) if with_taint else DEFAULT_TAINT_SOURCES
    policies = [policy for _, policy in documents]
    key = (tuple(map(id, policies)), mode, effect)
    if key not in built:
        built[key] = RuleSet.of(policies, mode, effect)
    return Scope(
        kind=layers[-1].kind,
        name=layers[-1].name,
        department=layers[-1].department,
        ruleset=built[key],
        taint_sources=frozenset(name.strip().lower() for name in taint),
        origin=origin,
        layers=tuple(layers),
        documents=documents,
        mode_from=with_mode.stated("mode") if with_mode else ENGINE_DEFAULT,
        default_effect_from=with_effect.stated("default_effect") if with_effect else ENGINE_DEFAULT,
        taint_sources_from=with_taint.stated("taint_sources") if with_taint else ENGINE_DEFAULT,
        control=control,
        sandbox=None if sandbox == Sandbox() else sandbox,
        thresholds=thresholds_of(layer.thresholds for layer in layers),
        own_hosts=allowlist(host for layer in layers for host in layer.own_hosts or ()),
        case_sensitive_paths=bool(with_case and with_case.case_sensitive_paths),
    )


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
    """The scopes that `key` lies in, from the organization down, and then itself."""
    kind, name = key
    if kind == "organization":
        return (TOP,)
    if kind == "agent":
        return (*chain(inventory, ("department", inventory.agents[name].department)), key)
    return (TOP, *(("department", each) for each in inventory.lineage(name)))
