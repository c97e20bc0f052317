from pathlib import Path
from typing import Annotated

from typer import Argument

from threatmodel.cli import options
from threatmodel.cli.output import print_json, say, warn


def command(
    source: Annotated[Path, Argument(metavar="FROM", help="A department's .yaml or .xlsx file.")],
    target: Annotated[Path, Argument(metavar="TO", help="The file to write: .xlsx or .yaml.")],
    force: options.Force = False,
    workspace: options.WorkspaceDir = None,
    output_format: options.Format = "text",
) -> None:
    """Convert a department between YAML and an Excel workbook."""
    from threatmodel.workspace.departments.saving import convert

    if workspace and not source.exists():
        source = workspace / source
    file = convert(source, target, overwrite=force)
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
