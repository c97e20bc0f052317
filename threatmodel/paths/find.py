"""The worst that a stranger's text can cause in a workspace."""

from collections import defaultdict
from collections.abc import Iterator

from threatmodel.core.errors import InputError
from threatmodel.paths.caveats import assumptions_of, blind_spots
from threatmodel.paths.crossings import Crossings
from threatmodel.paths.flow import Flow, members
from threatmodel.paths.graph import Graph
from threatmodel.paths.guards import Guards
from threatmodel.paths.model import Path, Paths
from threatmodel.paths.order import Gate
from threatmodel.paths.routes import Routes
from threatmodel.paths.search import Search
from threatmodel.paths.sessions import list_sessions
from threatmodel.paths.takeover import search_with_takeovers
from threatmodel.workspace.model import Workspace


def find_paths(workspace: Workspace, scope: str | None = None) -> Paths:
    """Every source-to-sink pair, gated as if `scope`, or else every scope, were enforced."""
    if not workspace.inventory.agents:
        raise InputError(
            "There are no agents, so there are no paths to judge. Paths need a workspace with "
            "departments: give one with -w, or start from 'threatmodel init'."
        )
    enforced = workspace.with_mode("enforce", scope)
    graph = Graph(workspace.inventory, list_sessions([workspace, enforced]))
    flows: dict[bytes, Flow] = {}
    search, today = (search_with_takeovers(graph, Guards(w), flows) for w in (enforced, workspace))
    return Paths(
        tuple(sorted(_pairs(search, today), key=Path.rank)),
        Crossings(workspace, search),
        scope,
        tuple(assumptions_of(workspace, scope)),
        warnings=(*workspace.warnings, *blind_spots(workspace.inventory)),
    )


def _pairs(search: Search, today: Search) -> Iterator[Path]:
    inventory = search.graph.inventory
    sinks_of: dict[tuple[int, Gate], set[str]] = defaultdict(set)
    for sink in search.reached:
        for gate, sources in search.gates_of(sink):
            for source in members(sources):
                sinks_of[source, gate].add(sink)
    routes = Routes(search)
    for (source, gate), sinks in sinks_of.items():
        start = inventory.sources[search.graph.nodes[source].name]
        for sink, steps in routes.from_source(source, gate, sinks):
            yield Path(start, inventory.sinks[sink], gate, today.gate(source, sink), steps)
