import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from threatmodel.cli import options, output
from threatmodel.core.locks import locked

if TYPE_CHECKING:
    from threatmodel.inventory.draft.mcp import Server

ToolLists = Annotated[
    list[str] | None,
    Option(
        "--mcp",
        metavar="[SERVER=]FILE",
        help="An MCP server's reply to tools/list, with its name in the harness. Repeatable.",
    ),
]
Department = Annotated[
    str | None,
    Option("--department", metavar="NAME", help="The department. Default: the file's name."),
]
Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="The .yaml or .xlsx file to make, or to add to. Default: print the YAML.",
    ),
]
Agent = Annotated[
    str | None,
    Option("--agent", metavar="NAME", help="Draft this one agent, which may be a new one."),
]


def command(
    traces: options.TracePaths = None,
    folder: options.WorkspaceDir = None,
    mcp: ToolLists = None,
    department: Department = None,
    file: Output = None,
    agent: Agent = None,
    since: options.Since = None,
    until: options.Until = None,
    output_format: options.Format = "text",
) -> None:
    """Draft a department from traces and MCP tool lists, or add what is new to one."""
    from threatmodel.inventory.draft.inputs import draft
    from threatmodel.inventory.draft.mcp import is_tool_list
    from threatmodel.inventory.draft.view import describe
    from threatmodel.workspace.folder import is_workspace

    workspace = options.Rules(folder).open()
    lists = [each for each in traces or () if is_tool_list(Path(each))]
    named = [each for each in traces or () if each not in lists]
    servers = [_server(each) for each in (*lists, *(mcp or ()))]
    wanted = named or not servers or workspace.has_traces
    calls = options.Calls(named).open(workspace) if wanted else None
    # A second draft onto the file waits here, and then adds to what the first has saved.
    with locked(file) if file else nullcontext():
        result = draft(
            workspace, department, calls, servers, file=file, agent=agent, since=since, until=until
        )
        if file:
            result.save(file)
    if file or output_format == "json":
        output.show(output_format, result.to_json, lambda: describe(result), result.warnings)
    else:
        output.warn(result.warnings)
        sys.stdout.buffer.write(result.text.encode())
        sys.stdout.flush()
    if file and result.changed:
        output.say(f"Saved {file}.")
        if not is_workspace(file.resolve().parent.parent):
            output.say(
                "Other commands read it only from a workspace's departments/. "
                "'threatmodel init DIR --empty' makes one."
            )


def _server(given: str) -> "Server":
    from threatmodel.inventory.draft.mcp import read_server

    name, mark, file = given.partition("=")
    if mark and name and not Path(given).exists():
        return read_server(Path(file), name)
    return read_server(Path(given))
