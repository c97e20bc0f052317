"""`threatmodel fixes`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from threatmodel.cli import options
from threatmodel.cli.output import say, show


def command(
    calls: options.Calls,
    rules: options.Rules,
    scope: Annotated[
        str | None,
        Option(metavar="NAME", help="Enforce only this scope, and fix the paths that touch it."),
    ] = None,
    most: Annotated[int | None, Option(metavar="N", help="Give the N that matter most.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Save them as a candidate.")
    ] = None,
    force: options.Force = False,
    output_format: options.Format = "text",
) -> None:
    """Find the fewest changes that close the most severe paths, and their price in asks."""
    from threatmodel.advice.fixes.fewest_changes import MOST_CHANGES, find_fixes
    from threatmodel.advice.fixes.view import describe

    workspace = rules.open()
    recorded = calls.open_if_any(workspace)
    found = find_fixes(workspace, recorded, scope, MOST_CHANGES if most is None else most)
    if output:
        found.save(output, overwrite=force)
    show(output_format, found.to_json, lambda: describe(found), found.warnings)
    if output:
        say(f"The candidate is in {output}")
