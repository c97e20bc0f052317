"""What each of many small edits to the rules does to the paths to a few sinks."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache

from threatmodel.core.engine_tools import backend_name
from threatmodel.paths.analysis import Analysis
from threatmodel.paths.gate_order import STRENGTH, in_passing
from threatmodel.paths.graph import Use
from threatmodel.paths.guards import Guards
from threatmodel.paths.search import Search
from threatmodel.paths.takeover import with_takeovers
from threatmodel.policy.documents import Policy
from threatmodel.policy.globs import Globs, fits
from threatmodel.policy.rules import Rule, tool_globs
from threatmodel.workspace.model import Workspace


class SmallEdits:
    """Asks again only about the uses that an edit touches, and that can matter to the sinks."""

    def __init__(self, workspace: Workspace, sinks: Collection[str]) -> None:
        self._intact = Analysis(workspace).intact
        graph = self._intact.graph
        # An agent that can rewrite its configuration loses its rules, on the way to any sink.
        ends = [n for n, s in graph.inventory.sinks.items() if n in sinks or s.harness_config]
        self._harmful = {hop.use for sink in ends for hop, _ in graph.harms.get(sink, ())}
        every = STRENGTH["deny"]
        leads_on = self._intact.flow(every).leading_to(self._intact.writers(ends, every))
        links = [hop for hop in graph.links if leads_on[hop.end or 0]]
        starts = (use for hop in links for _, use in hop.needs)
        self._uses: dict[int, dict[str, list[Use]]] = defaultdict(lambda: defaultdict(list))
        """By the identity of each policy in their scope, and the tools whose rules bear on them."""
        for use in filter(None, {*self._harmful, *starts, *(hop.use for hop in links)}):
            tools = [use.tool, *(use.session.file_writers if use.tool.shell else ())]
            names = {n for t in tools for n in (t.engine_name, backend_name(t.engine_name)) if n}
            for _, policy in workspace.shared_scopes[use.session.host.name].documents:
                for name in names:
                    self._uses[id(policy)][name].append(use)
        self._touched = cache(self._uses_of)

    def search_of(
        self, changed: Workspace, policy: Policy, rules: Sequence[Rule] | None
    ) -> Search | None:
        """Right for those sinks only. None if their gates are sure to stay as they are.

        `changed` differs in this policy, and in just these of the engine's rules if given.
        """
        tools = {glob for rule in rules for glob in tool_globs(rule)} if rules else {"*"}
        if not (uses := self._touched(id(policy), tuple(sorted(tools)))):
            return None
        guards, before = Guards(changed.with_mode("enforce")), self._intact.rulings
        moved, may_outlast_plugin = {}, False
        for use in uses:
            ruling, was, scope = guards.ruling(use), before[use].gate, use.session.scope
            may_outlast_plugin |= bool(scope.native) or (
                scope.control.runs == "server" and scope.origin != "backend"
            )
            if ruling.gate != was and (
                use in self._harmful or in_passing(ruling.gate) != in_passing(was)
            ):
                moved[use] = ruling
        if not (moved or may_outlast_plugin):
            return None
        return with_takeovers(self._intact.changed(moved), guards)

    def _uses_of(self, policy: int, tools: Globs) -> set[Use]:
        by_tool = self._uses[policy].items()
        return {use for name, uses in by_tool if fits(tools, name) for use in uses}
