"""One workspace's graph, searched under as many assumptions as are asked for."""

from functools import cached_property

from threatmodel.core.errors import InputError
from threatmodel.paths.assumptions import Assumption
from threatmodel.paths.flow import Flow
from threatmodel.paths.graph import Graph
from threatmodel.paths.guards import Guards, Mechanism, strength
from threatmodel.paths.search import Rulings, Search
from threatmodel.paths.sessions import list_sessions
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
        self.assumed = assumed
        self.guards = Guards(workspace.with_mode("enforce", scope), assumed)
        sessions = list_sessions([workspace, self.guards.workspace])
        self.graph = Graph(workspace.inventory, sessions, workspace.commands)
        self._flows: dict[bytes, Flow] = {}

    @cached_property
    def intact(self) -> Search:
        """Enforced, and as if no agent could switch off its own plugin."""
        return self._search({use: self.guards.ruling(use) for use in self.graph.uses})

    @cached_property
    def enforced(self) -> Search:
        return with_takeovers(self.intact, self.guards)

    @cached_property
    def today(self) -> Search:
        return self._under(Guards(self.workspace, self.assumed, native_rules="today's"))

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

    def weakened_by(self, assumption: Assumption) -> Search:
        """Enforced, with one more thing going wrong wherever that helps the stranger."""
        guards = Guards(self.guards.workspace, self.assumed | {assumption})
        weaker = {
            use: other
            for use, ruling in self.intact.rulings.items()
            if ruling.gate != "open" and strength(other := guards.ruling(use)) < strength(ruling)
        }
        return with_takeovers(self.intact.changed(weaker), guards)

    def _under(self, guards: Guards) -> Search:
        rulings = {use: guards.ruling(use) for use in self.graph.uses}
        return with_takeovers(self._search(rulings), guards)

    def _search(self, rulings: Rulings) -> Search:
        return Search(self.graph, rulings, self._flows)
