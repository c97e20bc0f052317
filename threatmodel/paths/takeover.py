"""An agent with an open path to its own harness's configuration can switch its plugin off."""

from collections.abc import Iterator

from threatmodel.paths.flow import Flow, members
from threatmodel.paths.graph import Graph, Use
from threatmodel.paths.guards import Guards, unguarded
from threatmodel.paths.model import Ruling
from threatmodel.paths.order import STRENGTH, Gate
from threatmodel.paths.search import Rulings, Search
from threatmodel.paths.sessions import Session, shares_scope

Loss = tuple[Gate, str]
"""How open the path to the configuration is, and that sink."""


def search_with_takeovers(graph: Graph, guards: Guards, flows: dict[bytes, Flow]) -> Search:
    """Search until no more gates fall: one lost plugin can open the way to another's."""
    search = Search(graph, {use: guards.ruling(use) for use in graph.uses}, flows)
    while weakened := _weakened(search, _losses(search)):
        search = Search(graph, search.rulings | weakened, flows)
    return search


def _losses(search: Search) -> dict[Session, Loss]:
    losses: dict[Session, Loss] = {}
    gates: tuple[Gate, ...] = ("open", "unknown")
    for gate in gates:
        for session, sink in _reaching_own_configuration(search, STRENGTH[gate]):
            losses.setdefault(session, (gate, sink))
    # The plugin that is lost also decided for the children that `task` starts.
    children: dict[Session, list[Session]] = {}
    for child in search.graph.sessions if losses else ():
        for caller, tool in child.callers:
            if shares_scope(tool):
                children.setdefault(caller, []).append(child)
    waiting = list(losses)
    for caller in waiting:
        for child in children.get(caller, ()):
            if child not in losses or STRENGTH[losses[caller][0]] < STRENGTH[losses[child][0]]:
                losses[child] = losses[caller]
                waiting.append(child)
    return losses


def _reaching_own_configuration(search: Search, strength: int) -> Iterator[tuple[Session, str]]:
    graph = search.graph
    sinks = [sink for sink in graph.inventory.sinks.values() if sink.harness_config]
    if not (writers := search.writers([sink.name for sink in sinks], strength)):
        return
    flow = search.flows[strength]
    leads_to = flow.leading_to(writers)
    for number, node in enumerate(graph.nodes):
        if node.kind == "acting" and node.session and flow.sources_at[number] & graph.outside:
            # Its harness is its department's, or one whose configuration it writes itself.
            own = (node.session.agent.department, node.session.host.department)
            for bit in members(leads_to[number]):
                if sinks[bit].department in own or writers.get(number, 0) >> bit & 1:
                    yield node.session, sinks[bit].name
                    break


def _weakened(search: Search, losses: dict[Session, Loss]) -> Rulings:
    weakened = {}
    for use, ruling in search.rulings.items() if losses else ():
        loss = losses.get(use.session)
        if loss and STRENGTH[loss[0]] < STRENGTH[ruling.gate] and _rests_on_plugin(use, loss):
            fallen = _without_plugin(use, loss)
            if STRENGTH[fallen.gate] < STRENGTH[ruling.gate]:
                weakened[use] = fallen
    return weakened


def _rests_on_plugin(use: Use, loss: Loss) -> bool:
    """The write that loses the plugin keeps its own gate, or it would be its own evidence."""
    return use.session.scope.origin != "backend" and use.target != loss[1]


def _without_plugin(use: Use, loss: Loss) -> Ruling:
    gate, sink = loss
    if gate == "unknown":
        return Ruling(
            gate, reason=f"the rules may not hold, since it may be able to rewrite {sink}"
        )
    return unguarded(use, f"the rules do not hold, since it can be made to rewrite {sink}")
