import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from threatmodel.cli import options
from threatmodel.cli.output import say
from threatmodel.core.files import save


def command(
    kind: Annotated[
        Literal["department", "organization", "candidate"], Argument(help="Which kind of file.")
    ] = "department",
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Save it, and print nothing.")
    ] = None,
    force: options.Force = False,
    workspace: options.WorkspaceDir = None,
    output_format: options.Format = "json",
) -> None:
    """Print the JSON Schema of a YAML file, with which editors complete and check it."""
    from threatmodel.workspace.departments.json_schema import json_schema

    text = json.dumps(json_schema(kind), indent=2)
    if output:
        save(output, f"{text}\n", overwrite=force)
        say(f"Wrote {output}.")
    else:
        print(text)
