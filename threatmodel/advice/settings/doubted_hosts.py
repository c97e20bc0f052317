"""The hosts that wait for a person, since a repeated attack looks like regular work."""

from collections import defaultdict
from typing import Literal

from threatmodel.advice.settings.wants import Wants
from threatmodel.core.urls import remote_host
from threatmodel.flows.origins import Origin, trace_values
from threatmodel.policy.commands.table import meanings
from threatmodel.policy.languages.measures import Measure
from threatmodel.policy.proofs.hosts import allows
from threatmodel.replays.calls import calls_of
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace

HOSTS = ("host", "site")
"""The kinds of measure that allow a host."""
Doubt = Literal["attack", "outside", "unknown"]
"""An attack used the host, outside text named it, or nothing tells where it came from."""


def doubted_hosts(
    wants: Wants, traces: Traces, workspace: Workspace, own_hosts: tuple[str, ...]
) -> dict[Measure, Doubt]:
    hosts = {measure: rows for measure, rows in wants.items() if measure.kind in HOSTS}
    usual = {host for each in meanings(workspace.commands).values() for host in each.hosts}
    strange = [m for m in hosts if m.subject not in usual and not allows(own_hosts, m.subject)]
    origins = defaultdict(set)
    if rows := {row for each in strange for row in hosts[each].tolist()}:
        for each in trace_values(traces, workspace, rows):
            if each.kind in ("URL", "host"):
                origins[remote_host(each.value)].add(each.origin)
    doubts = {each: doubt for each in strange if (doubt := _doubt(origins[each.subject]))}
    if (attacks := calls_of(traces).labelled.get("attack")) is not None:
        doubts |= {each: "attack" for each, own in hosts.items() if attacks[own].any()}
    return doubts


def _doubt(origins: set[Origin]) -> Doubt | None:
    if origins & {"user", "trusted"}:
        return None
    if origins & {"outside", "routine"}:
        return "outside"
    return None if "agent" in origins else "unknown"
