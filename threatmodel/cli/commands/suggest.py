"""`threatmodel suggest`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from threatmodel.cli import options
from threatmodel.cli.output import say, show
from threatmodel.core.errors import InputError


def command(
    calls: options.Calls,
    rules: options.Rules,
    budget: Annotated[
        str, Option(metavar="SHARE", help="The share of honest sessions to interrupt at most.")
    ] = "0.1",
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the candidate here.")
    ] = None,
    force: options.Force = False,
    output_format: options.Format = "text",
) -> None:
    """Write a candidate that closes the paths within a budget of interruptions."""
    from pydantic import TypeAdapter

    from threatmodel.advice.suggest.suggestion import suggest
    from threatmodel.advice.suggest.view import describe
    from threatmodel.workspace.departments.values import Share

    try:
        most = TypeAdapter[float | None](Share).validate_python(budget) or 0.0
    except ValueError:
        raise InputError(f"--budget: '{budget}' is not a share. Write it as 10% or 0.1.") from None
    workspace = rules.open()
    result = suggest(workspace, calls.open(workspace), most)
    if output:
        result.save(output, overwrite=force)
    show(output_format, result.to_json, lambda: describe(result), result.warnings)
    say(f"The candidate is in {output}" if output else "Give -o FILE to write the candidate.")
