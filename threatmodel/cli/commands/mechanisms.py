"""`threatmodel mechanisms`."""

from threatmodel.cli import options
from threatmodel.cli.output import show


def command(
    traces: options.TracePaths = None,
    workspace: options.WorkspaceDir = None,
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
    """Try ten harness mechanisms: the paths that each would cut, and the calls it would stop."""
    from threatmodel.api.mechanisms import mechanisms
    from threatmodel.views.mechanisms import describe

    rules = options.open_workspace(workspace, policy, taint_source, candidate, replaces, add, mode)
    wanted = traces or rules.has_traces
    recorded = options.open_traces(traces, rules, agent, since, until) if wanted else None
    found = mechanisms(rules, recorded)
    show(output_format, found.to_json, lambda: describe(found), found.warnings)
