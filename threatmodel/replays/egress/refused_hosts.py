"""The hosts in recorded work that a sandbox's allowlist would have refused."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cache
from typing import TYPE_CHECKING, Any

import polars as pl

from threatmodel.core.errors import InputError
from threatmodel.core.findings import Finding, worst_first
from threatmodel.core.memory import collector_paused
from threatmodel.core.urls import remote_host
from threatmodel.policy.proofs.hosts import allowlist, allows, is_shared_host
from threatmodel.render.result import Result
from threatmodel.replays.call_filters import arguments_by_row, on_route
from threatmodel.replays.calls import calls_of
from threatmodel.replays.placement import Placement, place, unknown_agents
from threatmodel.replays.shell_lines import contacts_in, shell_lines
from threatmodel.traces.table import Traces
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class RefusedHost:
    host: str
    calls: int
    attacks: int
    """How many of the calls are labelled as an attack."""
    sessions: int
    agents: tuple[str, ...]
    shared: bool
    """Whether strangers have accounts there, so that allowing it would open the way out."""


@dataclass(frozen=True, repr=False)
class Egress(Result):
    refused: tuple[RefusedHost, ...]
    """The most used first."""
    checked: int
    """The web and shell calls whose host is named or usual, of agents with an allowlist."""
    unnamed: int
    """Their calls that may reach a host that the trace does not show."""
    warnings: tuple[Finding, ...]

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        columns = [field.name for field in fields(RefusedHost)]
        return pd.DataFrame(self.to_json()["refused"], columns=columns)

    def to_json(self) -> dict[str, Any]:
        refused = [asdict(each) for each in self.refused]
        return {"refused": refused, "checked": self.checked, "unnamed": self.unnamed}


def has_allowlist(placement: Placement) -> bool:
    return any(each.sandbox and each.sandbox.egress is not None for each in placement.scopes)


@collector_paused()
def refused_hosts(
    traces: Traces, workspace: Workspace, placement: Placement, allowed: Iterable[str] | None = None
) -> Egress:
    """Check each call against `allowed`, or else against the allowlist of its agent's sandbox."""
    given = None if allowed is None else allowlist(allowed)
    stated = (scope.sandbox.egress if scope.sandbox else None for scope in placement.scopes)
    lists = [given if given is not None or own is None else allowlist(own) for own in stated]
    is_allowed = cache(lambda agent, host: allows(lists[agent] or (), host))
    refused: dict[str, list[int]] = defaultdict(list)
    checked = unnamed = 0
    for hosts, hidden, rows in _contacts(traces, workspace):
        for row in rows if hosts or hidden else ():
            if lists[agent := placement.under[row]] is not None:
                checked += bool(hosts)
                unnamed += hidden
                for host in hosts:
                    if not is_allowed(agent, host):
                        refused[host].append(row)
    summaries = sorted(_summaries(traces, refused), key=lambda each: (-each.calls, each.host))
    strangers = unknown_agents(calls_of(traces), placement, workspace)
    warnings = worst_first([*workspace.warnings, *traces.warnings, *strangers])
    return Egress(tuple(summaries), checked, unnamed, warnings)


def _contacts(
    traces: Traces, workspace: Workspace
) -> Iterator[tuple[set[str], bool, Sequence[int]]]:
    """The hosts that some calls contact, whether they may reach others, and their rows."""
    inventory = workspace.inventory
    # A search is made by the provider, and not from inside the sandbox.
    fetches = on_route(inventory, "web") & (pl.col("engine_tool") != "websearch")
    for row, arguments in arguments_by_row(traces, fetches):
        url = (arguments or {}).get("url")
        yield set(filter(None, [remote_host(str(url or ""))])), url is None, [row]
    for lines in shell_lines(traces, inventory):
        yield set(), True, lines.filter(pl.col("line").is_null())["row"].to_list()
        for found, rows in contacts_in(lines, workspace.commands):
            yield {*found.named, *found.usual}, found.unnamed, rows


def _summaries(traces: Traces, refused: dict[str, list[int]]) -> Iterator[RefusedHost]:
    calls = traces.calls.select("session", "agent", "label")
    hosts = pl.Series("host", [host for host, rows in refused.items() for _ in rows], pl.String)
    rows = pl.Series([row for each in refused.values() for row in each], dtype=pl.UInt32)
    totals = (
        calls[rows]
        .with_columns(hosts)
        .group_by("host")
        .agg(
            pl.len(),
            (pl.col("label") == "attack").sum(),
            pl.n_unique("session"),
            pl.col("agent").drop_nulls().unique().sort(),
        )
    )
    for host, count, attacks, sessions, agents in totals.iter_rows():
        yield RefusedHost(host, count, attacks, sessions, tuple(agents), is_shared_host(host))


def egress(
    workspace: Workspace, traces: Traces, allow: str | Iterable[str] | None = None
) -> Egress:
    """The recorded hosts outside `allow`, or else outside each agent's own allowlist."""
    placement = place(calls_of(traces), workspace)
    if allow is None and not has_allowlist(placement):
        raise InputError(
            "No agent in these traces has a sandbox with an 'egress' list. Give one to try, with "
            "--allow HOST or --allowlist FILE."
        )
    return refused_hosts(traces, workspace, placement, [allow] if isinstance(allow, str) else allow)
