"""The three inventories: what agents read, which tools mark a session, and what agents change."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from threatmodel.core.errors import InputError, Location
from threatmodel.core.findings import Finding, worst_first
from threatmodel.inventory.gaps import find_gaps
from threatmodel.inventory.reach import Reading, Writing, readings, writings
from threatmodel.paths.sessions import marks
from threatmodel.render.result import Result
from threatmodel.workspace.departments.model import Inventory
from threatmodel.workspace.model import Workspace

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class MarkedTool:
    """A tool whose finished call makes the session untrusted."""

    tool: str
    agents: tuple[str, ...]
    """Those that list it and for which it is a taint source."""


@dataclass(frozen=True, eq=False, repr=False)
class Inventories(Result):
    organization: str
    inventory: Inventory
    readings: tuple[Reading, ...]
    marked: tuple[MarkedTool, ...]
    writings: tuple[Writing, ...]
    findings: tuple[Finding, ...]
    """The gaps between the three, worst first."""
    warnings: tuple[Finding, ...] = ()

    def to_json(self) -> dict[str, list[dict[str, Any]]]:
        return {
            "sources": self._source_rows(),
            "marked_tools": self._marked_rows(),
            "sinks": self._sink_rows(),
            "findings": [finding.to_json() for finding in self.findings],
        }

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The three lists in one. Its `list` column says which a row is from."""
        lists = {name: rows for name, rows in self.to_json().items() if name != "findings"}
        return _frame([{"list": name, **row} for name, rows in lists.items() for row in rows])

    @cached_property
    def sources(self) -> "pd.DataFrame":
        return _frame(self._source_rows())

    @cached_property
    def marked_tools(self) -> "pd.DataFrame":
        return _frame(self._marked_rows())

    @cached_property
    def sinks(self) -> "pd.DataFrame":
        return _frame(self._sink_rows())

    def _source_rows(self) -> list[dict[str, Any]]:
        read_by = _grouped(self.readings, "source")
        return [
            {
                "name": source.name,
                "department": source.department,
                "written_by": source.written_by,
                "sensitive": source.sensitive,
                "unanswered": list(source.unanswered),
                "guess": source.guess,
                "read_by": read_by[source.name],
            }
            for source in self.inventory.sources.values()
        ]

    def _marked_rows(self) -> list[dict[str, Any]]:
        return [
            {
                "name": each.tool,
                "department": self.inventory.tools[each.tool].department,
                "reads": list(self.inventory.tools[each.tool].reads),
                "agents": list(each.agents),
            }
            for each in self.marked
        ]

    def _sink_rows(self) -> list[dict[str, Any]]:
        reached_by = _grouped(self.writings, "sink")
        return [
            {
                "name": sink.name,
                "department": sink.department,
                "outcome": sink.outcome,
                "severity": sink.severity,
                "tier": sink.tier,
                "approver": sink.approver,
                "sends_out": sink.sends_out,
                "feeds": list(dict.fromkeys(sink.feeds_sources + sink.feeds_sinks)),
                "unanswered": list(sink.unanswered),
                "guess": sink.guess,
                "reached_by": reached_by[sink.name],
            }
            for sink in self.inventory.sinks.values()
        ]


def take_inventory(workspace: Workspace) -> Inventories:
    if not workspace.inventory.departments:
        if workspace.root is None:
            raise InputError(
                "An inventory needs a workspace: name one with -w, "
                "or make one with 'threatmodel init DIR'."
            )
        folder = Location(str(workspace.root / "departments"))
        raise InputError("holds no department, so there is nothing to list.", folder)
    read, written = tuple(readings(workspace)), tuple(writings(workspace))
    return Inventories(
        organization=workspace.name,
        inventory=workspace.inventory,
        readings=read,
        marked=tuple(_marked_tools(workspace)),
        writings=written,
        findings=worst_first(find_gaps(workspace, read, written)),
        warnings=workspace.warnings,
    )


def _marked_tools(workspace: Workspace) -> Iterator[MarkedTool]:
    users = defaultdict(list)
    for agent in workspace.inventory.agents.values():
        for name in agent.tools:
            users[name].append(agent.name)
    for tool in workspace.inventory.tools.values():
        if tool.unbound:
            continue
        agents = tuple(a for a in users[tool.name] if marks(workspace.scope(a), tool))
        department = workspace.scope_at(("department", tool.department))
        if agents or (not users[tool.name] and marks(department, tool)):
            yield MarkedTool(tool.name, agents)


def _grouped(uses: tuple[Reading | Writing, ...], key: str) -> Mapping[str, list[dict[str, Any]]]:
    groups = defaultdict(list)
    for row in (use._asdict() for use in uses):
        groups[row.pop(key)].append(row)
    return groups


def _frame(rows: list[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows)
