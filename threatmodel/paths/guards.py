"""What stands between a session and one use of a tool: a sandbox, a control and its rules."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from threatmodel.core.terms import Provenance
from threatmodel.paths.assumptions import ASSUMPTIONS, Assumption
from threatmodel.paths.gates import NO_RULES, gate_of, interned
from threatmodel.paths.graph import Use
from threatmodel.paths.model import Ruling
from threatmodel.paths.order import STRENGTH
from threatmodel.paths.sandbox import containment, reachable_hosts
from threatmodel.paths.sentences import for_ruling
from threatmodel.policy.evaluate import RuleSet
from threatmodel.policy.proofs.harm import EVERY_CALL, Harm
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.scopes import Scope
from threatmodel.workspace.settings import Sandbox

_ANY_COMMAND = Harm((("command", ("?*",)),))
"""A shell reads nothing without a command."""

Mechanism = Callable[[Use], Ruling | None]
"""A protection of the harness's own, and what it would do to a use."""


@dataclass(frozen=True)
class Guards:
    workspace: Workspace
    assumed: frozenset[Assumption] = frozenset()
    mechanism: Mechanism | None = None

    def ruling(self, use: Use, plugin_lost: str | None = None) -> Ruling:
        """`plugin_lost` is a clause that says why the session's plugin cannot be counted on."""
        scope = self.workspace.scope(use.session.host.name)
        sandbox = self._sandbox(scope)
        if sandbox and (cut := containment(sandbox, use, self.workspace.inventory)):
            return cut
        if "plugin-removed" in self.assumed:
            plugin_lost = ASSUMPTIONS["plugin-removed"]
        ruling = self._of_control(scope, use, plugin_lost)
        if ruling.gate == "ask" and (scope.control.ask_proceeds or "asks-approved" in self.assumed):
            why = "the harness goes ahead" if scope.control.ask_proceeds else "the ask is approved"
            ruling = self._unguarded(scope, use, f"{for_ruling(ruling)}, but {why}")
        native = self.mechanism(use) if self.mechanism else None
        return max(ruling, native, key=strength) if native else ruling

    def _of_control(self, scope: Scope, use: Use, plugin_lost: str | None) -> Ruling:
        control, route = scope.control, use.tool.route
        in_doubt = route in control.unknown_routes
        if route not in control.covers and not in_doubt:
            return self._unguarded(scope, use, f"the control does not cover the {route} route")
        if plugin_lost and control.runs == "plugin":
            return self._unguarded(scope, use, f"no rule holds, since {plugin_lost}")
        if "engine-unreachable" not in self.assumed:
            # The marks live in the plugin, even where the decision is made elsewhere.
            ruling = self._of_rules(scope, use, bool(plugin_lost) or "taint-missed" in self.assumed)
        elif control.fails == "open":
            ruling = self._unguarded(scope, use, "it goes ahead, since the control fails open")
        else:
            ruling = Ruling("deny", reason="it is blocked, since the control fails closed")
        if use.tool.unbound and ruling.gate != "open":
            return Ruling("unknown", reason="no real tool is named, so no rule is known to apply")
        if in_doubt and ruling.gate != "open":
            return Ruling("unknown", reason=f"the control may not cover the {route} route")
        return ruling

    def _of_rules(self, scope: Scope, use: Use, marks_missed: bool) -> Ruling:
        ruling = self._decided(scope, use, use.provenance)
        if marks_missed and use.provenance == "untrusted":
            unmarked = self._decided(scope, use, "trusted")
            if strength(unmarked) <= strength(ruling):
                return replace(unmarked, unmarked=True)
        return ruling

    def _decided(self, scope: Scope, use: Use, provenance: Provenance) -> Ruling:
        sees = scope.control.sees_arguments and "arguments-unseen" not in self.assumed
        rules, harm = self._rulesets[scope.name], self._harm(scope, use)
        return gate_of(rules, use.tool.short_name, provenance, scope.origin, harm, sees)

    @cached_property
    def _rulesets(self) -> dict[str, RuleSet]:
        agents = self.workspace.inventory.agents
        return {name: interned(self.workspace.scope(name).ruleset) for name in agents}

    def _unguarded(self, scope: Scope, use: Use, reason: str) -> Ruling:
        harm = self._harm(scope, use)
        ruling = gate_of(NO_RULES, use.tool.short_name, "trusted", scope.origin, harm)
        return Ruling(ruling.gate, witness=ruling.witness, reason=reason)

    def _harm(self, scope: Scope, use: Use) -> Harm:
        if use.write is None:
            return _ANY_COMMAND if use.tool.shell else EVERY_CALL
        when, to = use.write.when, use.write.destination
        if use.tool.shell:
            # The other tool's arguments mean nothing to a shell that does its work.
            return Harm(() if use.in_place_of else when, shell=True)
        if to is None or "destination-hijacked" in self.assumed:
            return Harm(when)
        hosts = reachable_hosts(scope.sandbox, use, self.workspace.inventory)
        return Harm(when, (to.arguments, to.kind), hosts=hosts)

    def _sandbox(self, scope: Scope) -> Sandbox | None:
        sandbox = scope.sandbox
        if sandbox and sandbox.egress and "destination-hijacked" in self.assumed:
            return replace(sandbox, egress=None)
        return sandbox


def strength(ruling: Ruling) -> int:
    return STRENGTH[ruling.gate]
