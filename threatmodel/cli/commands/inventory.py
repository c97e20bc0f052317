from threatmodel.cli import options
from threatmodel.cli.output import show


def command(
    workspace: options.WorkspaceDir = None,
    policy: options.Policies = None,
    taint_source: options.TaintSources = None,
    candidate: options.Candidate = None,
    replaces: options.Replaces = None,
    add: options.Add = False,
    mode: options.Mode = None,
    output_format: options.Format = "text",
) -> None:
    """List what agents read, which tools mark a session, what they can change, and the gaps."""
    from threatmodel.review.inventory.take import take_inventory
    from threatmodel.views.inventory import describe

    loaded = options.open_workspace(workspace, policy, taint_source, candidate, replaces, add, mode)
    result = take_inventory(loaded)
    show(output_format, result.to_json, lambda: describe(result), result.warnings)
