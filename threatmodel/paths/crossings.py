"""Which scopes a pair's paths start in, pass or end in: any of its paths, whatever their gates."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, reduce
from operator import or_

from threatmodel.paths.columns import Columns, Mask
from threatmodel.paths.flow import members
from threatmodel.paths.gate_order import STRENGTH
from threatmodel.paths.search import Search
from threatmodel.paths.sessions import Session
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import ScopeKey, chain


class Crossings:
    def __init__(self, workspace: Workspace, search: Search) -> None:
        self._workspace = workspace
        self._search = search
        self._flow = search.flow(STRENGTH["deny"])
        self._sinks = list(search.graph.harms)

    @cached_property
    def _sinks_from(self) -> list[int]:
        return self._flow.leading_to(self._search.writers(self._sinks, STRENGTH["deny"]))

    def among(self, scope: str, pairs: Columns) -> Mask:
        """Which of the pairs touch the scope."""
        return pairs.among(self.sources_to(scope).__getitem__, self._search.graph.sources)

    def sources_to(self, scope: str) -> defaultdict[str, int]:
        """For each sink, as bits: the sources from which some way to it touches the scope."""
        graph, owned = self._search.graph, self._owned.get(self._workspace.find_scope(scope), [])
        sessions = self._sessions_under(self._workspace.agents_in(scope))
        spans: dict[int, int] = defaultdict(int)
        places: list[Session | str] = [*sessions, *owned]
        for node in (node for each in places for node in self._nodes_of[each]):
            spans[self._sinks_from[node]] |= self._flow.sources_at[node]
        found = defaultdict[str, int](int)
        for at in members(reduce(or_, spans, 0)):
            bit = 1 << at
            found[self._sinks[at]] = reduce(or_, [each for to, each in spans.items() if to & bit])
        found.update((name, graph.outside) for name in owned if name in graph.harms)
        return found

    @cached_property
    def _owned(self) -> dict[ScopeKey, list[str]]:
        """The sources and sinks within each scope."""
        inventory, found = self._search.graph.inventory, defaultdict(list)
        for each in (*inventory.sources.values(), *inventory.sinks.values()):
            for key in chain(inventory, ("department", each.department)):
                found[key].append(each.name)
        return found

    @cached_property
    def _nodes_of(self) -> dict[Session | str, list[int]]:
        """For each session, and for the name of each source or sink."""
        found: dict[Session | str, list[int]] = defaultdict(list)
        for number, node in enumerate(self._search.graph.nodes):
            found[node.session or node.name].append(number)
        return found

    @cached_property
    def _sessions_of(self) -> dict[str, list[Session]]:
        found = defaultdict(list)
        for session in self._search.graph.callers:
            found[session.agent.name].append(session)
        return found

    def _sessions_under(self, agents: Iterable[str]) -> set[Session]:
        """The sessions of these agents, and the children that run under their rules."""
        graph = self._search.graph
        found = {session for name in agents for session in self._sessions_of[name]}
        waiting = list(found)
        for caller in waiting:
            waiting += (children := set(graph.under_rules_of.get(caller, ())) - found)
            found |= children
        return found
