"""What a draft is made from: traces, tool lists, and the file that it adds to."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

from threatmodel.core.errors import InputError, Location, did_you_mean
from threatmodel.core.inputs import same_file
from threatmodel.core.locks import locked
from threatmodel.inventory.draft import build
from threatmodel.inventory.draft.mcp import Server, is_tool_list, read_server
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
    confirm: bool = False,
) -> build.Draft:
    """A department's entries for whatever the traces and the servers show and it lacks.

    It adds to `file` if that exists, or else to the workspace's department of this name.
    With `confirm`, the guesses that the file has are marked as checked.
    Nothing is written until `save`.
    """
    servers = _servers(mcp)
    if traces is None and not servers and not confirm:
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
    if confirm and not before:
        if file:
            hint = did_you_mean(Path(file).name, [Path(each).name for each in known.values()])
            raise InputError(f"does not exist, so it has no guesses.{hint}", Location(str(file)))
        raise InputError("Name the file whose guesses you have checked, with -o FILE.")
    if before and department not in (None, before.name):
        raise InputError(f"{path} is the file of {before.name}, not of {department}.")
    calls = None if traces is None else as_traces(traces, workspace, None, since, until)
    name = before.name if before else name
    return build.draft(workspace, name, calls, servers, agent, before, confirm=confirm)


def draft_and_save(
    workspace: Workspace,
    traces: Given | None,
    servers: Sequence[Server],
    file: Path | None = None,
    **options: Any,
) -> build.Draft:
    # A second draft onto the file waits here, and then adds to what the first has saved.
    with locked(file) if file else nullcontext():
        result = draft(workspace, traces=traces, mcp=servers, file=file, **options)
        if file:
            result.save(file)
    return result


def servers_and_traces(files: Sequence[str], mcp: Sequence[str]) -> tuple[list[Server], list[str]]:
    """Sorts `files` into tool lists and traces. Each of `mcp` is a list, as `[SERVER=]FILE`."""
    lists = [each for each in files if is_tool_list(Path(each))]
    return [_server(each) for each in (*lists, *mcp)], [each for each in files if each not in lists]


def _server(given: str) -> Server:
    name, mark, file = given.partition("=")
    if mark and name and not Path(given).exists():
        return read_server(Path(file), name)
    return read_server(Path(given))


def _other_files(workspace: Workspace) -> set[Path]:
    """The workspace's files that are not departments, though a short one would parse as one."""
    departments = {Path(each.document.file) for each in workspace.department_files.values()}
    return set(workspace.files) - departments - {each.file for each in workspace.broken}


def _servers(given: ToolLists) -> list[Server]:
    if isinstance(given, Mapping):
        return [read_server(Path(file), name) for name, file in given.items()]
    files = [given] if isinstance(given, str | PathLike) else given
    return [each if isinstance(each, Server) else read_server(Path(each)) for each in files]
