"""What stands between a session and one use of a tool."""

from dataclasses import dataclass

from threatmodel.paths.gates import Harm, gate_of
from threatmodel.paths.graph import Use
from threatmodel.paths.model import Ruling
from threatmodel.paths.order import STRENGTH
from threatmodel.policy.evaluate import RuleSet
from threatmodel.workspace.model import Workspace

_NO_RULES = RuleSet(mode="off")


@dataclass(frozen=True)
class Guards:
    workspace: Workspace

    def ruling(self, use: Use) -> Ruling:
        return _under(self.workspace.scope(use.session.host.name).ruleset, use)


def unguarded(use: Use, reason: str) -> Ruling:
    """The ruling where the policy is never asked."""
    ruling = _under(_NO_RULES, use)
    return Ruling(ruling.gate, None, ruling.witness, reason)


def _under(ruleset: RuleSet, use: Use) -> Ruling:
    tool, origin = use.tool.short_name, use.session.scope.origin
    rulings = (gate_of(ruleset, tool, use.provenance, origin, harm) for harm in _harms(use))
    return min(rulings, key=lambda ruling: STRENGTH[ruling.gate])


def _harms(use: Use) -> list[Harm]:
    if use.write is None:
        return [Harm()]
    narrowed = Harm(use.write.when, use.write.destination)
    if not use.tool.shell:
        return [narrowed]
    # A program of the stranger's can do whatever the commands under `when` do.
    return [Harm(shell=True)] + ([narrowed] if narrowed.when and not use.in_place_of else [])
