"""The question put to a check, and the paths and the replay that every part of it reads."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from threatmodel.paths.analysis import Analysis
from threatmodel.paths.columns import Columns, Mask, Numbers
from threatmodel.paths.crossings import Crossings
from threatmodel.paths.model import Path, Paths
from threatmodel.paths.pairs import Pairs
from threatmodel.paths.search import Search
from threatmodel.paths.seen import NO_TRACES, RecordedUse
from threatmodel.paths.worst_outcomes import paths_of
from threatmodel.verdict.budgets import LONG_SESSIONS_NEEDED, Budget
from threatmodel.verdict.interrupted_share import Load
from threatmodel.verdict.weak_routes import WeakWays
from threatmodel.workspace.departments.model import Agent, Sink, Source
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import TOP, Layer, ScopeKey, chain

if TYPE_CHECKING:
    from threatmodel.traces.table import Traces
    from threatmodel.verdict.traffic import Traffic


@dataclass(frozen=True, eq=False)
class Case:
    workspace: Workspace
    traces: "Traces | None"
    scope: str | None
    """The one scope to switch. None switches every scope."""
    date: datetime.date

    @cached_property
    def key(self) -> ScopeKey:
        return self.workspace.find_scope(self.scope)

    @property
    def name(self) -> str:
        return self.workspace.layers[self.key].name

    @cached_property
    def enforced(self) -> Workspace:
        return self.workspace.with_mode("enforce", self.scope)

    @cached_property
    def within(self) -> tuple[Layer, ...]:
        """The scope and every scope inside it."""
        inventory = self.workspace.inventory
        layers = self.workspace.layers.values()
        return tuple(layer for layer in layers if self.key in chain(inventory, layer.key))

    @property
    def inner_departments(self) -> list[Layer]:
        return [layer for layer in self.within[1:] if layer.kind == "department"]

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        """Enclosing scopes, this scope, then its descendants."""
        return (*self.workspace.scope_at(self.key).layers[:-1], *self.within)

    @cached_property
    def agents(self) -> tuple[str, ...]:
        return self.agents_of(self.within[0])

    def agents_of(self, layer: Layer) -> tuple[str, ...]:
        if layer.kind == "agent":
            return (layer.name,)
        return self.workspace.agents_in(None if layer.key == TOP else f"department:{layer.name}")

    @cached_property
    def has_engine(self) -> bool:
        """False if only harnesses' own rules are in question, which have nothing to switch on."""
        scopes = [*map(self.workspace.scope, self.agents)] or [self.workspace.scope_at(self.key)]
        return any(scope.engine for scope in scopes)

    @property
    def change(self) -> str:
        """What is asked about, as the subject of a sentence."""
        return "enforcing" if self.has_engine else "this setup"

    @cached_property
    def switched(self) -> tuple[str, ...]:
        """The agents that end up in enforce. One that sets its own mode keeps it."""
        return tuple(name for name in self.agents if self.enforced.scope(name).mode == "enforce")

    @cached_property
    def paths(self) -> Paths | None:
        """The paths that start, pass or end in the scope. None in a workspace with no agent."""
        if not self.workspace.inventory.agents:
            return None
        paths = paths_of(self.every_pair, self.every_pair.ranked())
        return paths.touching(self.scope) if self.scope and self.key != TOP else paths

    @cached_property
    def every_pair(self) -> Pairs:
        return Pairs(self.analysis, self.recorded_use)

    @cached_property
    def recorded_use(self) -> RecordedUse:
        if not self.traces:
            return NO_TRACES
        from threatmodel.flows.recorded_use import recorded_use

        return recorded_use(self.traces, self.workspace)

    @property
    def pairs(self) -> Sequence[Path]:
        return self.paths.pairs if self.paths else ()

    @property
    def kinds(self) -> Sequence[Path]:
        """As `Paths.kinds`. A large company has a hundred times as many pairs."""
        return self.paths.kinds if self.paths else ()

    @cached_property
    def columns(self) -> Columns:
        return self.paths.columns if self.paths else Columns.of(())

    def among(self, sources: Mapping[str, int]) -> Mask:
        """The pairs whose source is in the set for their sink."""
        bits = self.analysis.graph.sources if self.paths else {}
        return self.columns.among(lambda sink: sources.get(sink, 0), bits)

    @cached_property
    def awaiting_arguments(self) -> Mask:
        return self.among(self.every_pair.awaiting_arguments if self.paths else {})

    @cached_property
    def closed(self) -> Columns:
        """The pairs that are below their tier today, and would not be."""
        columns = self.columns
        return columns.only(np.flatnonzero(columns.meets_tier & ~columns.meets_tier_now))

    def sources_through(self, department: Layer) -> Mapping[str, int]:
        """For each sink, the sources from which some way to it touches the department."""
        if not self.paths:
            return {}
        return self._crossings.sources_to(f"department:{department.name}")

    @cached_property
    def _crossings(self) -> Crossings:
        return Crossings(self.workspace, self.analysis.enforced)

    @cached_property
    def sandboxed(self) -> Mask:
        """The pairs that need a gate, and get it from a sandbox with no help from the rules."""
        if not (self.paths and self._without_rules):
            return self.among({})
        return np.asarray((self.columns.needed > 0) & ~self.among(self._without_rules.weak()))

    @cached_property
    def alike(self) -> list[Numbers]:
        """The rows of the pairs that differ only in their source."""
        return self.columns.kinds(self.columns.gate_now, self.sandboxed)

    @cached_property
    def sandboxed_writes(self) -> set[tuple[str, str, str]]:
        """Each agent, tool and sink for which a sandbox stops the harm."""
        rulings = self._without_rules.rulings if self._without_rules else {}
        return {
            (use.session.host.name, use.tool.name, use.write.sink)
            for use, ruling in rulings.items()
            if use.write and ruling.gate == "deny"
        }

    @cached_property
    def _without_rules(self) -> Search | None:
        """None if there is no sandbox, and so nothing else that could stop a call."""
        if not any(self.workspace.scope(name).sandbox for name in self.involved):
            return None
        return self.analysis.without_rules

    def unenforced_on(self, path: Path) -> Agent | None:
        """The agent whose rules decide a path's last call, if it stays out of enforce."""
        name = next((step.under or step.agent for step in reversed(path.calls)), None)
        enforced = self.enforced.scope(name).mode == "enforce"
        return None if enforced or not name else self.workspace.inventory.agents[name]

    @cached_property
    def analysis(self) -> Analysis:
        return Analysis(self.workspace, self.scope)

    @cached_property
    def weak_ways(self) -> WeakWays:
        return WeakWays(self.analysis)

    @cached_property
    def involved(self) -> tuple[str, ...]:
        """The scope's agents, and the others on its paths."""
        if self.key == TOP:
            return self.agents
        on_paths = (agent for path in self.pairs for agent in path.agents)
        return tuple(dict.fromkeys((*self.agents, *on_paths)))

    @property
    def ends(self) -> list[Source | Sink]:
        """The sources and sinks of the paths."""
        return [*self.columns.starts, *self.columns.ends]

    @cached_property
    def departments(self) -> frozenset[str]:
        """The departments whose files the answer rests on."""
        agents = self.workspace.inventory.agents
        return frozenset(
            (
                *(layer.department for layer in self.within if layer.department),
                *(agents[name].department for name in self.involved),
                *(end.department for end in self.ends),
            )
        )

    @cached_property
    def own_calls(self) -> Mask:
        """The counted calls that are decided in the scope. Only for a case with traces."""
        from threatmodel.replays.calls import calls_of
        from threatmodel.replays.placement import place

        assert self.traces
        placement, agents = place(calls := calls_of(self.traces), self.workspace), set(self.agents)
        inside = np.array([self.key == TOP or name in agents for name in placement.agents])
        return np.asarray(inside.take(placement.under) & calls.counted)

    @cached_property
    def traffic(self) -> "Traffic | None":
        """None without a single recorded call."""
        if not self.traces:
            return None
        from threatmodel.verdict.traffic import Traffic

        return Traffic(self.traces, self.enforced, self.workspace, self.own_calls)

    def load_of(self, layer: Layer) -> Load:
        """The interrupted sessions of the scope, or of a scope inside it."""
        return self.traffic.load(self.narrowed_to(layer)) if self.traffic else Load()

    def budgets_of(self, layer: Layer) -> list[Budget]:
        """The scope's load under each kind of budget that its agents have. Most have one kind."""
        if not self.traffic:
            return []
        limits, agents = self.workspace.scope_at(layer.key).thresholds, self.narrowed_to(layer)
        loads = (self.traffic.load(agents, per_call) for per_call in self.traffic.budget_kinds)
        return [Budget(load, limits) for load in loads if load.sessions]

    def narrowed_to(self, layer: Layer) -> tuple[str, ...] | None:
        """The agents of a scope inside this one. None for this one, which has unnamed ones too."""
        return None if layer.key == self.key else self.agents_of(layer)

    def sessions_needed(self, layer: Layer) -> int:
        """Unless a number is stated, fewer will do for a load per call that rests on many calls."""
        scope, budgets = self.workspace.scope_at(layer.key), self.budgets_of(layer)
        stated = any("min_sessions" in dict(each.thresholds) for each in scope.layers)
        if budgets and not stated and all(each.has_many_calls for each in budgets):
            return LONG_SESSIONS_NEEDED
        return scope.thresholds.min_sessions
