"""`threatmodel export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from threatmodel.cli import options
from threatmodel.cli.output import say, show
from threatmodel.core.words import counted


def command(
    rules: options.Rules,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="DIR", help="Write the files here. Default: show them."),
    ] = None,
    force: options.Force = False,
    output_format: options.Format = "text",
) -> None:
    """Write the rules and settings as the engine takes them."""
    from threatmodel.rules.export.engine import export
    from threatmodel.rules.export.view import describe

    workspace = rules.open()
    result = export(workspace).replacing(output) if output else export(workspace)
    written = result.save(output, overwrite=force) if output else []
    show(output_format, result.to_json, lambda: describe(result), result.warnings)
    if output:
        say(f"Wrote {counted(len(written), 'file')} to {output}")
    for path, kept_because in result.withdrawn:
        fate = f"It was not deleted, since {kept_because}." if kept_because else "It was deleted."
        say(f"{path} is from an earlier export, and must be withdrawn from the engine. {fate}")
