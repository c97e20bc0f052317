"""The ladder of tiers, checked call by call.

A path needs a stranger's text. A tier also holds against an agent's own mistakes, so the ladder
looks at every call that the rules would see under `enforce`, in trusted sessions too.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from threatmodel.core.findings import Finding, worst_first
from threatmodel.core.terms import Severity
from threatmodel.core.words import listed
from threatmodel.paths.gate_order import NEEDS, Gate, meets
from threatmodel.paths.graph import Graph, Use
from threatmodel.paths.guards import Guards, strength
from threatmodel.paths.steps import Ruling, for_ruling
from threatmodel.policy.call import Call
from threatmodel.workspace.departments.model import Sink, Write
from threatmodel.workspace.departments.unbound import spoken
from threatmodel.workspace.model import Workspace


class _Gap(NamedTuple):
    use: Use
    ruling: Ruling


def check_ladder(workspace: Workspace, graph: Graph) -> tuple[Finding, ...]:
    guards = Guards(workspace.with_mode("enforce"))
    findings = [*_shells(guards, graph)]
    for sink in workspace.inventory.sinks.values():
        findings += [*_tier_too_low(sink), *_below_tier(sink, guards, graph)]
    return worst_first(findings)


def _tier_too_low(sink: Sink) -> Iterator[Finding]:
    kinds = {
        "the harness's own configuration": sink.harness_config,
        "credentials": sink.credentials,
        "permissions": sink.permissions,
    }
    if sink.tier != "never" and (held := [kind for kind, holds in kinds.items() if holds]):
        yield Finding(
            "tier-too-low",
            "high",
            f"{sink.name} holds {listed(held)}, which no agent should change, but its tier is "
            f"{sink.tier}.",
            (sink.name,),
            scope=sink.department,
            location=sink.location,
            remedy="Give it the tier never.",
        )


def _below_tier(sink: Sink, guards: Guards, graph: Graph) -> Iterator[Finding]:
    if sink.tier == "automatic":
        return
    hops = [hop for hop, _ in graph.harms.get(sink.name, ())]
    gaps: dict[str, list[_Gap]] = defaultdict(list)
    for use in (hop.use for hop in hops if hop.use):
        if not meets((ruling := guards.ruling(use)).gate, sink.tier):
            gaps[use.tool.name].append(_Gap(use, ruling))
    for tool, found in gaps.items():
        yield _finding(
            "sink-below-tier",
            sink.severity,
            f"{sink.name} has the tier {sink.tier}",
            (sink.name, tool),
            found,
            _remedy(found, NEEDS[sink.tier]),
        )
    answering = [hop.step.agent for hop in hops if not hop.use and hop.step and hop.step.agent]
    if answering:
        yield Finding(
            "sink-below-tier",
            sink.severity,
            f"{sink.name} has the tier {sink.tier}, but the answers of "
            f"{listed(dict.fromkeys(answering))} reach it with no call for a rule to decide.",
            (sink.name,),
            scope=sink.department,
            location=sink.location,
            remedy="Guard it outside the agent, where the answer is shown or acted on.",
        )


def _remedy(gaps: list[_Gap], needed: Gate) -> str:
    """The last match wins, so a new rule helps only after those that let the call through."""
    rules = dict.fromkeys(gap.ruling.rule for gap in gaps if gap.ruling.rule)
    if any(gap.ruling.harness for gap in gaps):
        narrow = f"Narrow {listed(rules)}, or add" if rules else "Add"
        return f"{narrow} a rule that says {needed} for this tool, or take the tool away."
    after = f" after {listed(rules)}" if rules else ""
    return f"Add a rule{after} that says {needed} for this tool, or take the tool away."


def _shells(guards: Guards, graph: Graph) -> Iterator[Finding]:
    gaps: dict[str, list[_Gap]] = defaultdict(list)
    for node in sorted(graph.nodes, key=lambda each: each.provenance == "untrusted"):
        if node.kind == "acting" and node.session and node.provenance:
            for tool in node.session.tools:
                if tool.shell:
                    use = Use(node.session, tool, node.provenance, write=Write(""))
                    if not meets((ruling := guards.ruling(use)).gate, "confirm"):
                        gaps[tool.name].append(_Gap(use, ruling))
    for name, found in gaps.items():
        yield _finding(
            "shell-below-confirm",
            "medium" if all(gap.use.session.scope.sandbox for gap in found) else "high",
            "A shell needs at least the tier confirm",
            (name,),
            found,
            "Ask by default, and allow only whole commands that are spelt out in full.",
        )


def _finding(
    check: str,
    severity: Severity,
    message: str,
    subject: tuple[str, ...],
    gaps: list[_Gap],
    remedy: str,
) -> Finding:
    use, ruling = min(gaps, key=lambda gap: strength(gap.ruling))
    agents = listed(dict.fromkeys(spoken(gap.use.session.agent.name) for gap in gaps))
    provenances = {gap.use.provenance for gap in gaps}
    sessions = f"{use.provenance} sessions" if len(provenances) == 1 else "any session"
    tool = ruling.tool or use.tool.engine_name
    call = Call(tool, ruling.witness or {}, use.provenance, use.session.scope.origin)
    return Finding(
        check,
        severity,
        f"{message}, but {agents} can do harm with {spoken(tool)} in {ruling.harness or sessions}: "
        f"{for_ruling(ruling)}.",
        subject,
        scope=use.tool.department,
        location=use.tool.location,
        remedy=remedy,
        witness=None if ruling.witness is None else call.to_json(),
    )
