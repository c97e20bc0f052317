"""`threatmodel suggest`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from threatmodel.cli import options
from threatmodel.cli.output import say, show
from threatmodel.core.errors import InputError


def command(
    traces: options.TracePaths = None,
    budget: Annotated[
        str, Option(metavar="SHARE", help="The share of honest sessions to interrupt at most.")
    ] = "0.1",
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the candidate here.")
    ] = None,
    force: options.Force = False,
    folder: options.WorkspaceDir = None,
    candidate: options.Candidate = None,
    replaces: options.Replaces = None,
    add: options.Add = False,
    mode: options.Mode = None,
    agent: options.Agent = None,
    since: options.Since = None,
    until: options.Until = None,
    output_format: options.Format = "text",
) -> None:
    """Write a candidate that closes the paths within a budget of interruptions."""
    from pydantic import TypeAdapter

    from threatmodel.inventory.values import Share
    from threatmodel.review.suggest.run import suggest
    from threatmodel.views.suggest import describe

    try:
        most = TypeAdapter[float | None](Share).validate_python(budget) or 0.0
    except ValueError:
        raise InputError(f"--budget: '{budget}' is not a share. Write it as 10% or 0.1.") from None
    rules = options.open_workspace(folder, None, None, candidate, replaces, add, mode)
    result = suggest(rules, options.open_traces(traces, rules, agent, since, until), most)
    if output:
        result.save(output, overwrite=force)
    show(output_format, result.to_json, lambda: describe(result), result.warnings)
    say(f"The candidate is in {output}" if output else "Give -o FILE to write the candidate.")
