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
from threatmodel.paths.steps import Ruling
from threatmodel.paths.takeover import with_takeovers
from threatmodel.policy.call import Call
from threatmodel.policy.documents import Policy
from threatmodel.policy.globs import Globs, fits
from threatmodel.policy.languages.lookup import ENGINE
from threatmodel.policy.overlap import reaches
from threatmodel.policy.rules import Rule, tool_globs
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Scope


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
            for _, policy in workspace.shared_scope(use.session.host.name).documents:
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
        before, uses = self._intact.rulings, []
        for request, alike in self._touched(id(policy), tuple(sorted(tools))):
            if not (request and rules) or any(reaches(r, call) for r in rules for call in request):
                uses += alike
        if not uses:
            return None
        guards = Guards(changed.with_mode("enforce"))
        moved, may_outlast_plugin = {}, False
        for use in uses:
            ruling, was = guards.ruling(use), before[use].gate
            may_outlast_plugin |= _outlasts_plugin(use.session.scope)
            if ruling.gate != was and (
                use in self._harmful or in_passing(ruling.gate) != in_passing(was)
            ):
                moved[use] = ruling
        if not (moved or may_outlast_plugin):
            return None
        return with_takeovers(self._intact.changed(moved), guards)

    def _uses_of(self, policy: int, tools: Globs) -> list[tuple[list[Call], list[Use]]]:
        """Those with the same `_witness` come together, after it."""
        by_tool = self._uses[policy].items()
        found: dict[str, tuple[list[Call], list[Use]]] = {}
        for use in {use for name, uses in by_tool if fits(tools, name) for use in uses}:
            request = _witness(use, self._intact.rulings[use])
            found.setdefault(repr(request), (request, []))[1].append(use)
        return list(found.values())


def _outlasts_plugin(scope: Scope) -> bool:
    """Whether rules may still hold for an agent that has rewritten its configuration."""
    return bool(scope.native) or (scope.control.runs == "server" and scope.origin != "backend")


def _witness(use: Use, ruling: Ruling) -> list[Call]:
    """What the engine is asked about a harmful call that gets through, if there is one.

    The gate stays open under any edit to rules that reach none of these.
    """
    scope = use.session.scope
    if ruling.gate != "open" or ruling.witness is None or ruling.reason or scope.native:
        return []
    call = Call(use.tool.engine_name, ruling.witness, use.provenance, scope.origin)
    return [call, *filter(None, [ENGINE.second_call(call)])]
