"""One workspace's graph, searched under as many assumptions as are asked for.

That of a changed workspace reuses the scopes, hops and rulings that the change leaves alone.
"""

from functools import cache, cached_property, reduce
from operator import or_

from threatmodel.core.errors import InputError
from threatmodel.paths.assumptions import Assumption
from threatmodel.paths.building import graph_of
from threatmodel.paths.gate_order import STRENGTH, Gate
from threatmodel.paths.guards import Guards, Mechanism
from threatmodel.paths.routes import Routes
from threatmodel.paths.search import Rulings, Search
from threatmodel.paths.takeover import with_takeovers
from threatmodel.workspace.model import Workspace


class Analysis:
    def __init__(
        self,
        workspace: Workspace,
        scope: str | None = None,
        assumed: frozenset[Assumption] = frozenset(),
    ) -> None:
        if not workspace.inventory.agents:
            raise InputError(
                "There are no agents, so there are no paths to judge. Name a workspace with -w, "
                "or add a department: 'threatmodel draft' writes one from traces."
            )
        self.workspace = workspace
        self.scope, self.assumed = scope, assumed
        self.guards = Guards(workspace.with_mode("enforce", scope), assumed)
        self.graph = graph_of(self.guards.workspace, workspace)
        self.routes = cache(Routes)
        """Of one of its searches."""
        self._weakened: dict[Assumption, Weakened] = {}

    @cached_property
    def intact(self) -> Search:
        """Enforced, and as if no agent could switch off its own plugin."""
        return self._search(self.guards)

    @cached_property
    def enforced(self) -> Search:
        return with_takeovers(self.intact, self.guards)

    @cached_property
    def today(self) -> Search:
        guards = Guards(self.workspace, self.assumed, native_rules="today's", gates_only=True)
        return self._under(guards)

    @cached_property
    def without_rules(self) -> Search:
        return self._under(Guards(self.workspace.with_mode("off"), native_rules="none"))

    @cached_property
    def if_confirmed(self) -> Search:
        """Enforced, once the engine is known to get every agent's arguments."""
        guards = Guards(self.guards.workspace.with_arguments_confirmed(), self.assumed)
        waiting = (use for use, ruling in self.intact.rulings.items() if ruling.unconfirmed)
        stronger = {use: guards.ruling(use) for use in waiting}
        return with_takeovers(self.intact.changed(stronger), guards) if stronger else self.enforced

    def with_mechanism(self, mechanism: Mechanism, *, today: bool = False) -> Search:
        workspace = self.workspace if today else self.guards.workspace
        return self._under(Guards(workspace, self.assumed, mechanism))

    def weakened_by(self, assumption: Assumption) -> "Weakened":
        if assumption not in self._weakened:
            guards = Guards(self.guards.workspace, self.assumed | {assumption})
            self._weakened[assumption] = Weakened(self.enforced, guards)
        return self._weakened[assumption]

    def _under(self, guards: Guards) -> Search:
        return with_takeovers(self._search(guards), guards)

    def _search(self, guards: Guards) -> Search:
        rulings: Rulings = {}
        for session, uses in self.graph.uses_of.items():
            rulings.update(guards.rulings(session, uses))
        return Search(self.graph, rulings)


class Weakened:
    """A search with one more thing going wrong wherever that helps the stranger."""

    def __init__(self, search: Search, guards: Guards) -> None:
        self._before, self._guards = search, guards
        self._open_at_once: dict[str, int] = {}

    def gate(self, source: int, sink: str) -> Gate:
        # Nothing can make an open pair any weaker, so the rest of the search can then be saved.
        if self._by_last_call(sink) >> source & 1:
            return "open"
        if self._at_first.reaching(sink, STRENGTH["open"]) >> source & 1:
            return "open"
        return self.search.gate(source, sink)

    @cached_property
    def search(self) -> Search:
        return with_takeovers(self._at_first, self._guards)

    def _by_last_call(self, sink: str) -> int:
        """The sources whose way to a sink opens even if only its last call is weakened."""
        if sink not in self._open_at_once:
            sources_at = self._before.flow(STRENGTH["open"]).sources_at
            calls = ((hop.start, hop.use) for hop, _ in self._before.graph.harms.get(sink, ()))
            opened = (at for at, use in calls if use and self._guards.ruling(use).gate == "open")
            self._open_at_once[sink] = reduce(or_, map(sources_at.__getitem__, opened), 0)
        return self._open_at_once[sink]

    @cached_property
    def _at_first(self) -> Search:
        weaker, rulings, guards = {}, self._before.rulings, self._guards
        for session, uses in self._before.graph.uses_of.items():
            if guarded := [use for use in uses if rulings[use].gate != "open"]:
                known = guards.notes_on(session).setdefault("asked about", {})
                for use in guarded:
                    other = known.get(use) or known.setdefault(use, guards.ruling(use))
                    if STRENGTH[other.gate] < STRENGTH[rulings[use].gate]:
                        weaker[use] = other
        return self._before.changed(weaker)
