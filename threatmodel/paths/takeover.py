"""An agent with an open path to its own harness's configuration can switch its rules off."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache, reduce
from operator import or_

from threatmodel.paths.flow import Flow, members
from threatmodel.paths.gate_order import STRENGTH, Gate, is_open
from threatmodel.paths.graph import Ends, Graph, Use
from threatmodel.paths.guards import Guards, Rewrite, strength
from threatmodel.paths.search import Rulings, Search
from threatmodel.paths.sessions import Session
from threatmodel.paths.steps import Ruling
from threatmodel.workspace.departments.model import Inventory, Write
from threatmodel.workspace.departments.runtime import brought_by

Loss = tuple[Gate, str]
"""How open the path to the configuration is, and that sink."""

_ANY = ~0
_INSTRUCTIONS = (".md", ".claude/rules/*")
"""How the globs end for files that steer the model, and change no rule."""


def with_takeovers(search: Search, guards: Guards) -> Search:
    """Search until no more gates fall: one lost plugin can open the way to another's."""
    done: set[Hashable] = set()
    while weakened := _weakened(search, guards, done):
        search = search.changed(weakened)
    return search


def _losses(search: Search) -> dict[Session, Loss]:
    losses: dict[Session, Loss] = {}
    gates: tuple[Gate, ...] = ("open", "unknown")
    for gate in gates:
        for session, sink in _reaching_own_configuration(search, STRENGTH[gate]):
            losses.setdefault(session, (gate, sink))
    # The plugin that is lost also decided for the children that `task` starts.
    children = search.graph.under_rules_of if losses else {}
    waiting = list(losses)
    for caller in waiting:
        for child in children.get(caller, ()):
            if child not in losses or STRENGTH[losses[caller][0]] < STRENGTH[losses[child][0]]:
                losses[child] = losses[caller]
                waiting.append(child)
    return losses


def _reaching_own_configuration(search: Search, level: int) -> Sequence[tuple[Session, str]]:
    writers = search.writers([sink.name for sink in _stakes(search.graph.ends).sinks], level)
    return _reaching(search.graph, search.flow(level), tuple(writers.items())) if writers else ()


@lru_cache(maxsize=16)
def _reaching(
    graph: Graph, flow: Flow, goals: tuple[tuple[int, int], ...]
) -> list[tuple[Session, str]]:
    """Remembered, since most searches of a graph differ in nothing that bears on this."""
    stakes, writers, found = _stakes(graph.ends), dict(goals), []
    leads_to, sources_at = flow.leading_to(writers), flow.sources_at
    for node, session in graph.acting:
        own, written = stakes[session]
        reached = writers.get(node, 0) & written or leads_to[node] & own
        if reached and sources_at[node] & graph.outside:
            found.append((session, stakes.sinks[next(members(reached))].name))
    return found


class _Stakes(dict[Session, tuple[int, int]]):
    """Each session's `_configurations`, as bits for `sinks`. No candidate changes those."""

    def __init__(self, ends: Ends) -> None:
        self._inventory = ends.inventory
        self.sinks = [sink for sink in ends.inventory.sinks.values() if sink.harness_config]
        self._owned: dict[str, int] = defaultdict(int)
        for bit, sink in enumerate(self.sinks):
            self._owned[sink.department] |= 1 << bit
        self._foreign = cache(self._of_others)

    def __missing__(self, session: Session) -> tuple[int, int]:
        own, written = _configurations(session, self._inventory, self._owned)
        foreign = self._foreign(session.host.runtime)
        return self.setdefault(session, (own & ~foreign, written & ~foreign))

    def _of_others(self, runtime: str | None) -> int:
        """The files of another harness switch off none of this one's rules."""
        others = (n for n, s in enumerate(self.sinks) if brought_by(s) not in (None, runtime))
        return sum(1 << bit for bit in others) if runtime else 0


_stakes = lru_cache(maxsize=4)(_Stakes)


def _configurations(
    session: Session, inventory: Inventory, owned: dict[str, int]
) -> tuple[int, int]:
    """The sinks that are a session's own configuration, and those that are if it writes them."""

    def of(departments: Iterable[str]) -> int:
        return reduce(or_, (owned[name] for name in departments), 0)

    agent = session.agent
    own = of(inventory.lineage(agent.department) + inventory.lineage(session.host.department))
    lent = of(tool.department for tool in inventory.tools_of(agent))
    # If its departments name no configuration, any that it writes may be the one it runs on.
    return own, (own | lent) if own else _ANY


def _weakened(search: Search, guards: Guards, done: set[Hashable]) -> Rulings:
    """`done` gains each loss that has been dealt with."""
    losses = _losses(search)
    natives = any(session.scope.native for session in losses)
    of_settings = _losses(_without_instructions(search, guards)) if natives else {}
    weakened, rulings = {}, search.rulings
    for session, (gate, sink) in losses.items():
        all_rules = not session.scope.native or session in of_settings
        if (loss := (session, gate, sink, all_rules)) in done:
            continue
        done.add(loss)
        known = guards.notes_on(session).setdefault((gate, sink, all_rules), {})
        for use in search.graph.uses_of[session]:
            now = STRENGTH[rulings[use].gate]
            # The write that switches the plugin off is still decided by the plugin.
            if STRENGTH[gate] < now and not (use.write and use.write.sink == sink):
                if (fallen := known.get(use)) is None:
                    fallen = known[use] = _without_plugin(guards, use, gate, sink, all_rules)
                if STRENGTH[fallen.gate] < now:
                    weakened[use] = fallen
    return weakened


def _without_instructions(search: Search, guards: Guards) -> Search:
    """With each write of a configuration decided as if it had no instructions."""
    narrowed = {}
    for use, ruling in search.rulings.items():
        if not (use.write and is_open(ruling.gate)) or ruling.after_rewriting:
            continue
        sink = search.graph.inventory.sinks[use.write.sink]
        if sink.harness_config and not (sink.feeds_sinks or sink.feeds_sources):
            known = guards.notes_on(use.session).setdefault(_INSTRUCTIONS, {})
            if use not in known:
                known[use] = _on_settings_alone(guards, use, use.write)
            narrowed[use] = known[use]
    return search.changed(narrowed)


def _on_settings_alone(guards: Guards, use: Use, write: Write) -> Ruling:
    when = tuple(
        (name, tuple(glob for glob in globs if not glob.lower().endswith(_INSTRUCTIONS)))
        for name, globs in write.when
    )
    settings = replace(use, write=replace(write, when=when), rulings={}, harm=None)
    return guards.ruling(settings) if all(globs for _, globs in when) else Ruling("deny")


def _without_plugin(guards: Guards, use: Use, gate: Gate, sink: str, of_settings: bool) -> Ruling:
    ruling = guards.ruling(use, Rewrite(sink, of_settings))
    if gate == "unknown" and strength(ruling) < strength(guards.ruling(use)):
        reason = f"no rule is sure to hold, since the agent may rewrite {sink}"
        harness, tool = ruling.harness, ruling.tool
        return Ruling(gate, reason=reason, after_rewriting=sink, harness=harness, tool=tool)
    return ruling
