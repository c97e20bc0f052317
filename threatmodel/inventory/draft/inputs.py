"""Drafting a department, from Python."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

from threatmodel.core.errors import InputError, Location
from threatmodel.core.inputs import same_file
from threatmodel.inventory.draft import build
from threatmodel.inventory.draft.mcp import Server, read_server
from threatmodel.replays.overview.result import Given, as_traces
from threatmodel.replays.selection import When
from threatmodel.workspace.departments.saving import read_whole
from threatmodel.workspace.model import Workspace

File = str | PathLike[str]
ToolLists = File | Iterable[File | Server] | Mapping[str, File]
"""Replies to `tools/list`. A dict names each one's server, as the harness does."""


def draft(
    workspace: Workspace,
    department: str | None = None,
    traces: Given | None = None,
    mcp: ToolLists = (),
    *,
    file: File | None = None,
    agent: str | None = None,
    since: When | None = None,
    until: When | None = None,
) -> build.Draft:
    """A department's entries for whatever the traces and the servers show and it lacks.

    It adds to `file` if that exists, or else to the workspace's department of this name.
    Nothing is written until `save`.
    """
    servers = _servers(mcp)
    if traces is None and not servers:
        raise InputError("A draft needs traces, or an MCP server's reply to tools/list.")
    path = Path(file) if file else None
    name = department or (path.stem if path else "draft")
    if not (path and path.exists()):
        known = {key: each.document.file for key, each in workspace.department_files.items()}
        known |= {each.name: str(each.file) for each in workspace.broken}
        path = Path(known[name]) if name in known else None
    if path and any(same_file(path, each) for each in _other_files(workspace)):
        raise InputError("is the workspace's, and not a department's file.", Location(str(path)))
    before = read_whole(path) if path else None
    if before and department not in (None, before.name):
        raise InputError(f"{path} is the file of {before.name}, not of {department}.")
    calls = None if traces is None else as_traces(traces, workspace, None, since, until)
    name = before.name if before else name
    return build.draft(workspace, name, calls, servers, agent, before)


def _other_files(workspace: Workspace) -> set[Path]:
    """A short organization.yaml or candidate would pass for a department."""
    departments = {Path(each.document.file) for each in workspace.department_files.values()}
    return set(workspace.files) - departments - {each.file for each in workspace.broken}


def _servers(given: ToolLists) -> list[Server]:
    if isinstance(given, Mapping):
        return [read_server(Path(file), name) for name, file in given.items()]
    files = [given] if isinstance(given, str | PathLike) else given
    return [each if isinstance(each, Server) else read_server(Path(each)) for each in files]
