"""`threatmodel egress`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from threatmodel.cli import options
from threatmodel.cli.output import show
from threatmodel.core.files import read_text


def command(
    traces: options.TracePaths = None,
    workspace: options.WorkspaceDir = None,
    allow: Annotated[
        list[str] | None,
        Option(metavar="HOST", help="Allow this host and its subdomains. Repeatable."),
    ] = None,
    allowlist: Annotated[
        Path | None, Option(metavar="FILE", help="An allowlist with one host a line.")
    ] = None,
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
    """List the hosts in recorded work that a sandbox's allowlist would have refused."""
    from threatmodel.api.egress import egress
    from threatmodel.views.egress import describe

    rules = options.open_workspace(workspace, policy, taint_source, candidate, replaces, add, mode)
    if allowlist:
        allow = [*(allow or ()), *read_text(allowlist).splitlines()]
    found = egress(rules, options.open_traces(traces, rules, agent, since, until), allow)
    show(output_format, found.to_json, lambda: describe(found), found.warnings)
