"""`threatmodel paths`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from threatmodel.cli import options
from threatmodel.cli.output import say, show, warn
from threatmodel.core.errors import InputError
from threatmodel.core.memory import collector_paused
from threatmodel.paths.assumptions import ASSUMPTIONS


@collector_paused()
def command(
    rules: options.Rules,
    scope: Annotated[
        str | None,
        Option(metavar="NAME", help="Enforce only this department or agent, besides today's."),
    ] = None,
    assume: Annotated[
        list[str] | None,
        Option(metavar="FAILURE", help=f"One of {', '.join(ASSUMPTIONS)}. Repeatable."),
    ] = None,
    everything: Annotated[bool, Option("--all", help="Tell every path step by step.")] = False,
    ladder: Annotated[
        bool,
        Option("--ladder", help="List the sinks guarded less than their tier, in any session."),
    ] = False,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Save the picture, as .html or .svg."),
    ] = None,
    focus: Annotated[
        str | None, Option(metavar="NAME", help="The department or sink that the picture shows.")
    ] = None,
    force: options.Force = False,
    brief: options.Brief = False,
    output_format: options.Format = "text",
) -> None:
    """Show the worst that a stranger's text can cause, and what stands in the way."""
    from threatmodel.paths.json_stream import as_json_text
    from threatmodel.paths.view import describe, describe_ladder
    from threatmodel.paths.worst_outcomes import find_paths

    if focus and not output:
        raise InputError("--focus chooses what the picture shows, so it needs -o FILE.")
    workspace = rules.open()
    found = find_paths(workspace, scope, assume or ())
    if output:
        found.save(output, focus, overwrite=force)
    if ladder:
        findings = [finding.to_json() for finding in found.ladder]
        show(output_format, lambda: findings, lambda: describe_ladder(found), found.warnings)
    elif output_format == "json":
        warn(found.warnings)
        sys.stdout.writelines(as_json_text(found))
    else:
        only = "The worst outcomes" if brief else None
        show(
            output_format, found.to_json, lambda: describe(found, everything), found.warnings, only
        )
    if output:
        say(f"The picture is in {output}")
