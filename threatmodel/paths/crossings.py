"""Which scopes a pair's paths start in, pass or end in: any of its paths, whatever their gates."""

from collections.abc import Callable
from functools import cache, cached_property, reduce
from operator import or_

from threatmodel.paths.columns import Columns, Mask
from threatmodel.paths.gate_order import STRENGTH
from threatmodel.paths.search import Search
from threatmodel.paths.sessions import Session
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import chain


class Crossings:
    def __init__(self, workspace: Workspace, search: Search) -> None:
        self._workspace = workspace
        self._search = search
        self._flow = search.flow(STRENGTH["deny"])
        self._bit_of = {sink: bit for bit, sink in enumerate(search.graph.harms)}

    @cached_property
    def _sinks_from(self) -> list[int]:
        return self._flow.leading_to(self._search.writers(list(self._bit_of), STRENGTH["deny"]))

    def among(self, scope: str, pairs: Columns) -> Mask:
        """Which of the pairs touch the scope."""
        return pairs.among(self.sources_to(scope), self._search.graph.sources)

    def sources_to(self, scope: str) -> Callable[[str], int]:
        """For a sink, as bits: the sources from which some way to it touches the scope."""
        graph = self._search.graph
        inventory = graph.inventory
        key = self._workspace.find_scope(scope)
        departments = {
            name for name in inventory.departments if key in chain(inventory, ("department", name))
        }
        owned = {
            each.name
            for each in (*inventory.sources.values(), *inventory.sinks.values())
            if each.department in departments
        }
        sessions = self._sessions_under(set(self._workspace.agents_in(scope)))
        spans = {
            (self._flow.sources_at[number], self._sinks_from[number])
            for number, node in enumerate(graph.nodes)
            if (node.session in sessions if node.session else node.name in owned)
        }

        @cache
        def of(sink: str) -> int:
            bit = 1 << self._bit_of[sink]
            through = reduce(or_, [sources for sources, sinks in spans if sinks & bit], 0)
            return graph.outside if sink in owned else through

        return of

    def _sessions_under(self, agents: set[str]) -> set[Session]:
        """The sessions of these agents, and the children that run under their rules."""
        graph = self._search.graph
        found = {session for session in graph.callers if session.agent.name in agents}
        waiting = list(found)
        for caller in waiting:
            waiting += (children := set(graph.under_rules_of.get(caller, ())) - found)
            found |= children
        return found
