"""What it takes to close every confirm and never path: marks, and a guard on each harmful tool."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from threatmodel.advice.candidate import Edits, ScopeEdit, edited, rules_about
from threatmodel.advice.needs import Stop, gate_needed, is_vital
from threatmodel.core.terms import PROVENANCES, SEVERITIES, Effect, Provenance
from threatmodel.paths.analysis import Analysis
from threatmodel.paths.gate_order import STRENGTH, meets
from threatmodel.paths.graph import Hop, Use
from threatmodel.paths.harms import Cover, cover_of
from threatmodel.paths.sessions import hosts_of
from threatmodel.policy.call import Call
from threatmodel.policy.evaluate import decide_call
from threatmodel.policy.rules import Rule
from threatmodel.workspace.departments.model import Destination, Sink, Write
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Scope, ScopeKey


@dataclass(frozen=True)
class Harmful:
    """One way in which a stranger's text can use a tool."""

    write: Write
    sink: Sink
    """The sink written, or one that follows from it."""
    provenance: Provenance
    cover: Cover
    """Argument globs that fit each such call. Empty if any call can do the harm."""
    stopped: bool
    """Whether the rules already stop it as firmly as the sink requires."""

    @property
    def needs(self) -> Stop | None:
        return gate_needed(self.sink)


@dataclass(frozen=True, eq=False)
class Guard:
    """A tool in one agent's scope, with all the harm that it can do there."""

    scope: Scope
    tool: str
    shell: bool
    broad: tuple[Harmful, ...]
    """Harm that no rule can tell from other calls by its arguments."""
    narrow: tuple[Harmful, ...]
    """Harm that takes arguments which the inventory describes under `when`."""

    @property
    def provenances(self) -> tuple[Provenance, ...]:
        """The sessions to guard. What may never happen is stopped in trusted ones too."""
        everywhere = any(e.provenance == "trusted" or e.needs == "deny" for e in self.broad)
        return PROVENANCES if everywhere else ("untrusted",)

    @cached_property
    def effect(self) -> Stop:
        """Deny if a sink needs it, or if the tool is denied today: an ask would loosen that."""
        denied = all(self._today(each) == "deny" for each in self.provenances)
        return "deny" if denied or any(each.needs == "deny" for each in self.broad) else "ask"

    @cached_property
    def relaxes_trusted(self) -> bool:
        """Whether exceptions cover trusted sessions too, so those are never the stricter ones."""
        return "trusted" in self.provenances or self._today("trusted") != "allow"

    @cached_property
    def is_stopped_today(self) -> bool:
        return any(self._today(each) != "allow" for each in PROVENANCES)

    @cached_property
    def rules(self) -> list[Rule]:
        return rules_about(self.scope, self.tool)

    def _today(self, provenance: Provenance) -> Effect | None:
        call = Call(self.tool, {}, provenance, self.scope.origin)
        decision = decide_call(self.scope.ruleset, call)
        return None if decision.fail_closed else decision.effect

    @cached_property
    def destination(self) -> Destination | None:
        """Where the effect goes, if every harm that matters agrees on it."""
        found = {each.write.destination for each in self.broad if each.needs}
        usable = len(found) == 1 and not self.shell and self.scope.control.sees_arguments
        return found.pop() if usable else None

    @property
    def harm(self) -> int:
        """The rank of the worst severity that it guards against. Lowest if no sink needs it."""
        return max((SEVERITIES.index(e.sink.severity) for e in self.broad if e.needs), default=-1)

    @cached_property
    def protects(self) -> tuple[str, frozenset[str]]:
        """Its agent and sinks. Guards with the same ones must be weakened together."""
        return self.scope.name, frozenset(each.sink.name for each in self.broad if each.needs)

    @cached_property
    def can_be_weakened(self) -> bool:
        vital = any(is_vital(each.sink) for each in self.broad)
        return bool(self.broad) and not vital and not self.shell and self.effect == "ask"


def find_marks(workspace: Workspace) -> Edits:
    """For each agent with unmarked tools that bring in outside text, its new taint sources."""
    analysis = Analysis(workspace.with_arguments_confirmed())
    hosts = _hosts(workspace)
    marks: dict[str, set[str]] = defaultdict(set)
    for hop in analysis.graph.hops:
        brings = hop.step and hop.step.kind in ("read", "report")
        if hop.use and brings and not hop.use.tool.unbound and _exposed(analysis, hop):
            for agent in hosts[hop.use.session.agent.name]:
                marks[agent].add(hop.use.tool.engine_name)
    edits: dict[ScopeKey, ScopeEdit] = {}
    for agent, tools in sorted(marks.items()):
        scope = workspace.scope(agent)
        if scope.origin != "backend" and (new := [t for t in tools if not scope.marks(t)]):
            edits["agent", agent] = ScopeEdit((*sorted(new), *sorted(scope.taint_sources)))
    return edits


def find_guards(workspace: Workspace, marks: Edits) -> list[Guard]:
    marked = edited(workspace, marks, "marks").with_mode("enforce")
    hosts = _hosts(workspace)
    found: dict[tuple[str, str], dict[Harmful, bool]] = defaultdict(dict)
    for use, harmful in _harms(Analysis(marked.with_arguments_confirmed())):
        for agent in hosts[use.session.agent.name]:
            found[agent, use.tool.engine_name][harmful] = use.tool.shell
    guards = []
    for (agent, tool), harms in sorted(found.items()):
        scope, shell = marked.scope(agent), any(harms.values())
        sees = scope.control.sees_arguments and not shell
        narrow = tuple(each for each in harms if each.cover and sees)
        broad = tuple(each for each in harms if each not in narrow)
        guards.append(Guard(scope, tool, shell, broad, narrow))
    return guards


def _harms(analysis: Analysis) -> Iterator[tuple[Use, Harmful]]:
    graph, search = analysis.graph, analysis.intact
    for name, harms in graph.harms.items():
        sink = graph.inventory.sinks[name]
        for hop, _ in harms:
            if not (use := hop.use) or not use.write or use.tool.unbound:
                continue
            if _exposed(analysis, hop):
                gate = search.rulings[use].gate
                stopped = meets(gate, sink.tier) and (not sink.harness_config or gate != "open")
                # A sink that the sandbox already keeps from a shell is no reason to deny the shell.
                if not (use.tool.shell and gate == "deny"):
                    cover = cover_of(use.tool, use.write, use.session.scope, use.session.agent)
                    yield use, Harmful(use.write, sink, use.provenance, cover, stopped)


def _exposed(analysis: Analysis, hop: Hop) -> bool:
    """Whether outside text gets to the start of a hop, if every ask on the way is approved."""
    flow = analysis.intact.flow(STRENGTH["ask"])
    return bool(flow.sources_at[hop.start] & analysis.graph.outside)


def _hosts(workspace: Workspace) -> dict[str, list[str]]:
    """For each agent, those under whose engine rules it can run. Stand-in agents have no rules."""
    agents = workspace.inventory.agents
    return {
        name: [host for host in hosts if not agents[host].unbound and workspace.scope(host).engine]
        for name, hosts in hosts_of(workspace.inventory).items()
    }
