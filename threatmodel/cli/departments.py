"""The commands under "Department files": draft, convert and schema."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import threatmodel as tm
from threatmodel.cli import options
from threatmodel.cli.output import print_json, say, show, warn
from threatmodel.core.files import save
from threatmodel.core.finding_kinds import described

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
    options.output("The .yaml or .xlsx file to make, or to add to. Default: print the YAML."),
]
Agent = Annotated[
    str | None,
    Option("--agent", metavar="NAME", help="Draft this one agent, which may be a new one."),
]


def draft(
    traces: options.TracePaths = None,
    folder: options.WorkspaceDir = None,
    mcp: ToolLists = None,
    department: Department = None,
    file: Output = None,
    agent: Agent = None,
    since: options.Since = None,
    until: options.Until = None,
    confirm: Annotated[
        bool, Option("--confirm", help="Mark all the guesses in the file as checked.")
    ] = False,
    output_format: options.Format = "text",
) -> None:
    """Draft a department from traces and MCP tool lists, or add what is new to one."""
    from threatmodel.api import is_workspace

    asked = {"department": department, "agent": agent, "since": since, "until": until}
    workspace = options.Rules(folder).open()
    result = workspace.draft_from_files(
        traces or (), mcp or (), file=file, confirm=confirm, **asked
    )
    show(result, "yaml" if output_format == "text" and not file else output_format)
    if file and result.changed:
        say(f"Saved {file}.")
        if not is_workspace(file.resolve().parent.parent):
            say(
                "Other commands read it only from a workspace's departments/. "
                "'threatmodel init DIR --empty' makes one."
            )


def convert(
    source: Annotated[Path, Argument(metavar="FROM", help="A department's .yaml or .xlsx file.")],
    target: Annotated[Path, Argument(metavar="TO", help="The file to write: .xlsx or .yaml.")],
    force: options.Force = False,
    workspace: options.WorkspaceDir = None,
    output_format: options.Format = "text",
) -> None:
    """Convert a department between YAML and an Excel workbook."""
    if workspace and not source.exists():
        source = workspace / source
    file = tm.convert(source, target, overwrite=force)
    warn(file.document.notes)
    folder = target.resolve().parent
    if folder.name == "departments" and folder == source.resolve().parent and source != target:
        say(
            f"warning: A department is one file. Move {source} out of departments/ to use {target}."
        )
    if output_format == "json":
        print_json({"department": file.name, "file": str(target)})
    else:
        say(f"Wrote {target}.")


def schema(
    kind: Annotated[
        Literal["department", "organization", "candidate", "findings"],
        Argument(help="A kind of file, or 'findings' for the meaning and remedy of each id."),
    ] = "department",
    output: Annotated[Path | None, options.output("Save it, and print nothing.")] = None,
    force: options.Force = False,
    output_format: Annotated[
        Literal["json"], Option("--format", help="A schema is always JSON.", case_sensitive=False)
    ] = "json",
) -> None:
    """Print the JSON Schema of a YAML file, for your editor, or what each finding means."""
    text = json.dumps(described() if kind == "findings" else tm.json_schema(kind), indent=2)
    if output:
        save(output, f"{text}\n", overwrite=force)
        say(f"Wrote {output}.")
    else:
        print(text)
