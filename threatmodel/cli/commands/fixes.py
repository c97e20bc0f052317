"""`threatmodel fixes`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from threatmodel.cli import options
from threatmodel.cli.output import say, show


def command(
    traces: options.TracePaths = None,
    workspace: options.WorkspaceDir = None,
    scope: Annotated[
        str | None,
        Option(metavar="NAME", help="Enforce only this scope, and fix the paths that touch it."),
    ] = None,
    most: Annotated[int | None, Option(metavar="N", help="Give the N that matter most.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Save them as a candidate.")
    ] = None,
    force: options.Force = False,
    policy: options.Policies = None,
    taint_source: options.TaintSources = None,
    candidate: options.Candidate = None,
    replaces: options.Replaces = None,
    add: options.Add = False,
    mode: options.Mode = None,
    agent: options.Agent = None,
    since: options.Since = None,
    until: options.Until = None,
    output_format: options.Format = "text",
) -> None:
    """Find the fewest changes that close the most severe paths, and their price in asks."""
    from threatmodel.api.fixes import fixes
    from threatmodel.review.fixes.find import MOST_CHANGES
    from threatmodel.views.fixes import describe

    rules = options.open_workspace(workspace, policy, taint_source, candidate, replaces, add, mode)
    wanted = traces or rules.has_traces
    recorded = options.open_traces(traces, rules, agent, since, until) if wanted else None
    found = fixes(rules, recorded, scope, MOST_CHANGES if most is None else most)
    if output:
        found.save(output, overwrite=force)
    show(output_format, found.to_json, lambda: describe(found), found.warnings)
    if output:
        say(f"The candidate is in {output}")
