"""`threatmodel paths`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from threatmodel.cli import options
from threatmodel.cli.output import say, show


def command(
    workspace: options.WorkspaceDir = None,
    scope: Annotated[
        str | None,
        Option(metavar="NAME", help="Enforce only this department or agent, besides today's."),
    ] = None,
    everything: Annotated[bool, Option("--all", help="Tell every path step by step.")] = False,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Save the picture, as .html or .svg."),
    ] = None,
    force: options.Force = False,
    output_format: options.Format = "text",
    policy: options.Policies = None,
    taint_source: options.TaintSources = None,
    candidate: options.Candidate = None,
    replaces: options.Replaces = None,
    add: options.Add = False,
    mode: options.Mode = None,
) -> None:
    """Show the worst that a stranger's text can cause, and what stands in the way."""
    from threatmodel.api.paths import paths
    from threatmodel.views.paths import describe

    rules = options.open_workspace(workspace, policy, taint_source, candidate, replaces, add, mode)
    found = paths(rules, scope)
    if output:
        found.save(output, overwrite=force)
    show(output_format, found.to_json, lambda: describe(found, everything), found.warnings)
    if output:
        say(f"The picture is in {output}")
