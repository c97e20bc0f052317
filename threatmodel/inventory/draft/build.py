"""Drafts a department, or adds to one what its file does not know yet."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import replace_file
from threatmodel.core.findings import Finding
from threatmodel.core.inputs import refuse_inputs, separate_run
from threatmodel.core.locks import locked
from threatmodel.core.masking import mask, mask_data
from threatmodel.core.words import counted, listed
from threatmodel.inventory.draft import effects, mcp
from threatmodel.inventory.draft.catalogue import built_in, harness_sinks
from threatmodel.inventory.draft.merge import SECTIONS, Merger
from threatmodel.inventory.draft.observed import Observed, agent_of, observe
from threatmodel.inventory.draft.shortening import shorten
from threatmodel.render.result import Result
from threatmodel.replays.overview.input_schemas import broken_schemas
from threatmodel.runtimes.local_tools import UNLISTED, is_bookkeeping
from threatmodel.runtimes.profile import RUNTIMES
from threatmodel.traces.table import Traces
from threatmodel.workspace.departments import schema
from threatmodel.workspace.departments.comments import comments_of
from threatmodel.workspace.departments.department_file import (
    DepartmentFile,
    department_of,
    read_department_file,
)
from threatmodel.workspace.departments.document import Comment
from threatmodel.workspace.departments.runtime import WITH_REACH, built_in_names
from threatmodel.workspace.departments.saving import read_whole, save_department
from threatmodel.workspace.departments.unbound import still_unbound
from threatmodel.workspace.departments.yaml_writer import department_text, plain
from threatmodel.workspace.model import Workspace
from threatmodel.workspace.schema_files import Schemas, read_schemas, schema_file

if TYPE_CHECKING:
    import pandas as pd

_MCP_NAME = re.compile(r"mcp__(.+)__")


class SetUp(NamedTuple):
    """What a harness's settings say of its MCP servers."""

    servers: Sequence[str] = ()
    allowed: Sequence[str] = ()
    """Globs for the tools that some rule allows."""


@dataclass(frozen=True, eq=False, repr=False)
class Draft(Result):
    name: str
    department: schema.Department
    added: Mapping[str, tuple[str, ...]]
    """The new sources, sinks, tools and agents. Each is marked as a guess."""
    extended: tuple[str, ...]
    warnings: tuple[Finding, ...]
    before: DepartmentFile | None
    """The file that it adds to."""
    schemas: Schemas
    """The input schemas that its file does not hold. `save` puts them in a file of their own."""

    @property
    def changed(self) -> bool:
        return bool(self.extended) or any(self.added.values())

    @property
    def text(self) -> str:
        """The department as YAML."""
        comments: Sequence[Comment] = comments_of(self.before.document) if self.before else ()
        return department_text(self.department, comments)

    def save(self, file: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write it as YAML or as a workbook. The file that it adds to needs no `overwrite`."""
        path = Path(file)
        origin = Path(self.before.document.file) if self.before else None
        with locked(path):
            if self.before and origin and path.resolve() == origin.resolve():
                if not overwrite and plain(read_whole(path).written) != plain(self.before.written):
                    raise InputError("has been edited since. Draft it again.", Location(str(path)))
                if self.changed:
                    save_department(self.department, path, overwrite=True)
            else:
                if not self._is_earlier_draft(path):
                    refuse_inputs(path)
                save_department(self.department, path, overwrite=overwrite, based_on=origin)
            self._save_schemas(schema_file(path))

    def _save_schemas(self, path: Path) -> None:
        if self.schemas:
            with locked(path):
                known = read_schemas(path)
                if (merged := self.schemas | known) != known:
                    replace_file(path, f"{json.dumps(merged, indent=2)}\n".encode())

    def _is_earlier_draft(self, path: Path) -> bool:
        with separate_run():
            return read_department_file(path).written.department == self.name

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each new entry."""
        import pandas as pd

        rows = [(section, name) for section, names in self.added.items() for name in names]
        return pd.DataFrame(rows, columns=["section", "name"])

    def to_json(self) -> dict[str, Any]:
        return {
            "department": self.name,
            "added": dict(self.added),
            "extended": self.extended,
            "findings": [each.to_json() for each in self.warnings],
        }


def draft(
    workspace: Workspace,
    name: str,
    traces: Traces | None,
    servers: Sequence[mcp.Server] = (),
    agent: str | None = None,
    before: DepartmentFile | None = None,
    *,
    configured: Mapping[str, SetUp] = {},
    confirm: bool = False,
) -> Draft:
    """`agent` gets the servers' tools, and the calls that the traces give to no known agent.

    `configured` has the harnesses that are set up.
    """
    merger = Merger(before.written if before else department_of({"department": name}))
    own = list(merger.section("agents"))
    default = agent or (own[0] if len(own) == 1 else f"{name}_agent")
    others = {
        each.name: each.department
        for each in workspace.inventory.agents.values()
        if each.department != name
    }
    if default in others:
        raise InputError(f"The agent {default} belongs to {others[default]}, not to {name}.")
    # A file whose agents were named by hand keeps them.
    names = [each.get("in_traces", {}) for each in merger.section("agents").values()]
    by_harness = not agent and (not own or any("harnesses" in each for each in names))
    seen = observe(traces, workspace, default, agent, by_harness) if traces else {}
    for harness in configured:
        idle = Observed(harnesses=(harness,), in_traces={"harnesses": [harness]})
        seen.setdefault(agent_of(harness), idle)
    ours = {mask(each): seen[each] for each in seen if each not in others and agent in (None, each)}
    harnesses = {harness for each in ours.values() for harness in each.harnesses}
    called = {tool for each in ours.values() for tool in each.tools}
    schemas = read_schemas(schema_file(Path(before.document.file))) if before else {}
    offered = _add_servers(merger, servers, called, harnesses, schemas)
    for each, observed in ours.items():
        _add_agent(merger, each, observed, harnesses, configured)
    for tools in offered:
        # Whoever calls one of a server's tools could call them all.
        users = [each for each in ours if not tools.keys().isdisjoint(ours[each].tools)]
        new = [tool for tool, is_new in tools.items() if is_new]
        for each in users or ([default] if new else []):
            merger.add("agents", each, {})
            merger.give(each, tools if each in merger.added["agents"] else new)
    if "task" in merger.added["tools"]:
        # A sub-agent runs in its caller's scope, and starts clean. A runtime says so itself.
        merger.section("tools")["task"]["delegates_to"] = [
            each
            for each in ours
            if "task" in ours[each].tools and "runtime" not in merger.section("agents")[each]
        ]
    shorten(merger)
    if confirm:
        merger.confirm()
    department = department_of(merger.data)
    if before:
        department = still_unbound(before.written, department)
    left_out = {each: seen[each].calls for each in seen if mask(each) not in ours}
    warnings = (
        *(traces.warnings if traces else ()),
        *_notes(servers, left_out),
        *(broken_schemas(traces, workspace, schemas | _schemas(department)) if traces else ()),
    )
    added = {section: tuple(merger.added[section]) for section in SECTIONS}
    return Draft(name, department, added, tuple(merger.extended), warnings, before, schemas)


def _add_servers(
    merger: Merger,
    servers: Sequence[mcp.Server],
    called: set[str],
    harnesses: Collection[str],
    schemas: Schemas,
) -> list[dict[str, bool]]:
    """Each server's tools, and whether each is new to the department. It adds to `schemas`."""
    offered = []
    owners: dict[str, str] = {}
    known = called | merger.tool_names()
    for server in servers:
        prefix = server.prefix(known, harnesses)
        tools = {}
        if not server.has_more:
            merger.remove_tool(mask(prefix + UNLISTED), "since the server's tools are now listed")
        for tool in server.tools:
            name = mask(prefix + tool.name)
            if owners.setdefault(name, server.name) != server.name:
                name = mask(f"{server.name}_{tool.name}")
            merger.add_tool(name, effects.guess(tool, server.name, listed=True))
            tools[name] = name in merger.added["tools"]
            merger.servers[name] = (mask(server.name), prefix if name.startswith(prefix) else "")
            has_one = name in schemas or "input_schema" in (merger.tool(name) or {})
            if tool.input_schema and not has_one:
                schemas[name] = tool.input_schema
                merger.extended += [f"{name} got its input schema."] * (not tools[name])
        offered.append(tools)
    return offered


def _add_agent(
    merger: Merger,
    agent: str,
    seen: Observed,
    harnesses: Collection[str],
    configured: Mapping[str, SetUp],
) -> None:
    runtime = seen.harnesses[0] if len(seen.harnesses) == 1 else None
    merger.add(
        "agents",
        agent,
        {
            "runtime": runtime if runtime in RUNTIMES else None,
            "in_traces": mask_data(seen.in_traces) or None,
        },
    )
    # The agent may list another department's tool, as `finance.pay`.
    has = {each.partition(".")[2] for each in merger.section("agents")[agent].get("tools", ())}
    tools = dict(seen.tools)
    if agent in merger.added["agents"]:
        # It has these whether or not the traces show them. Any harness has a shell.
        offered = built_in_names(runtime) or ("bash",) * (not tools and bool(runtime))
        tools = {name: set[str]() for name in WITH_REACH if name in offered} | tools
        for name, entry in harness_sinks(runtime).items() if runtime in RUNTIMES else ():
            merger.add("sinks", name, entry)
    set_ups = {harness: configured[harness] for harness in seen.harnesses if harness in configured}
    servers = {
        mcp.Server(name, True, (), Location(name), False).prefix((), [harness]): name
        for harness, each in set_ups.items()
        for name in each.servers
    }
    # No server is started, so one entry stands for the tools that no trace shows.
    tools |= {prefix + UNLISTED: set() for prefix in servers}
    # It would not show what a rule for some of those tools lets through.
    for glob in (glob for each in set_ups.values() for glob in each.allowed):
        if (prefix := _server_of(glob, servers)[1]) and glob.removeprefix(prefix):
            tools.setdefault(glob.replace("*", UNLISTED), set())
    entry = merger.section("agents")[agent]
    is_harness = "runtime" in entry or "harnesses" in entry.get("in_traces", {})
    for engine_name, recorded in tools.items():
        names = [mask(each) for each in (engine_name, *sorted(recorded))]
        name = next((each for each in names if merger.tool(each) is not None), names[0])
        is_new = merger.tool(name) is None
        # A runtime starts sub-agents whether or not its agent says so.
        is_implied = is_bookkeeping(name) or (name == "task" and "runtime" in entry)
        if is_new and ((is_harness and is_implied) or not has.isdisjoint(names)):
            continue
        server, prefix = _server_of(name, servers)
        if prefix:
            merger.servers.setdefault(name, (server, prefix))
        unknown = mcp.ListedTool(name.removeprefix(prefix))
        merger.add_tool(name, built_in(name, harnesses) or effects.guess(unknown, server))
        merger.give(agent, [name])


def _server_of(name: str, servers: Mapping[str, str]) -> tuple[str, str]:
    """A tool's server, and what its tools' names start with. `servers` are those set up."""
    for prefix in sorted(servers, key=len, reverse=True):
        if name.startswith(prefix):
            return servers[prefix], prefix
    return (found[1], found[0]) if (found := _MCP_NAME.match(name)) else (effects.OTHER_TOOLS, "")


def _schemas(department: schema.Department) -> Schemas:
    tools = department.each_tool().items()
    return {name: tool.input_schema for name, tool in tools if tool.input_schema}


def _notes(servers: Sequence[mcp.Server], left_out: Mapping[str, int]) -> Iterator[Finding]:
    # Pages of one server share its name, and only the last has no cursor.
    complete = {server.name for server in servers if not server.has_more}
    for server in servers:
        if server.name not in complete:
            message = "has a nextCursor, so the server has more tools than these."
            yield Finding("tool-list-cut", "medium", message, (server.name,), location=server.place)
    if left_out:
        calls = counted(sum(left_out.values()), "call")
        message = f"Left out, as they are other agents': {calls} of {listed(sorted(left_out))}."
        yield Finding("other-agents", "low", message)
